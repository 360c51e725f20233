"""What no OVS on this machine sends any more: packet-ins that leave the packet in a buffer."""

import struct
from types import SimpleNamespace

import pytest

from ovslab.lab.daemons.channel import Message
from ovslab.lab.host.machine import CpuTimes
from ovslab.lab.net.capture import Frame
from ovslab.lab.net.probe import Probe
from ovslab.lab.net.wiring import Wiring
from ovslab.lab.observed import Observed
from ovslab.lab.sandbox.priority import Placement
from ovslab.lab.turns import Turns
from ovslab.observers.capture import stages
from ovslab.observers.surroundings import MachineLoad, Punctuality
from ovslab.openflow import wire
from ovslab.suite.plan import load_plan

MS = 1_000_000


def echo(reply):
    icmp = bytes([0 if reply else 8]) + bytes(3) + struct.pack("!I", 7)
    return bytes(12) + b"\x08\x00\x45" + bytes(8) + b"\x01" + bytes(10) + icmp


def buffered_packet_in(buffer_id, frame):
    return wire.message(wire.OF10, wire.PACKET_IN, struct.pack("!IHH2x", buffer_id, 98, 1) + frame)


def flow_mod_releasing(buffer_id):
    flow_mod = wire.l2_flow(wire.OF10, 1, bytes(6), bytes(6), 2)
    return flow_mod[:64] + struct.pack("!I", buffer_id) + flow_mod[68:]


def break_down(missing=None):
    wiring = Wiring(load_plan("upcall_latency").network)
    seen = [
        (11, "s1-eth1", False, False), (21, "s1-eth2", True, False), (22, "h2-eth0", False, False),
        (23, "h2-eth0", True, True), (24, "s1-eth2", False, True), (34, "s1-eth1", True, True),
    ]  # fmt: skip
    said = [
        (13, buffered_packet_in(5, echo(False))),
        (14, wire.packet_out(wire.OF10, 99, 1, 2, b"")),  # For some other packet.
        (16, wire.packet_out(wire.OF10, 5, 1, 2, b"")),
        (26, buffered_packet_in(5, echo(True))),
        (29, flow_mod_releasing(5)),
    ]
    frames = [Frame(ms * MS, port, out, echo(reply)) for ms, port, out, reply in seen]
    messages = [Message(ms * MS, 1, data) for ms, data in said if ms != missing]
    visits = stages.collect(wiring, frames, messages)
    return stages.break_down([Probe(7, "h1", "h2", 10 * MS, 35 * MS)], visits, wiring, None)[0]


def test_answers_are_matched_by_buffer_id():
    assert list(break_down().values()) == [4, 4, 6, 10, 0, 1]


def test_what_was_not_seen_is_unexplained_rather_than_guessed():
    assert list(break_down(missing=16).values()) == [4, 4, 3, 5, 0, 9]


def warnings_of(observer, **parts):
    parts |= {"turns": Turns(None), "config": SimpleNamespace(placement=Placement())}
    lab = SimpleNamespace(observed=Observed(), **parts)
    observer.start(lab)
    observer.stop(lab)
    return lab.observed.noise


@pytest.mark.parametrize(
    ("others", "stolen", "remedies"), [(60, 0, ["lab.pin"]), (0, 9, ["dedicated"]), (2, 0, [])]
)
def test_a_busy_machine_comes_with_a_remedy(others, stolen, remedies, monkeypatch):
    load = {"other_cpu_pct": others, "stolen_pct": stolen}
    monkeypatch.setattr(CpuTimes, "since", lambda *_: load)
    for warning, remedy in zip(warnings_of(MachineLoad()), remedies, strict=True):
        assert remedy in warning


def test_a_late_relay_comes_with_a_remedy():
    relay = SimpleNamespace(punctuality=lambda: {"late_p95_ms": 2})
    assert "use netem" in warnings_of(Punctuality(), relay=relay)[0]
