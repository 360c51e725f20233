"""Which controller serves which switch, and starting each kind inside the lab."""

import itertools
import os
import socket
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ovslab import catalog
from ovslab.errors import MeasureError, suggest
from ovslab.lab.daemons import pox
from ovslab.lab.sandbox.box import light_python
from ovslab.lab.sandbox.processes import Process, Processes
from ovslab.openflow import wire
from ovslab.schema.controller import Controller
from ovslab.schema.events import CONTROLLER
from ovslab.schema.experiment import Experiment, Pinning
from ovslab.schema.model import Invalid
from ovslab.schema.network import Network

_FIRST_PORT = 6653
_LISTENING, _ESTABLISHED = "0A", "01"


@dataclass
class Instance:
    """One controller, which the lab reaches at 127.0.0.1:`port`."""

    name: str
    spec: Controller
    port: int
    switches: list[str] = field(default_factory=list)
    forwarder: int | None = None  # For a remote one: see remote.forwarder.
    delayed_port: int | None = None  # Where the delay in front of it listens.

    @property
    def switch_port(self) -> int:
        """The one to which its switches connect."""
        return self.delayed_port or self.port


def assign(experiment: Experiment, network: Network) -> list[Instance]:
    """A network without switches still gets one, for workloads that bring their own."""
    default = experiment.controller
    instances: dict[tuple[str, str], Instance] = {}
    fixed = {spec.port for spec in (default, *experiment.controllers.values())}
    ports = (port for port in itertools.count(_FIRST_PORT) if port not in fixed)
    wishes = {name: switch.controller for name, switch in network.switches.items()} or {"": None}
    for switch, named in wishes.items():
        spec = experiment.controllers.get(named or "", default)
        if spec.kind == "none":
            continue
        key = (named or "", switch if spec.per_switch and not named and not spec.port else "")
        if key not in instances:
            name = f"controller {key[0]}" if named else f"controller of {key[1]}"
            port = spec.port or next(ports)
            instances[key] = Instance(name if any(key) else "controller", spec, port)
        instances[key].switches += [switch] if switch else []
    for instance in instances.values():
        instance.delayed_port = next(ports) if instance.spec.delay else None
    return list(instances.values())


def named(name: str, instances: Sequence[Instance], *path: str | int) -> list[Instance]:
    """Those that an event means: "controller" is all of them. A fault is raised at `path`."""
    chosen = [instance for instance in instances if name in (CONTROLLER, instance.name)]
    if not chosen:
        hint = suggest(name, (instance.name for instance in instances)) or "Add one."
        raise Invalid(f'this experiment has no "{name}". {hint}', *path)
    if any(instance.spec.kind == "remote" for instance in chosen):
        raise Invalid('the lab cannot stop a remote controller. Use "kind: command".', *path)
    return chosen


def _tcp_sockets() -> list[tuple[int, str, int]]:
    """Local port, state and unread bytes. Connecting to find out would upset some controllers."""
    tables = [Path("/proc/thread-self/net", name) for name in ("tcp", "tcp6")]
    rows = [row.split() for t in tables if t.exists() for row in t.read_text().splitlines()[1:]]
    return [(int(row[1][-4:], 16), row[3], int(row[4][-8:], 16)) for row in rows]


def _osken_command(spec: Controller, port: int) -> list[str]:
    apps = [component.name for component in spec.loaded]
    listening = {"ofp-listen-host": "127.0.0.1", "ofp-tcp-listen-port": str(port)}
    return [
        *(sys.executable, "-B", "-u", "-P", "-m", "ovslab.openflow.osken_launcher"),
        spec.log_level or "info",
        *pox.flags(spec.options | listening),
        *(apps or [str(catalog.shipped("controllers") / "osken_shortest_paths.py")]),
    ]


@dataclass
class Controllers:
    instances: Sequence[Instance]
    processes: Processes
    protocols: Sequence[str]  # Those of ovs.protocols.
    pin: Pinning
    checkout: Path | None  # Of POX.
    running: dict[int, Process] = field(default_factory=dict)  # By port.

    def start(self) -> None:
        for instance in self.instances:
            if instance.forwarder is not None:
                _hand_listener_over(instance.port, instance.forwarder)
            else:
                self.launch(instance)
            if port := instance.delayed_port:
                delay = instance.spec.delay
                argv = light_python("ovslab.lab.daemons.control_delay", port, instance.port, delay)
                cpus = self.pin.relay
                self.processes.start(f"the delay of {instance.name}", argv, cpus=cpus)

    def launch(self, instance: Instance) -> Process:
        spec, port, environment = instance.spec, instance.port, None
        if spec.kind == "pox":
            assert self.checkout
            argv, environment = pox.command(self.checkout, spec, port)
        elif spec.kind == "osken":
            argv = _osken_command(spec, port)
        elif spec.kind == "command":
            argv = [word.replace("{port}", str(port)) for word in spec.command]
        else:
            protocols = self.protocols
            version = wire.OF10 if not protocols or "OpenFlow10" in protocols else wire.OF13
            flows = "install" if spec.installs_flows else "skip"
            argv = light_python("ovslab.openflow.learning", port, version, flows)
        cpus = self.pin.controller
        self.running[port] = self.processes.start(instance.name, argv, cpus=cpus, env=environment)
        return self.running[port]

    @property
    def _awake(self) -> list[Instance]:
        """All that no event has stopped."""
        stopped = {port for port, process in self.running.items() if process.stopped}
        return [instance for instance in self.instances if instance.port not in stopped]

    def wait_until_listening(self) -> None:
        """A switch that finds nobody there backs off for a second."""

        def silent() -> list[Instance]:
            ports = {port for port, state, _ in _tcp_sockets() if state == _LISTENING}
            return [i for i in self._awake if not ports >= {i.port, i.switch_port}]

        if not self.processes.wait_for(lambda: not silent(), self.startup):
            for instance in silent():
                raise self.blame(
                    instance,
                    f"does not listen on port {instance.port} after {self.startup:g} s. Put "
                    "{port} in its command, set controller.port, or raise controller.startup",
                )

    def check_reading(self) -> None:
        """A controller that leaves the switches' messages unread has hung."""

        def behind() -> list[Instance]:
            ports = {p for p, state, unread in _tcp_sockets() if state == _ESTABLISHED and unread}
            return [instance for instance in self.instances if instance.port in ports]

        if not self.processes.wait_for(lambda: not behind()):
            for instance in behind():
                raise self.blame(instance, "hung: it no longer reads from its switches")

    def _lacking_switches(self) -> list[Instance]:
        ports = [port for port, state, _ in _tcp_sockets() if state == _ESTABLISHED]
        return [i for i in self._awake if ports.count(i.port) < len(i.switches)]

    def check_connected(self) -> None:
        for instance in self._lacking_switches():
            raise self.blame(instance, "died or dropped a switch's connection")

    def wait_until_connected(self) -> None:
        if not self.processes.wait_for(lambda: not self._lacking_switches(), self.startup):
            for instance in self._lacking_switches():
                raise self.blame(instance, f"lacks a switch {self.startup:g} s after the restart")

    @property
    def settle(self) -> float:
        return max((instance.spec.settle for instance in self.instances), default=0)

    @property
    def startup(self) -> float:
        """Seconds that they may take to get ready; many share the CPU while they start."""
        slowest = max((i.spec.startup + 6 * i.spec.delay for i in self.instances), default=1)
        return slowest + len(self.instances)

    def blame(self, instance: Instance, what: str) -> MeasureError:
        if process := self.running.get(instance.port):
            return process.blame(what)
        return MeasureError(f"the controller at {instance.spec.address} {what}.")


def _hand_listener_over(port: int, forwarder: int) -> None:
    os.set_inheritable(forwarder, False)
    with (
        socket.create_server(("127.0.0.1", port), backlog=4096) as listener,
        socket.socket(fileno=os.dup(forwarder)) as outside,
    ):
        socket.send_fds(outside, [b"."], [listener.fileno()])
