"""Builds and measures on many machines."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from ovslab.builds.builder import Builder
from ovslab.measure.cluster.job import Job
from ovslab.measure.cluster.pool import Pool
from ovslab.measure.cluster.tasks import Compile, Depot, Describe, Lacking, Measure, Supplies
from ovslab.measure.executor import Built, Order, Reading
from ovslab.progress import SILENT, Progress
from ovslab.results.model import Run


class ClusterExecutor:
    """Every build comes back to the caller's cache, so none is lost with its worker."""

    one_machine = False

    def __init__(
        self, client: Any, job: Job, builder: Builder, progress: Progress = SILENT
    ) -> None:
        self._job, self._progress = job, progress
        self._depot = Depot(builder.repository, builder.options, switch=builder.switch)
        self._bundle: bytes | None = None
        self._bundling = threading.Lock()
        self._pool = Pool(client, job.key, self._supply, progress)
        self._depot.identity = self._pool.enrol().identity

    @property
    def width(self) -> int:
        return max(1, len(self._pool.members))

    def cached(self, commits: Sequence[str]) -> set[str]:
        return set(filter(self._depot.is_cached, commits))

    def build_seconds(self, commit: str) -> float:
        return self._depot.estimate_seconds(commit)

    def build(self, commits: Sequence[str], clean: bool) -> Iterator[Built]:
        found = {commit: self._depot.look_up(commit, clean) for commit in commits}
        yield from filter(None, found.values())
        wanted = [Compile(commit, clean) for commit in commits if not found[commit]]
        for parcel, compiled in self._pool.run(wanted):
            self._depot.unpack(parcel)
            if compiled and not parcel.record.failure:
                self._progress.say(f"{parcel.commit[:9]}  built in {parcel.record.seconds:.0f} s")
            yield Built.of(parcel.commit, parcel.record, compiled, parcel.log)

    def measure(self, orders: Sequence[Order]) -> Iterator[Reading]:
        def all_broke(readings: list[Reading]) -> bool:
            """Then the worker may be at fault, and no commit must be skipped for that."""
            return not any(reading.trial.valid for reading in readings)

        for readings in self._pool.run([Measure(order) for order in orders], all_broke):
            yield from readings

    def at_once(self, order: Order) -> int:
        return self.width

    def rest(self) -> None:
        """Workers keep no lab waiting."""

    def new_runs(self, order: Order) -> list[Run]:
        return [run for runs in self._pool.run([Describe(order)]) for run in runs]

    def _supply(self, lacking: Lacking, sent: Supplies) -> Supplies:
        if lacking.job:
            return replace(sent, job=self._job)
        if lacking.bundle:
            return replace(sent, bundle=self._sources())
        return Supplies(parcels=[self._depot.pack(b.commit, b.clean) for b in lacking.builds])

    def _sources(self) -> bytes:
        with self._bundling:
            if self._bundle is None:
                with self._depot.cache.scratch() as folder:
                    bundle = self._depot.repository.bundle(self._job.tips, folder / "bundle")
                    self._bundle = bundle.read_bytes()
            return self._bundle
