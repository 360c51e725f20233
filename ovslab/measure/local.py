"""Builds and measures on this machine, one thing at a time."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from ovslab.builds.builder import Build, Builder
from ovslab.errors import MeasureError, OvslabError
from ovslab.files import text_or_nothing
from ovslab.lab.installation import Installation
from ovslab.measure.executor import Built, Order, Reading
from ovslab.observers import capturing, profiling
from ovslab.observers.switch_counters import Coverage
from ovslab.progress import SILENT, Progress
from ovslab.results.model import Run, Trial
from ovslab.runner.bench import PLAIN, Bench, RunOptions
from ovslab.runner.pair import Group, Pairs
from ovslab.runner.plan import Plan


@dataclass(frozen=True)
class Side:
    """The build and the settings under which an experiment runs."""

    label: str
    plan: Plan
    installation: Installation


@dataclass
class LocalExecutor:
    """Runs `plan` on the commits that `builder` builds, and any `sides` that are ready, by name."""

    builder: Builder | None = None
    plan: Plan | None = None
    options: RunOptions = PLAIN
    progress: Progress = SILENT
    sides: dict[str, Side] = field(default_factory=dict)
    most_held: int = 24  # Builds. Each one held takes a descriptor, and cannot be pruned.
    width = 1
    one_machine = True

    def __post_init__(self) -> None:
        self._builds: dict[tuple[str, bool], Build] = {}
        self._pairs = Pairs(self.progress)
        self._benches: dict[tuple[object, ...], Bench] = {}

    def cached(self, commits: Sequence[str]) -> set[str]:
        return set(filter(self.builder.is_cached, commits) if self.builder else commits)

    def build_seconds(self, commit: str) -> float:
        return self.builder.estimate_seconds(commit) if self.builder else 0

    def build(self, commits: Sequence[str], clean: bool) -> Iterator[Built]:
        for commit in commits:
            if commit in self.sides:
                yield Built(commit=commit, clean=True, digest=commit, compiled=False)
                continue
            build = self._hold(commit, clean)
            if not build.cached and not build.failure:
                self.progress.say(f"{commit[:9]}  built in {build.seconds:.0f} s")
            yield Built.of(commit, build, not build.cached, text_or_nothing(build.log))

    def abreast(self, order: Order) -> int:
        most = self._pairs.abreast(self._group(order)[0])
        return max(1, most // 2) if order.variant.profile else most  # Sampling takes CPU time.

    def measure(self, orders: Sequence[Order]) -> Iterator[Reading]:
        groups, places = [], []
        for order in orders:
            group, refusals = self._group(order)
            yield from (Reading(order.number, *refusal) for refusal in refusals.items())
            places += [(order.number, b.commit) for b in order.builds if b.commit not in refusals]
            if group.is_exclusive:
                groups += [replace(group, benches=[bench]) for bench in group.benches]
            elif group.benches:
                groups.append(group)
        for place, trial in zip(places, self.trials(groups), strict=True):
            yield Reading(*place, trial)

    def trials(self, groups: Sequence[Group]) -> Iterator[Trial]:
        return itertools.chain.from_iterable(self._pairs.measure(groups))

    def _group(self, order: Order) -> tuple[Group, dict[str, Trial]]:
        """With it, a broken trial for each commit that cannot run the experiment."""
        benches, refusals = [], {}
        for built in order.builds:
            self._side(built)  # A fault of the machine in building is not the trial's.
            try:
                benches.append(self.bench(built, order))
            except OvslabError as error:  # Such as a setting that this version lacks.
                refusals[built.commit] = Trial(valid=False, problems=[str(error)])
        return Group(benches, [Coverage()] * order.coverage), refusals

    def rest(self) -> None:
        self._pairs.close()

    def close(self) -> None:
        """Also lets go of its builds."""
        self.rest()
        self._builds.clear()
        self._benches.clear()

    def new_runs(self, order: Order) -> list[Run]:
        return [self.bench(built, order).new_run() for built in order.builds]

    def bench(self, built: Built, order: Order) -> Bench:
        """Each `auto` is decided for all the order's builds at once, so that its sides agree."""
        side, variant = self._side(built), order.variant
        plan = (side.plan.control() or side.plan) if variant.control else side.plan
        plan = plan.shortened() if variant.short else plan
        plan = replace(plan, workload=plan.workload.lengthened()) if order.longer else plan
        company = (self._side(other).installation for other in (*order.builds, *order.anchors))
        plan = plan.suited_to(*company)
        capture = variant.explain or (order.capture and plan.workload.explainable)
        key = (
            built.commit,
            built.clean,
            variant,
            capture,
            order.sampling,
            plan.workload.model_dump_json(),
        )
        if key not in self._benches:
            observers = capturing(explain=True) if capture else self.options.observers
            observers = profiling(order.sampling) if variant.profile else observers
            options = replace(self.options, observers=observers)
            self._benches[key] = Bench(plan, side.installation, options, self.progress)
        return self._benches[key]

    def _side(self, built: Built) -> Side:
        """After a resume its build comes from the cache, or is made again if it was pruned."""
        if built.commit in self.sides:
            return self.sides[built.commit]
        key = built.commit, built.clean
        build = self._builds.get(key) or self._hold(*key)
        if not build.installation or not self.plan:
            raise MeasureError(f"{built.commit[:9]} no longer builds: {build.failure}")
        return Side(built.commit[:9], self.plan, build.installation)

    def _hold(self, commit: str, clean: bool) -> Build:
        assert self.builder
        self.rest()
        for key in list(self._builds)[: -self.most_held]:
            del self._builds[key]
        self._benches = {k: bench for k, bench in self._benches.items() if k[:2] in self._builds}
        build = self.builder.build(commit, clean)
        self._builds[commit, build.clean] = build
        return build
