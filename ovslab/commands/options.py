"""The options that `ab`, `bisect`, `history` and `ovslab-step` share, as one object."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from ovslab.builds.builder import Builder
from ovslab.builds.options import BuildOptions, Role
from ovslab.builds.repository import Repository
from ovslab.errors import InputError
from ovslab.lab.abilities import abilities
from ovslab.lab.controller_build import WHERE_IT_GOES
from ovslab.measure.cluster.endpoint import Endpoint
from ovslab.measure.executor import Executor
from ovslab.measure.local import LocalExecutor
from ovslab.progress import SILENT, Progress
from ovslab.redaction import redacted
from ovslab.results.criterion import Criteria
from ovslab.runner.bench import RunOptions
from ovslab.runner.plan import Plan, load_plan
from ovslab.schema.controller import BUILD
from ovslab.stats.sequential import AB_PAIRS, FEWEST_PAIRS


@dataclass
class Options:
    settings: Sequence[str] = ()
    metric: str | Sequence[str] | None = None
    stat: str | None = None
    threshold: str | None = None
    one_sided: bool = False
    max_pairs: int = AB_PAIRS
    budget_s: float | None = None
    build: BuildOptions | None = None
    pox: Path | None = None
    scheduler: str | None = None
    tls: Path | None = None
    out: Path | None = None
    fresh: bool = False
    progress: Progress = SILENT
    command: str = ""

    @classmethod
    def among(cls, arguments: Mapping[str, Any]) -> "Options":
        """From a public function's `locals()`: its signature must spell them out."""
        return cls(**{f.name: arguments[f.name] for f in fields(cls) if f.name in arguments})

    def __post_init__(self) -> None:
        self.command = redacted(self.command)
        self.deadline = math.inf if self.budget_s is None else time.monotonic() + self.budget_s
        if self.max_pairs < FEWEST_PAIRS:
            raise InputError(
                f"--max-pairs: no verdict rests on fewer than {FEWEST_PAIRS}. Allow more."
            )
        if self.build and self.vary == "ovs" and self.build.ovs != "system":
            raise InputError(
                "--ovs names the fixed switch, and here the switch is what varies. "
                "Add --vary controller or --vary kernel, or leave it out."
            )
        if self.tls and self.scheduler is None:
            raise InputError("--tls is for a cluster. Add --scheduler ADDRESS, or leave it out.")
        self.endpoint = None if self.scheduler is None else Endpoint.parse(self.scheduler, self.tls)

    def criteria(self, plan: Plan, *others: Plan) -> Criteria:
        """Among the metrics that all these plans have."""
        shared = {k: v for k, v in plan.metrics.items() if all(k in o.metrics for o in others)}
        flags = self.metric, self.stat, self.threshold
        return Criteria.choose(shared, *flags, plan.spec["judge"], self.one_sided)

    def for_a_part(self, out: Path) -> dict[str, Any]:
        """The arguments for one experiment of a suite, with the time that is left."""
        names = [
            "metric",
            "stat",
            "threshold",
            "max_pairs",
            "build",
            "pox",
            "scheduler",
            "tls",
            "progress",
            "command",
        ]
        left = None if self.budget_s is None else max(0, self.deadline - time.monotonic())
        return {**{name: getattr(self, name) for name in names}, "budget_s": left, "out": out}

    def one_point(self, experiment: str | Path | Plan) -> Plan:
        plan = experiment if isinstance(experiment, Plan) else load_plan(experiment, self.settings)
        for key, values in plan.experiment.matrix.items():
            raise InputError(
                f"{plan.name} is a sweep, and a search follows one figure. "
                f"Choose a point, as in --set {key}={values[0]}."
            )
        self.require_use([plan])
        return replace(plan, pox=self.pox)

    @property
    def vary(self) -> Role:
        return self.build.vary if self.build else "ovs"

    def leaves_out(self, plan: Plan) -> str | None:
        """Why the experiment cannot show a change in what is varied."""
        if self.vary == "controller" and not plan.uses_build(self.pox):
            return f"{plan.name} does not use {BUILD}, so all commits would run one controller."
        is_our_choice = plan.is_shipped and not any("lab.datapath" in s for s in self.settings)
        if self.vary == "kernel" and plan.experiment.lab.datapath == "netdev" and is_our_choice:
            return f"{plan.name} runs on the netdev datapath. Add --set lab.datapath=kernel."
        return None

    def require_use(self, plans: Sequence[Plan], is_suite: bool = False) -> None:
        """A suite skips the experiments that leave it out, but one must remain."""
        reasons = list(filter(None, map(self.leaves_out, plans)))
        if len(reasons) >= (len(plans) if is_suite else 1):
            raise InputError(reasons[0] + f" {WHERE_IT_GOES}" * (self.vary == "controller"))

    def builder(self, repo: str | Path) -> Builder:
        repository = Repository.open(repo, self.build, self.progress)
        return Builder(repository, self.build or BuildOptions(), self.progress)

    @contextlib.contextmanager
    def executor(self, builder: Builder, plan: Plan, commits: Sequence[str]) -> Iterator[Executor]:
        """It can build `commits` and their ancestors. What would stop it is raised now."""
        builder.repository.check_submodules(commits)
        if self.endpoint is None:
            abilities()
            builder.check_range(commits)
            executor = LocalExecutor(builder, plan, RunOptions(self.pox), self.progress)
            try:
                yield executor
            finally:
                executor.close()
            return
        from ovslab.measure.cluster.executor import ClusterExecutor
        from ovslab.measure.cluster.job import Job
        from ovslab.measure.cluster.nodes import connected

        job = Job.pack(builder, plan, commits, self.pox)
        with connected(self.endpoint) as client:
            yield ClusterExecutor(client, job, builder, self.progress)
