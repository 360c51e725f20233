"""What no OVS on this machine sends any more: packet-ins that leave the packet in a buffer."""

import struct
from collections import Counter

import pytest

from ovslab.explain import false_signals, sightings, stages
from ovslab.explain.probe import Probe
from ovslab.lab.capture import Frame
from ovslab.lab.channel import Message
from ovslab.lab.lab import Observed
from ovslab.lab.wiring import Wiring
from ovslab.openflow import wire
from ovslab.runner.plan import load_plan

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
    visits = sightings.collect(wiring, frames, messages)
    return stages.break_down([Probe(7, "h1", "h2", 10 * MS, 35 * MS)], visits, wiring, False)[0]


def test_answers_are_matched_by_buffer_id():
    assert list(break_down().values()) == [4, 4, 6, 10, 0, 1]


def test_what_was_not_seen_is_unexplained_rather_than_guessed():
    assert list(break_down(missing=16).values()) == [4, 4, 3, 5, 0, 9]


@pytest.mark.parametrize(
    ("observed", "remedy"),
    [
        (Observed(machine={"other_cpu_pct": 60}), "lab.pin"),
        (Observed(machine={"stolen_pct": 9}), "dedicated machine"),
        (Observed(relay={"late_p95_ms": 2}), "use netem"),
    ],
)
def test_false_signals_come_with_a_remedy(observed, remedy):
    (warning,) = false_signals.in_lab(observed, 0)
    assert remedy in warning


def test_a_quiet_trial_has_no_warning():
    quiet = Observed(messages=Counter({wire.PACKET_IN: 9}), machine={"other_cpu_pct": 2})
    assert not [*false_signals.in_lab(quiet, 0), *false_signals.throttling(0)]
