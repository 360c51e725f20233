"""The features workload: its options, and the steps of a trial."""

from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from ovslab.errors import MeasureError
from ovslab.lab.lab import Lab
from ovslab.results.model import Metric
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Duration
from ovslab.schema.network import Network
from ovslab.workloads import crossing, steps
from ovslab.workloads.base import Rounds
from ovslab.workloads.classifier import frames
from ovslab.workloads.crossing import Crossing
from ovslab.workloads.features import commands
from ovslab.workloads.features.switchable import LABELS, Feature, Switchable
from ovslab.workloads.rates import Count

_STEPS = {
    "config_change": "edit an interface with all features on",
    "kept": "pass flows after that",
    "dump": "dump the megaflows",
    "trace": "trace packets",
    "commands": "run the commands that only look",
    **{name: f"turn {label} on and off" for name, label in LABELS.items()},
}
_TRACES = 20


def _match(n: int) -> str:
    stations = f"dl_src=02:00:00:00:00:01,dl_dst=02:00:00:01:{n >> 8:02x}:{n & 255:02x}"
    return f"udp,{stations},nw_src=172.16.0.1,nw_dst=10.{n >> 8}.{n & 255}.1"


class Features(steps.OnOneSwitch):
    unit_of_work: ClassVar[str] = "run"
    serial: ClassVar[bool] = True
    oldest_release: ClassVar[tuple[int, int]] = (2, 17)
    links: Annotated[Count, Field(ge=1, le=100)] = Field(4, description="That run the protocols.")
    flows: Annotated[Count, Field(ge=1, le=4000)] = Field(1000, description="That stay cached.")
    runs: Annotated[Count, Field(ge=1, le=1000)] = Field(3, description="Of each step.")
    idle: Annotated[Duration, Field(ge=0.1, le=3600)] = 2.0

    def metrics(self) -> dict[str, Metric]:
        return steps.metrics_of(_STEPS) | steps.IDLE

    def longest_seconds(self) -> float:
        return 120 + self.idle + self.runs * (30 + self.links + self.flows / 40)

    def check(self, experiment: Experiment, network: Network) -> None:
        super().check(experiment, network)
        crossing.check_path(network)

    def rounds(self, lab: Lab) -> Rounds:
        switchable, timer = Switchable(lab, self.links), steps.Steps(lab)
        features: dict[str, Feature] = {name: getattr(switchable, name)() for name in LABELS}
        steps.set_flows(lab, steps.first_bridge(lab), ["priority=0,actions=normal"])
        with lab.sampling():
            for name, feature in features.items():
                for _ in range(self.runs):
                    yield
                    _toggle(lab, timer, name, feature)
            yield
            together = (one for one in features.values() if not one.blocks_ports)
            lab.ovs.vsctl(*(word for feature in together for word in feature.on))
            yield from self._with_all_on(lab, timer)
        return timer.measurement(work=self.runs)

    def _with_all_on(self, lab: Lab, timer: steps.Steps) -> Iterator[None]:
        ovs, bridge, there = lab.ovs, steps.first_bridge(lab), Crossing(lab)
        sent = frames.shortest(map(_match, range(self.flows)))
        looking = commands.looking(ovs, bridge)
        yield from timer.idle(self.idle)
        for _ in range(self.runs):
            yield
            with timer.timed("commands"):
                commands.run_all(ovs, looking)
            with timer.timed("trace"):
                traces = [ovs.appctl("ofproto/trace", bridge, _match(n)) for n in range(_TRACES)]
            steps.require("traces", sum("Datapath actions" in (t or "") for t in traces), _TRACES)
        yield
        there.send(sent)
        timer.settle()
        for run in range(self.runs):
            yield
            with timer.timed("config_change"):
                ovs.vsctl("set", "Interface", bridge, f"other_config:unused={run}")
            with timer.timed("kept"):
                there.send(sent)
            yield
            with timer.timed("dump"):
                dumped = ovs.appctl("dpctl/dump-flows", "-m") or ""
            steps.require("cached flows", dumped.count("src=172.16.0.1"), self.flows)


def _toggle(lab: Lab, timer: steps.Steps, name: str, feature: Feature) -> None:
    def turn(words: list[str], on: bool) -> None:
        with timer.timed(name):
            lab.ovs.vsctl(*words)
        if not lab.processes.wait_for(lambda: feature.is_on() == on):
            raise MeasureError(f"the switch did not turn {LABELS[name]} {'on' if on else 'off'}.")

    turn(feature.on, on=True)
    turn(feature.off, on=False)
    timer.join_last(name, 2)
