"""Splits each round trip into stages, hop by hop.

We follow a packet backwards from where it ended: a flooded packet has many futures but one past.
Time counts for a stage only if both of its ends were seen. The rest is `unexplained`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ovslab.lab.daemons.channel import Message
from ovslab.lab.net.capture import Frame
from ovslab.lab.net.probe import PacketKey, Probe, packet_key
from ovslab.lab.net.wiring import Port, Wiring
from ovslab.openflow import wire
from ovslab.results.model import Hop
from ovslab.schema.network import Way

STAGES = (
    "links",
    "switch_to_controller",
    "controller",
    "controller_to_switch",
    "forwarding",
    "unexplained",
)
Step = tuple[str, dict[str, int]]  # A place, and nanoseconds by stage.


@dataclass
class Visit:
    """The first time that each thing happened to one packet at one node."""

    arrival: tuple[int, Port] | None = None
    packet_in: int | None = None
    answer: int | None = None
    departures: dict[str, int] = field(default_factory=dict)  # By interface.


Visits = dict[tuple[PacketKey, str], Visit]
Netem = Callable[[Way, int], int] | None  # Its delay of a way at a time, in nanoseconds.


def collect(wiring: Wiring, frames: Iterable[Frame], messages: Iterable[Message]) -> Visits:
    visits: Visits = defaultdict(Visit)
    ports = {port.interface: port for cable in wiring.cables.values() for port in cable}
    for frame in sorted(frames):
        if (port := ports.get(frame.interface)) and (key := packet_key(frame.data)):
            visit = visits[key, port.node]
            if frame.outgoing:
                visit.departures.setdefault(frame.interface, frame.time_ns)
            elif not visit.arrival:
                visit.arrival = (frame.time_ns, port)
    switches = {int(str(s.dpid), 16): name for name, s in wiring.network.switches.items()}
    buffered: dict[tuple[str, int], PacketKey | None] = {}
    for message in messages:
        if switch := switches.get(message.dpid or 0):
            try:
                _note_message(message, switch, buffered, visits)
            except wire.WireError:
                continue  # Its time ends up in the remainder.
    return visits


def _note_message(
    message: Message, switch: str, buffered: dict[tuple[str, int], PacketKey | None], visits: Visits
) -> None:
    kind = message.data[1]
    if kind == wire.PACKET_IN:
        buffer_id, _, frame = wire.read_packet_in(message.data)
        key = packet_key(frame)
        if buffer_id != wire.NO_BUFFER:
            buffered[switch, buffer_id] = key
        if key and not visits[key, switch].packet_in:
            visits[key, switch].packet_in = message.time_ns
        return
    if kind == wire.PACKET_OUT:
        buffer_id, frame = wire.read_packet_out(message.data)
    elif kind == wire.FLOW_MOD:  # It releases a buffered packet too.
        buffer_id, frame = wire.read_flow_mod(message.data)[0], b""
    else:
        return
    key = buffered.pop((switch, buffer_id), None) or packet_key(frame)
    if key and not visits[key, switch].answer:
        visits[key, switch].answer = message.time_ns


def break_down(
    probes: Sequence[Probe], visits: Visits, wiring: Wiring, netem: Netem
) -> tuple[dict[str, float], list[Hop]]:
    """Mean milliseconds per answered ping: by stage, and by place in the order passed."""
    places: dict[tuple[str, Literal["request", "reply"]], Counter[str]] = defaultdict(Counter)
    for probe in probes:
        for reply in (False, True):
            for place, stages in reversed(list(_trace(probe, reply, visits, wiring, netem))):
                places[place, "reply" if reply else "request"].update(stages)
    scale = 1e6 * len(probes)
    totals = {stage: sum(place[stage] for place in places.values()) for stage in STAGES}
    totals["unexplained"] = sum(p.received_ns - p.sent_ns for p in probes) - sum(totals.values())
    hops = [
        Hop(place=place, direction=way, stages_ms={s: round(t / scale, 4) for s, t in ns.items()})
        for (place, way), ns in places.items()
    ]
    return {stage: round(total / scale, 4) for stage, total in totals.items()}, hops


def _trace(
    probe: Probe, reply: bool, visits: Visits, wiring: Wiring, netem: Netem
) -> Iterator[Step]:
    key = (probe.number, reply)
    arrival = visits[key, probe.target].arrival
    if reply:
        arrival = (probe.received_ns, wiring.ports[probe.source][0])
    passed = set()
    while arrival and arrival[1].node not in passed:
        arrived, port = arrival
        passed.add(port.node)
        sender = wiring.peer(port)
        visit = visits[key, sender.node]
        if not reply and sender.node == probe.source:
            left: int | None = probe.sent_ns
        else:
            left = _departure(visit, sender, netem)
        if left is None:
            return
        yield f"{sender.node} → {port.node}", {"links": arrived - left}
        if sender.node in wiring.network.hosts:
            return
        if arrival := visit.arrival:
            yield (
                sender.node,
                _inside_switch(arrival[0], visit, left, visit.departures[sender.interface]),
            )


def _departure(visit: Visit, port: Port, netem: Netem) -> int | None:
    """The kernel shows us a frame after the qdisc, so under netem the delay is already served."""
    seen = visit.departures.get(port.interface)
    if not seen or not netem:
        return seen
    return seen - netem(port.way, visit.arrival[0] if visit.arrival else seen)


def _inside_switch(arrived: int, visit: Visit, left: int, seen_leaving: int) -> dict[str, int]:
    asked, answered = visit.packet_in, visit.answer
    if not asked or asked > seen_leaving:  # At most, the controller got a copy.
        return {"forwarding": left - arrived}
    if not answered or answered > seen_leaving:
        return {"switch_to_controller": asked - arrived}
    return {
        "switch_to_controller": asked - arrived,
        "controller": answered - asked,
        "controller_to_switch": left - answered,
    }
