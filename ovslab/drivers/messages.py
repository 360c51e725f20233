"""The OpenFlow messages that only this workload sends. They are of 1.3, unless they say so."""

import struct

from ovslab.openflow import flows, wire

TABLE = 0xFFFFFFF9  # The port that stands for the pipeline.
STATS_REPLY = 19
_SET_CONFIG, _GROUP_MOD, _METER_MOD = 9, 15, 29
_ADD, _DELETE = 0, 2
_NICIRA, _SET_PACKET_IN_FORMAT, _RESUME = 0x2320, 16, 28
_ALL = 0xFFFFFFFC


def _of13(kind: int, layout: str, *values: int | bytes) -> bytes:
    return wire.message(wire.OF13, kind, struct.pack(layout, *values))


def _statistics(kind: int, body: bytes = b"") -> bytes:
    return wire.message(wire.OF13, wire.STATS_REQUEST[wire.OF13], struct.pack("!H6x", kind) + body)


def _flows_of(table: int = 0xFF) -> bytes:
    return struct.pack("!B3xII20xHH4x", table, flows.ANY, flows.ANY, 1, 4)


# A connection to the management socket gets no packet-ins until it asks.
WANT_PACKET_INS = _of13(_SET_CONFIG, "!HH", 0, 0xFFFF)
# One each of the switch, flows, their sum, tables, ports, groups, meters and port descriptions.
STATISTICS = [
    *(_statistics(0), _statistics(1, _flows_of()), _statistics(2, _flows_of()), _statistics(3)),
    _statistics(4, struct.pack("!I4x", flows.ANY)),
    _statistics(6, struct.pack("!I4x", _ALL)),
    _statistics(9, struct.pack("!I4x", flows.ANY)),
    _statistics(13),
]
# Of 1.0, in which every release has it: tell of each flow that is added, deleted or modified.
MONITOR_FLOWS = wire.message(
    wire.OF10,
    wire.STATS_REQUEST[wire.OF10],
    struct.pack("!H2xII4xIHH2xB5x", 0xFFFF, _NICIRA, 2, 1, 0b11110, 0xFFFF, 0xFF),
)


def summing_up(table: int) -> bytes:
    return _statistics(2, _flows_of(table))


def read_sums(reply: bytes) -> tuple[int, int]:
    """Packets and flows."""
    packets, count = wire.fields("!8xQ8xI", reply)
    return packets, count


def packet_in_format(pausable: bool) -> bytes:
    return _of13(wire.EXPERIMENTER, "!III", _NICIRA, _SET_PACKET_IN_FORMAT, 2 * pausable)


def resuming(packet_in: bytes) -> bytes:
    """The answer to a packet-in that paused the pipeline."""
    return packet_in[:12] + _RESUME.to_bytes(4) + packet_in[16:]


def group(number: int, add: bool) -> bytes:
    """A select group of four buckets."""
    output = wire.output_action(wire.OF13, 2)
    bucket = struct.pack("!HHII4x", 16 + len(output), 1, flows.ANY, flows.ANY) + output
    buckets = 4 * bucket * add
    return _of13(_GROUP_MOD, f"!HBxI{len(buckets)}s", _ADD if add else _DELETE, 1, number, buckets)


def meter(number: int, add: bool) -> bytes:
    band = struct.pack("!HHII4x", 1, 16, 1000, 0) * add
    return _of13(_METER_MOD, f"!HHI{len(band)}s", _ADD if add else _DELETE, 1, number, band)
