"""The ports workload: its options, its kinds of port, and the steps of a trial."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, ClassVar, Self

from pydantic import Field, model_validator

from ovslab.lab.installation import Installation
from ovslab.lab.lab import Lab
from ovslab.lab.restarts import Restarts
from ovslab.results.model import Metric
from ovslab.schema.events import SWITCH
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Duration, Invalid
from ovslab.workloads import steps
from ovslab.workloads.base import Rounds
from ovslab.workloads.rates import Count

_STEPS = {
    "add": "add a port",
    "change": "change a port",
    "delete": "delete a port",
    "populate": "add all ports",
    "show": "show the ports",
    "route": "follow a new route",
    "foreign_route": "follow a route in another table",
    "foreign_device": "follow a device that is no port",
    "restart": "restart the switch",
}
_TUNNELS = ("geneve", "vxlan", "gre")
_ROUTING_TABLES = {"route": "main", "foreign_route": "100"}  # By step.
_FOREIGN = "foreign"
_ADDS_IN_A_RUN = 3  # The verdict waits for this step, and more samples cost less than more labs.


class Ports(steps.OnOneSwitch):
    unit_of_work: ClassVar[str] = "port"
    serial: ClassVar[bool] = True
    ports: Annotated[Count, Field(ge=1, le=5000)] = 1000
    devices: Annotated[Count, Field(ge=0)] = Field(
        24, description="The ports that have a network device. The rest are tunnels and patches."
    )
    routes: Annotated[Count, Field(ge=0, le=60_000)] = Field(
        250, description="In the kernel's main table, and as many in another."
    )
    runs: Annotated[Count, Field(ge=1, le=1000)] = Field(3, description="Of each step.")
    # OVS writes its ports' statistics to the database every five seconds.
    idle: Annotated[Duration, Field(ge=0.1, le=3600)] = 5.0

    @model_validator(mode="after")
    def _devices_fit(self) -> Self:
        if self.devices > self.ports:
            raise Invalid("are more than the ports. Lower it.", "devices")
        return self

    def metrics(self) -> dict[str, Metric]:
        return steps.metrics_of(_STEPS) | steps.IDLE

    def longest_seconds(self) -> float:
        return self.idle + (self.runs + 2) * (30 + self.ports / 20 + self.routes / 100)

    def adapt(self, experiment: Experiment, installation: Installation) -> Experiment:
        """To start or exit, a healthy switch takes time that grows with the square of its ports."""
        patience = experiment.lab.patience * max(1, self.ports / 1000) ** 2
        lab = experiment.lab.model_copy(update={"patience": patience})
        return super().adapt(experiment.model_copy(update={"lab": lab}), installation)

    def rounds(self, lab: Lab) -> Rounds:
        timer = steps.Steps(lab)
        for table in _ROUTING_TABLES.values():
            _add_routes(lab, table, (f"10.{n >> 8}.{n & 255}.0/24" for n in range(self.routes)))
        lab.processes.run(["ip", "link", "add", _FOREIGN, "up", "type", "veth"])
        timer.settle()
        with lab.sampling():
            yield from self._populate(lab, timer)
            yield from timer.idle(self.idle)
            for run in range(self.runs):
                yield from self._change(lab, timer, run)
            yield from self._restart(lab, timer)
        return timer.measurement(work=self.ports)

    def _settings(self, n: int) -> list[str]:
        """As on a node of OVN: tunnels to the other nodes, and patches between bridges."""
        if n < self.devices:
            return ["type=internal", f"external_ids:iface-id=port{n}"]
        if n % 4 < 2 and self.devices <= n ^ 1 < self.ports and n < self.ports:
            return ["type=patch", f"options:peer=p{n ^ 1}"]
        remote = f"options:remote_ip=198.19.{n >> 8}.{n & 255}"
        return [f"type={_TUNNELS[n % 3]}", remote, "options:key=flow"]

    def _adding(self, bridge: str, n: int) -> list[str]:
        name = f"p{n}"
        return ["--", "add-port", bridge, name, "--", "set", "Interface", name, *self._settings(n)]

    def _populate(self, lab: Lab, timer: steps.Steps) -> Iterator[None]:
        bridge = steps.first_bridge(lab)
        words = [word for n in range(self.ports) for word in self._adding(bridge, n)]
        lab.ovs.vsctl("set-fail-mode", bridge, "secure")  # Nothing may flood through the patches.
        yield
        with timer.timed("populate", tools=True):
            lab.ovs.vsctl(*words, seconds=30 + self.ports / 20)

    def _change(self, lab: Lab, timer: steps.Steps, run: int) -> Iterator[None]:
        bridge, ovs, name = steps.first_bridge(lab), lab.ovs, f"p{self.ports}"
        for again in range(_ADDS_IN_A_RUN):
            if again:
                yield
                ovs.vsctl("del-port", bridge, name)
                timer.settle()
            yield
            with timer.timed("add", tools=True):
                ovs.vsctl(*self._adding(bridge, self.ports))
        yield
        with timer.timed("change", tools=True):
            ovs.vsctl("set", "Port", name, f"tag={run + 1}")
        yield
        with timer.timed("show", tools=True):
            ovs.vsctl("show")
            ovs.ofctl("dump-ports", bridge)
            described = ovs.ofctl("dump-ports-desc", bridge)
        _require_ports(described, self.ports + 1)
        yield
        with timer.timed("delete", tools=True):
            ovs.vsctl("del-port", bridge, name)
        for step, table in _ROUTING_TABLES.items():
            yield
            with timer.timed(step):
                _add_routes(lab, table, [f"198.19.{run >> 8}.{run & 255}"])
        yield
        with timer.timed("foreign_device"):
            lab.processes.run(["ip", "link", "set", _FOREIGN, "mtu", str(1400 + run % 2)])

    def _restart(self, lab: Lab, timer: steps.Steps) -> Iterator[None]:
        yield
        restarts = Restarts(lab)
        with timer.timed("restart"):
            restarts.stop(SWITCH, lambda: None, save_flows=True)
            restarts.start(SWITCH, restore_flows=True)
        _require_ports(lab.ovs.ofctl("dump-ports-desc", steps.first_bridge(lab)), self.ports)


def _require_ports(described: str, count: int) -> None:
    steps.require("working ports", len(re.findall(r"\d\(p\d+\):", described)), count)


def _add_routes(lab: Lab, table: str, targets: Iterable[str]) -> None:
    commands = "".join(f"route add {target} dev lo table {table}\n" for target in targets)
    lab.processes.run(["ip", "-batch", "-"], commands)
