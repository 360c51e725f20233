"""Builds and measures on this machine, one thing at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ovslab.builds.builder import Build, Builder
from ovslab.errors import InputError, MeasureError
from ovslab.progress import SILENT, Progress
from ovslab.results.model import Run, Trial
from ovslab.runner.bench import PLAIN, Bench, RunOptions
from ovslab.runner.plan import Plan
from ovslab.search.executor import Built, Probe, Reading, Variant

_LOG_BYTES = 50_000


def plan_for(plan: Plan, variant: Variant) -> Plan:
    if variant.control:
        plan = plan.control() or plan
    return plan.shortened() if variant.short else plan


class LocalExecutor:
    width = 1
    one_machine = True

    def __init__(
        self, builder: Builder, plan: Plan, options: RunOptions = PLAIN, progress: Progress = SILENT
    ) -> None:
        self.builder, self.plan, self.options, self.progress = builder, plan, options, progress
        self._builds: dict[tuple[str, bool], Build] = {}  # Held, so that pruning spares them.
        self._benches: dict[tuple[str, bool, Variant], Bench] = {}

    def cached(self, commits: Sequence[str]) -> set[str]:
        return set(filter(self.builder.is_cached, commits))

    def build_seconds(self, commit: str) -> float:
        return self.builder.estimate_seconds(commit)

    def build(self, commits: Sequence[str], clean: bool) -> Iterator[Built]:
        for commit in commits:
            build = self.builder.build(commit, clean)
            self._builds[commit, build.clean] = build
            if not build.cached and not build.failure:
                self.progress.say(f"{commit[:9]}  built in {build.seconds:.0f} s")
            yield Built(
                commit=commit,
                clean=build.clean,
                digest=build.digest or "",
                failure=build.failure,
                compiled=not build.cached,
                seconds=build.seconds,
                log=build.log.read_bytes()[-_LOG_BYTES:].decode(errors="replace"),
            )

    def measure(self, probes: Sequence[Probe]) -> Iterator[Reading]:
        for probe in probes:
            for built in probe.builds:
                yield Reading(probe.number, built.commit, self.trial(built, probe.variant))

    def trial(self, built: Built, variant: Variant) -> Trial:
        build = self._build_of(built)
        try:
            bench = self._bench(build, variant)
        except (InputError, MeasureError) as error:  # Such as a setting that this version lacks.
            return Trial(valid=False, problems=[str(error)])
        return bench.trial()

    def new_run(self, build: Built, variant: Variant) -> Run:
        return self._bench(self._build_of(build), variant).new_run()

    def _build_of(self, built: Built) -> Build:
        """After a resume it comes from the cache, or is built again if it was pruned."""
        key = built.commit, built.clean
        if key not in self._builds:
            self._builds[key] = self.builder.build(built.commit, built.clean)
        return self._builds[key]

    def _bench(self, build: Build, variant: Variant) -> Bench:
        key = build.commit, build.clean, variant
        if not build.installation:
            raise MeasureError(f"it no longer builds: {build.failure}")
        if key not in self._benches:
            plan, options = (
                plan_for(self.plan, variant),
                replace(self.options, explain=variant.explain),
            )
            self._benches[key] = Bench(plan, build.installation, options, self.progress)
        return self._benches[key]
