"""The switch_churn workload: its options, and the steps of a trial."""

from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from ovslab.lab.lab import Lab
from ovslab.results.model import Guard, Metric
from ovslab.schema.experiment import Experiment
from ovslab.schema.network import Network
from ovslab.workloads import crossing, steps
from ovslab.workloads.base import Rounds
from ovslab.workloads.rates import Count
from ovslab.workloads.switch_churn.cycles import BATCH, Cycles

# Those that free the most memory come last, since a later leak would first fill that.
_STEPS = {
    "packet_out": "send packet-outs",
    "packet_in": "send packet-ins",
    "resume": "pause and resume packets",
    "refuse": "refuse messages",
    "statistics": "report statistics",
    "sessions": "serve passing controllers",
    "meter_mod": "add and delete meters",
    "group_mod": "add and delete groups",
    "learn": "learn flows anew",
    "flow_mod": "add and delete flows",
    "bundle": "add and delete flows in bundles",
    "monitored": "add and delete monitored flows",
    "upcalls": "cache and purge flows",
}
_GROWTH_GUARD = Guard(threshold_pct=100, least=0.25)
_WARM_UP_CYCLES = 10
_SLOWEST_OPERATIONS_PER_S = 100


class SwitchChurn(steps.OnOneSwitch):
    unit_of_work: ClassVar[str] = "operation"
    serial: ClassVar[bool] = True
    operations: Annotated[Count, Field(ge=BATCH, le=1_000_000)] = Field(
        1000, description="In a run of a step."
    )
    runs: Annotated[Count, Field(ge=1, le=1000)] = Field(3, description="Of each step.")

    def metrics(self) -> dict[str, Metric]:
        return steps.metrics_of(_STEPS) | steps.growth_of(_STEPS, _GROWTH_GUARD)

    def longest_seconds(self) -> float:
        return 120 + len(_STEPS) * self.runs * self.operations / _SLOWEST_OPERATIONS_PER_S

    def check(self, experiment: Experiment, network: Network) -> None:
        super().check(experiment, network)
        crossing.check_path(network)

    def rounds(self, lab: Lab) -> Rounds:
        cycles, timer = Cycles(lab), steps.Steps(lab)
        with lab.sampling():
            for step in _STEPS:
                yield from self._step(lab, timer, step, getattr(cycles, step))
        return timer.measurement(work=len(_STEPS) * self.runs * self.operations)

    def _step(
        self, lab: Lab, timer: steps.Steps, step: str, cycle: Callable[[], int]
    ) -> Iterator[None]:
        def repeat(count: int) -> None:
            done = sum(cycle() for _ in range(count))
            steps.require(f"operations of the step {step}", done, count * BATCH)

        yield
        repeat(_WARM_UP_CYCLES)
        timer.settle()
        with timer.growing(step):
            for _ in range(self.runs):
                yield
                with timer.timed(step):
                    repeat(self.operations // BATCH)
