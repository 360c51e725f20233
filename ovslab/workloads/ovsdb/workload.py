"""The ovsdb workload: one subject's steps, on the servers of one service model."""

from typing import ClassVar, Literal

from ovslab.errors import MeasureError
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Lab
from ovslab.results.metrics import OF_THE_SWITCH
from ovslab.results.model import Metric
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Invalid
from ovslab.schema.network import Network
from ovslab.workloads.base import InRounds, Rounds
from ovslab.workloads.ovsdb import allocations, stalls, storage, tls
from ovslab.workloads.ovsdb.driver import Driver, peak, step_metrics
from ovslab.workloads.ovsdb.options import Options
from ovslab.workloads.ovsdb.subjects import SUBJECTS

# Clients choose their rows' UUIDs from 2.13. Relays and --election-timer came with 2.16.
_OLDEST_RELEASE = {"standalone": (2, 13), "backup": (2, 13), "clustered": (2, 16), "relay": (2, 16)}
_SLOWEST_ROWS_PER_S = 100_000  # Where every operation of every client visits every row.


class Ovsdb(InRounds, Options):
    unit_of_work: ClassVar[str] = "operation"
    takes_controllers = False
    serial = True
    subject: Literal[
        "transactions",
        "queries",
        "sets",
        "references",
        "turnover",
        "monitors",
        "churn",
        "idle",
        "idl",
        "recovery",
    ] = "transactions"

    @property
    def programs(self) -> tuple[str, ...]:  # type: ignore[override]
        return "ovsdb-server", "ovsdb-tool", "ovs-appctl", *SUBJECTS[self.subject].programs

    def metrics(self) -> dict[str, Metric]:
        subject = SUBJECTS[self.subject]
        totals = {name: OF_THE_SWITCH[name] for name in ("db_cpu_ms", "db_peak_mb")}
        own = (
            totals | step_metrics(subject.steps) | dict(subject.metrics) | {"stalls": stalls.METRIC}
        )
        if self.allocations:
            own["allocations"] = allocations.METRIC
        if not self.storage:
            return own
        return own | {"live_peak_mb": peak("before the steps of storage")} | storage.metrics(self)

    def longest_seconds(self) -> float:
        visits = self.rows * (self.operations + self.clients) * self.servers
        return 300 + self.runs * len(SUBJECTS[self.subject].steps) * visits / _SLOWEST_ROWS_PER_S

    def check(self, experiment: Experiment, network: Network) -> None:
        if network.switches or network.hosts:
            raise Invalid(
                "starts its own servers, and needs no network. Remove `topology`.", "kind"
            )
        if experiment.controller.kind not in ("auto", "none"):
            raise Invalid("runs without a controller. Remove `controller`.", "kind")
        if self.storage and not SUBJECTS[self.subject].keeps_data:
            raise Invalid(f"the subject {self.subject} has no such steps. Remove it.", "storage")
        if self.servers < (fewest := SUBJECTS[self.subject].fewest_members):
            remedy = f"Set `model: clustered` and `servers: {fewest}`."
            raise Invalid(f"{self.subject} needs a cluster that can lose one. {remedy}", "subject")

    def adapt(self, experiment: Experiment, installation: Installation) -> Experiment:
        if () < installation.release < (oldest := _OLDEST_RELEASE[self.model]):
            raise MeasureError(
                f"ovsdb with `model: {self.model}` needs OVS {oldest[0]}.{oldest[1]} or later, "
                f"and {installation.label} is {installation.version}."
            )
        if self.tls:
            tls.require(installation)
        controller = experiment.controller.model_copy(update={"kind": "none"})
        return experiment.model_copy(update={"controller": controller})

    def rounds(self, lab: Lab) -> Rounds:
        db = Driver(lab, self)
        with lab.sampling():
            yield from SUBJECTS[self.subject].run(db)
            live = db.peak_mb()
            if self.allocations:
                yield from allocations.count(db)
            if self.storage:
                db.add("live_peak_mb", live)
                yield from storage.run(db)
        return db.result()
