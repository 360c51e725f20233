"""Keeps a lab up while a test or a script gives it orders, from any number of threads."""

import contextlib
import itertools
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from multiprocessing.connection import Connection
from typing import Any, Literal, TypeVar

from ovslab.drivers.prober import Prober
from ovslab.errors import InputError, MeasureError, OvslabError, suggest
from ovslab.lab.config import LabConfig
from ovslab.lab.lab import Lab
from ovslab.lab.sandbox.box import Sandbox
from ovslab.openflow import wire
from ovslab.runner.side import Side
from ovslab.schema.document import Document
from ovslab.schema.events import Event
from ovslab.schema.network import Network

T = TypeVar("T")
_REPLY_SECONDS = 3.0
_ENDED = "the lab has ended. Use it only inside its `with` block."


class _Orders:
    """Each has a number, which its answer carries, so that a slow one holds up no other."""

    def __init__(self, box: Sandbox) -> None:
        self._box = box
        self._numbers = itertools.count()
        self._open: dict[int, Future[Any]] = {}
        self._lock = threading.Lock()
        self._end = ""  # Why there will be no more answers.
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def give(self, function: Callable[..., T], *arguments: object) -> T:
        answer: Future[T] = Future()
        with self._lock:
            if self._end:
                raise MeasureError(self._end)
            self._open[number := next(self._numbers)] = answer
            self._box.send((number, function, arguments))
        return answer.result()

    def close(self) -> None:
        self._end = _ENDED
        self._box.process.terminate()
        self._listener.join()

    def _listen(self) -> None:
        try:
            while True:
                number, value = self._box.receive(None)
                answer = self._open.pop(number)
                (answer.set_exception if isinstance(value, Exception) else answer.set_result)(value)
        except MeasureError as error:
            with self._lock:
                self._end = self._end or str(error)
            for answer in self._open.values():
                answer.set_exception(MeasureError(self._end))


class LiveLab:
    """Commands are lists of words, and no shell reads them. Nodes go by the topology's names."""

    def __init__(self, box: Sandbox, network: Network) -> None:
        self._orders = _Orders(box)
        self._network = network
        self._pinged = 0
        self._numbering = threading.Lock()
        self.hosts = list(network.hosts)
        self.switches = list(network.switches)

    def address(self, host: str) -> str:
        return self._network.hosts[_among(host, self.hosts)].address

    def run(
        self, node: str, argv: Sequence[str], timeout: float = 60
    ) -> "subprocess.CompletedProcess[str]":
        """Run a program on a host, or beside the switches, and wait for its end."""
        return self._call(_run, _among(node, self.hosts + self.switches), list(argv), timeout)

    def start(self, node: str, argv: Sequence[str]) -> None:
        """Start a program, such as a server, that runs until the lab ends."""
        self._call(_start, _among(node, self.hosts + self.switches), list(argv))

    def ping(self, source: str, target: str, count: int = 3, interval: float = 0.05) -> list[float]:
        """The RTT of each reply, in milliseconds. `interval` is in seconds."""
        pair = _among(source, self.hosts), _among(target, self.hosts)
        with self._numbering:
            first, self._pinged = self._pinged, self._pinged + count
        return self._call(_ping, *pair, range(first, first + count), interval)

    def link(
        self, a: str, b: str, state: Literal["down", "up"] | None = None, **changes: object
    ) -> None:
        """Change a link as an event does: `link("s1", "s2", "down")`, or with `delay="20ms"`."""
        self._call(make_happen, {**changes, "link": [a, b], "state": state})

    def stop(self, daemon: str) -> None:
        """Stop "ovs-vswitchd", "ovsdb-server" or "controller"."""
        self._call(make_happen, {"stop": daemon})

    def restart(self, daemon: str, restore_flows: bool = True) -> None:
        """Stop it if it runs, and start it. Returns when it works again."""
        self._call(make_happen, {"restart": daemon, "restore_flows": restore_flows})

    def ofctl(self, command: str, switch: str, *arguments: str) -> str:
        """The output of this build's `ovs-ofctl COMMAND SWITCH ARGUMENTS...`."""
        return self._call(_ofctl, command, _among(switch, self.switches), arguments)

    def vsctl(self, *arguments: str) -> str:
        """The output of this build's `ovs-vsctl ARGUMENTS...`."""
        return self._call(_vsctl, arguments)

    def appctl(self, *arguments: str) -> str:
        """The output of this build's `ovs-appctl ARGUMENTS...`."""
        return self._call(_appctl, arguments)

    def packet_ins(self) -> int:
        """How many the controllers have been sent since the lab started."""
        return self._call(_packet_ins)

    def _call(self, function: Callable[..., T], *arguments: object) -> T:
        return self._orders.give(function, *arguments)


@contextlib.contextmanager
def live_lab(side: Side) -> Iterator[LiveLab]:
    network = side.plan.network
    with side.lab(_serve, side.plan.workload.host_pairs(network)) as box:
        if error := box.receive(side.setup_seconds):
            raise error
        lab = LiveLab(box, network)
        with contextlib.closing(lab._orders):
            yield lab


def _among(name: str, known: list[str]) -> str:
    if name not in known:
        raise InputError(f'no such node here: "{name}". {suggest(name, known)}')
    return name


# The rest runs inside the lab.


def _serve(caller: Connection, config: LabConfig, pairs: list[tuple[str, str]]) -> None:
    lab, answering = Lab(config), threading.Lock()
    try:
        lab.start(pairs)
    except OvslabError as error:
        return caller.send(error)
    caller.send(None)

    def obey(number: int, function: Callable[..., object], arguments: Sequence[object]) -> None:
        try:
            lab.processes.check()
            value = function(lab, *arguments)
        except Exception as error:
            value = error
        with answering:
            caller.send((number, value))

    while True:
        threading.Thread(target=obey, args=caller.recv(), daemon=True).start()


def make_happen(lab: Lab, keys: Mapping[str, object]) -> None:
    """An event, now. `keys` are those of an experiment's, but for `at`."""
    document = Document({**keys, "at": 0}, {(): ""})
    event = document.validate(Event)
    with document.blaming():
        lab.events.apply(event)


def _run(
    lab: Lab, node: str, argv: list[str], timeout: float
) -> "subprocess.CompletedProcess[str]":
    with lab.inside(node):
        try:
            return subprocess.run(
                argv, capture_output=True, text=True, errors="replace", timeout=timeout
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise MeasureError(f"on {node}: {error}") from None


def _start(lab: Lab, node: str, argv: list[str]) -> None:
    with lab.inside(node):
        lab.processes.start(f"{argv[0]} on {node}", argv, essential=False)


def _ping(lab: Lab, source: str, target: str, numbers: range, interval: float) -> list[float]:
    with contextlib.closing(Prober(lab, [source], 56, numbers.start)) as prober:
        for _ in numbers:
            prober.send(source, target)
            prober.listen(time.monotonic() + interval)
        prober.listen(time.monotonic() + _REPLY_SECONDS, prober.probes)
    return [probe.rtt_ms for probe in prober.probes if probe.received_ns]


def _ofctl(lab: Lab, command: str, switch: str, arguments: Sequence[str]) -> str:
    return lab.ovs.ofctl(command, lab.bridge(switch), *arguments)


def _vsctl(lab: Lab, arguments: Sequence[str]) -> str:
    return lab.ovs.vsctl(*arguments)


def _appctl(lab: Lab, arguments: Sequence[str]) -> str:
    return lab.processes.run([lab.ovs.installation.programs["ovs-appctl"], *arguments])


def _packet_ins(lab: Lab) -> int:
    return lab.message_counts()[wire.PACKET_IN]
