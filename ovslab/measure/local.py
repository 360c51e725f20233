"""Builds and measures on this machine, one thing at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ovslab.builds.builder import Build, Builder
from ovslab.errors import MeasureError, OvslabError
from ovslab.files import text_or_nothing
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Observer
from ovslab.measure.executor import Built, Order, Reading
from ovslab.observers import capturing, profiling
from ovslab.observers.switch_counters import Coverage
from ovslab.progress import SILENT, Progress
from ovslab.results.model import Run, Trial
from ovslab.runner.pairs import Group, Pairs
from ovslab.runner.side import Side
from ovslab.suite.plan import Plan


@dataclass
class LocalExecutor:
    """Runs `plan` on the commits that `builder` builds, and those that are `ready`, by name."""

    builder: Builder | None = None
    plan: Plan | None = None
    progress: Progress = SILENT
    observers: Sequence[Observer] = ()
    ready: dict[str, tuple[Plan, Installation]] = field(default_factory=dict)
    most_held: int = 24  # Builds. Each one held takes a descriptor, and cannot be pruned.
    width = 1
    one_machine = True

    def __post_init__(self) -> None:
        self._builds: dict[tuple[str, bool], Build] = {}
        self._pairs = Pairs(self.progress)
        self._sides: dict[tuple[object, ...], Side] = {}

    def cached(self, commits: Sequence[str]) -> set[str]:
        return set(filter(self.builder.is_cached, commits) if self.builder else commits)

    def build_seconds(self, commit: str) -> float:
        return self.builder.estimate_seconds(commit) if self.builder else 0

    def build(self, commits: Sequence[str], clean: bool) -> Iterator[Built]:
        for commit in commits:
            if commit in self.ready:
                yield Built(commit=commit, clean=True, digest=commit, compiled=False)
                continue
            build = self._hold(commit, clean)
            if not build.cached and not build.failure:
                self.progress.say(f"{commit[:9]}  built in {build.seconds:.0f} s")
            yield Built.of(commit, build, not build.cached, text_or_nothing(build.log))

    def at_once(self, order: Order) -> int:
        group, _ = self._group(order)
        most = self._pairs.schedule(group).at_once if group.sides else 1
        return max(1, most // 2) if order.variant.profile else most  # Sampling takes CPU time.

    def measure(self, orders: Sequence[Order]) -> Iterator[Reading]:
        groups, places = [], []
        for order in orders:
            group, refusals = self._group(order)
            yield from (Reading(order.number, *refusal) for refusal in refusals.items())
            places += [(order.number, b.commit) for b in order.builds if b.commit not in refusals]
            groups += [group] * bool(group.sides)
        for place, trial in zip(places, self.trials(groups), strict=True):
            yield Reading(*place, trial)

    def trials(self, groups: Sequence[Group]) -> Iterator[Trial]:
        return self._pairs.measure(groups)

    def _group(self, order: Order) -> tuple[Group, dict[str, Trial]]:
        """With it, a broken trial for each commit that cannot run the experiment."""
        sides, refusals = [], {}
        for built in order.builds:
            self._held(built)  # A fault of the machine in building is not the trial's.
            try:
                sides.append(self.side(built, order))
            except OvslabError as error:  # Such as a setting that this version lacks.
                refusals[built.commit] = Trial(valid=False, problems=[str(error)])
        return Group(sides, [Coverage()] * order.coverage), refusals

    def rest(self) -> None:
        self._pairs.close()

    def close(self) -> None:
        """Also lets go of its builds."""
        self.rest()
        self._builds.clear()
        self._sides.clear()

    def new_runs(self, order: Order) -> list[Run]:
        return [self.side(built, order).new_run() for built in order.builds]

    def side(self, built: Built, order: Order) -> Side:
        """Each `auto` is decided for all the order's builds at once, so that its sides agree."""
        (plan, installation), variant = self._held(built), order.variant
        plan = (plan.control() or plan) if variant.control else plan.without(order.left_out)
        plan = plan.shortened() if variant.short else plan
        plan = replace(plan, workload=plan.workload.lengthened()) if order.longer else plan
        plan = plan.suited_to(*(self._held(one)[1] for one in (*order.builds, *order.anchors)))
        capture = variant.explain or (order.capture and plan.workload.explainable)
        options = plan.workload.model_dump_json()
        key = built.commit, built.clean, variant, capture, order.sampling, options
        if key not in self._sides:
            observers = capturing(explain=True) if capture else self.observers
            observers = profiling(order.sampling) if variant.profile else observers
            self._sides[key] = Side(plan, installation, observers)
        return self._sides[key]

    def _held(self, built: Built) -> tuple[Plan, Installation]:
        """After a resume its build comes from the cache, or is made again if it was pruned."""
        if built.commit in self.ready:
            return self.ready[built.commit]
        key = built.commit, built.clean
        build = self._builds.get(key) or self._hold(*key)
        if not build.installation or not self.plan:
            raise MeasureError(f"{built.commit[:9]} no longer builds: {build.failure}")
        return self.plan, build.installation

    def _hold(self, commit: str, clean: bool) -> Build:
        assert self.builder
        self.rest()
        for key in list(self._builds)[: -self.most_held]:
            del self._builds[key]
        self._sides = {k: side for k, side in self._sides.items() if k[:2] in self._builds}
        build = self.builder.build(commit, clean)
        self._builds[commit, build.clean] = build
        return build
