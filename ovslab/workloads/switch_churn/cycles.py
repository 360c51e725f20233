"""The kinds of work, each as a cycle that leaves the switch as it was, and proves that it ran."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

from ovslab.drivers import frames, messages
from ovslab.drivers.bridges import first_bridge, set_flows
from ovslab.drivers.crossing import Crossing
from ovslab.lab.lab import Lab
from ovslab.openflow import flows, wire
from ovslab.openflow.session import Session
from ovslab.results.model import Guard, Measurement
from ovslab.workloads.flow_add.workload import connect
from ovslab.workloads.step_trial import StepTrial, require
from ovslab.workloads.steps import Step

# Operations in a cycle. The switch queues 100 packet-ins, and memory that a larger cycle freed
# would hide a leak.
BATCH = 50
_WARM_UP_CYCLES, _GROWTH = 10, Guard(threshold_pct=100, least=0.25)
_HALF = BATCH // 2
_MISSES_PER_PURGE, _OPERATIONS_PER_SESSION, _OPERATIONS_PER_POLL = 250, 25, 25
_OUT, _IN, _PAUSE, _LEARN, _MISS = range(1, 6)  # Each has the network 10.ITS_NUMBER.0.0/16.
_PAUSABLE, _NOT_PAUSABLE = map(messages.packet_in_format, (True, False))
_LEARNED = "table=9,eth_type=0x800,ip_dst,load:ip_src->reg0"
_RULES = {
    _OUT: "dec_ttl,resubmit(,1)",
    _IN: "output:2,controller",
    _PAUSE: "output:2,controller(pause),resubmit(,1)",
    _LEARN: f"learn({_LEARNED}),resubmit(,1)",
    _MISS: "move:ip_dst->reg0,output:2",  # So each address needs a megaflow.
}


def _frames(network: int, count: int = BATCH, source: int = 1) -> list[bytes]:
    matches = (f"udp,nw_src=172.16.0.{source},nw_dst=10.{network}.0.{n}" for n in range(count))
    return frames.shortest(matches)


def _packet_outs(sent: Iterable[bytes]) -> bytes:
    return b"".join(wire.packet_out(wire.OF13, wire.NO_BUFFER, 1, messages.TABLE, f) for f in sent)


@functools.cache
def _flow_mods(command: str, bundled: bool = False) -> bytes:
    form = flows.Form(wire.OF13, command, bundled)
    mods = b"".join(flows.encode_raw(form, flows.numbered_flows(0, _HALF)))
    if not bundled:
        return mods
    return (
        flows.bundle_control(flows.BUNDLE_OPEN) + mods + flows.bundle_control(flows.BUNDLE_COMMIT)
    )


@functools.cache
def _added_and_deleted(mod: Callable[[int, bool], bytes]) -> bytes:
    return b"".join(mod(n + 1, add) for add in (True, False) for n in range(_HALF))


def _count(received: list[bytes], kind: int) -> int:
    return sum(message[1] == kind for message in received)


def _cycle(label: str) -> Callable[[Callable[["Cycles"], int]], Step]:
    """Makes a step of a method that does one cycle, and returns the operations that it saw done."""

    def declare(cycle: Callable[["Cycles"], int]) -> Step:
        def repeat(trial: "Cycles", count: int) -> None:
            require("operations done", sum(cycle(trial) for _ in range(count)), count * BATCH)

        @functools.wraps(cycle)
        def churn(trial: "Cycles") -> None:
            repeat(trial, _WARM_UP_CYCLES)
            trial.settle()
            for _ in range(trial.options.runs):
                with trial.work():
                    repeat(trial, trial.options.operations // BATCH)

        return Step(label, once=True, growth=_GROWTH)(churn)

    return declare


class Cycles(StepTrial):
    """Those that free the most memory come last, since a later leak would first fill that."""

    def __init__(self, lab: Lab, options: Any) -> None:
        super().__init__(lab, options)
        self._bridge = first_bridge(lab)
        rules = [f"ip,nw_dst=10.{n}.0.0/16,actions={actions}" for n, actions in _RULES.items()]
        set_flows(lab, self._bridge, [*rules, "table=1,actions=drop"])
        self._session, self._crossing = self._connect(), Crossing(lab)
        self._monitor: Session | None = None
        self._passed = self._missed = 0
        self._packet_outs = _packet_outs(_frames(_OUT))
        self._for_controller, self._to_pause = _frames(_IN), _frames(_PAUSE)
        self._lessons = _packet_outs(f for n in (1, 2) for f in _frames(_LEARN, _HALF, source=n))
        self._misses = _frames(_MISS, _MISSES_PER_PURGE)
        self._session.send_and_confirm(messages.WANT_PACKET_INS)

    def finish(self, result: Measurement) -> None:
        result.work = len(self.options.chosen_steps()) * self.options.runs * self.options.operations

    def _connect(self, version: int = wire.OF13) -> Session:
        lab = self.lab
        return connect(lab, next(iter(lab.network.switches)), version, lab.processes.patience)

    def _table(self, number: int, before: bytes = b"") -> tuple[int, int]:
        """Its packets and flows, once the switch has dealt with these messages."""
        (reply,) = self._session.gather(before + messages.summing_up(number), 1)
        return messages.read_sums(reply)

    def _passing(self, sent: bytes) -> int:
        """How many of their packets reach the last table."""
        before, self._passed = self._passed, self._table(1, sent)[0]
        return self._passed - before

    def _refusals(self, sent: bytes) -> int:
        self._session.errors.clear()
        self._session.send_and_confirm(sent)
        return self._session.errors.total()

    def _add_and_delete(self, mod: Callable[[int, bool], bytes]) -> int:
        """Were one not deleted, the next cycle's would be refused."""
        return BATCH - self._refusals(_added_and_deleted(mod))

    def _flows(self, bundled: bool = False) -> int:
        counts = []
        for command in ("add", "delete"):
            self._session.send_and_confirm(_flow_mods(command, bundled))
            counts.append(self._session.count_flows())
        return 2 * (counts[0] - counts[1])

    def _monitoring(self) -> Session:
        session = self._connect(wire.OF10)
        session.gather(messages.MONITOR_FLOWS, 1)
        return session

    @_cycle("send packet-outs")
    def packet_out(self) -> int:
        return self._passing(self._packet_outs)

    @_cycle("send packet-ins")
    def packet_in(self) -> int:
        self._crossing.send(self._for_controller)
        return _count(self._session.gather(b"", BATCH), wire.PACKET_IN)

    @_cycle("pause and resume packets")
    def resume(self) -> int:
        self._session.send_and_confirm(_PAUSABLE)
        self._crossing.send(self._to_pause)
        paused = self._session.gather(b"", BATCH)
        return self._passing(b"".join(map(messages.resuming, paused)) + _NOT_PAUSABLE)

    @_cycle("refuse messages")
    def refuse(self) -> int:
        """Of two groups with one number, the second is refused."""
        twins = messages.group(1, add=True) * (BATCH + 1)
        return self._refusals(twins + messages.group(1, add=False))

    @_cycle("report statistics")
    def statistics(self) -> int:
        polls = BATCH // _OPERATIONS_PER_POLL
        asked = messages.STATISTICS * polls
        replies = _count(self._session.gather(b"".join(asked), len(asked)), messages.STATS_REPLY)
        return BATCH * replies // len(asked)

    @_cycle("serve passing controllers")
    def sessions(self) -> int:
        """Each shakes hands, and leaves holding a monitor."""
        visits = range(BATCH // _OPERATIONS_PER_SESSION)
        for _ in visits:
            self._monitoring().sock.close()
        return len(visits) * _OPERATIONS_PER_SESSION

    @_cycle("add and delete meters")
    def meter_mod(self) -> int:
        return self._add_and_delete(messages.meter)

    @_cycle("add and delete groups")
    def group_mod(self) -> int:
        return self._add_and_delete(messages.group)

    @_cycle("learn flows anew")
    def learn(self) -> int:
        """Each flow is learned with one action, and then with another."""
        return min(self._passing(self._lessons), 2 * self._table(9)[1])

    @_cycle("add and delete flows")
    def flow_mod(self) -> int:
        return self._flows()

    @_cycle("add and delete flows in bundles")
    def bundle(self) -> int:
        return self._flows(bundled=True)

    @_cycle("add and delete monitored flows")
    def monitored(self) -> int:
        """Its monitor stays, so no other flows change after it."""
        self._monitor = self._monitor or self._monitoring()
        return min(self._flows(), len(self._monitor.gather(b"", BATCH)))

    @_cycle("cache and purge flows")
    def upcalls(self) -> int:
        start = self._missed % _MISSES_PER_PURGE
        if not start:
            self.lab.ovs.purge_cache()
        self._crossing.send(self._misses[start : start + BATCH])
        self._missed += BATCH
        return BATCH
