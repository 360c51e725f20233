"""Chooses who builds and measures: this machine, or the workers of a Dask scheduler."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ovslab.builds.builder import Builder
from ovslab.errors import InputError
from ovslab.lab.abilities import abilities
from ovslab.progress import SILENT, Progress
from ovslab.runner.bench import RunOptions
from ovslab.runner.plan import Plan
from ovslab.search.cluster.endpoint import Endpoint
from ovslab.search.executor import Executor
from ovslab.search.forgetful import ForgetfulExecutor


@dataclass(frozen=True)
class Machines:
    endpoint: Endpoint | None = None

    @classmethod
    def choose(cls, scheduler: str | None, tls: Path | None) -> "Machines":
        if scheduler is not None:
            return cls(Endpoint.parse(scheduler, tls))
        if tls:
            raise InputError("--tls is for a cluster. Add --scheduler ADDRESS, or leave it out.")
        return cls()

    @contextlib.contextmanager
    def executor(
        self,
        builder: Builder,
        plan: Plan,
        commits: Sequence[str],
        pox: Path | None = None,
        progress: Progress = SILENT,
    ) -> Iterator[Executor]:
        """It can build `commits` and their ancestors. What would stop it is raised now."""
        if self.endpoint is None:
            abilities()
            builder.check_range(commits)
            yield ForgetfulExecutor(builder, plan, RunOptions(pox=pox), progress)
            return
        from ovslab.search.cluster.executor import ClusterExecutor
        from ovslab.search.cluster.job import Job
        from ovslab.search.cluster.nodes import connected

        job = Job.pack(builder, plan, commits, pox)
        with connected(self.endpoint) as client:
            yield ClusterExecutor(client, job, builder, progress)
