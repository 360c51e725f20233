"""OpenFlow 1.0 and 1.3: framing, and the messages that carry or steer packets.

The built-in controller starts once per switch and trial, so this imports next to nothing.
"""

import struct
from collections.abc import Iterator

OF10, OF13 = 1, 4
VERSION_NAMES = {OF10: "1.0", OF13: "1.3"}
HEADER = struct.Struct("!BBHI")  # version, type, length, transaction id

# These types have the same numbers in every version.
HELLO, ERROR, ECHO_REQUEST, ECHO_REPLY, EXPERIMENTER = 0, 1, 2, 3, 4
FEATURES_REQUEST, FEATURES_REPLY = 5, 6
PACKET_IN, FLOW_REMOVED, PACKET_OUT, FLOW_MOD = 10, 11, 13, 14
BARRIER_REQUEST = {OF10: 18, OF13: 20}
BARRIER_REPLY = {OF10: 19, OF13: 21}
STATS_REQUEST = {OF10: 16, OF13: 18}
HELLO_FAILED = 0  # A type of error.

NO_BUFFER = 0xFFFFFFFF
FLOOD, CONTROLLER = 0xFFFFFFFB, 0xFFFFFFFD  # 1.0 takes the low 16 bits.
OXM_IN_PORT, _OXM_ETH_DST, _OXM_ETH_SRC = 0x80000004, 0x80000606, 0x80000806


class WireError(ValueError):
    """Bytes that are not the OpenFlow they should be."""


def bad_header(head: bytes) -> WireError:
    return WireError(f"not an OpenFlow header: {head.hex(' ')}")


class Framer:
    """Cuts a TCP stream into whole messages, however they were split or joined."""

    def __init__(self) -> None:
        self.pending = b""

    def feed(self, data: bytes) -> Iterator[bytes]:
        data, start = self.pending + data, 0
        try:
            while len(data) - start >= HEADER.size:
                version, _, length, _ = HEADER.unpack_from(data, start)
                if length < HEADER.size or not 0 < version < 0x10:
                    raise bad_header(data[start : start + HEADER.size])
                if len(data) - start < length:
                    break
                start += length
                yield data[start - length : start]
        finally:
            self.pending = data[start:]


def message(version: int, kind: int, body: bytes = b"", xid: int = 0) -> bytes:
    return HEADER.pack(version, kind, HEADER.size + len(body), xid) + body


def xid_of(data: bytes) -> int:
    return int.from_bytes(data[4:8])


def fields(layout: str, data: bytes, offset: int = HEADER.size) -> tuple[int, ...]:
    try:
        return struct.unpack_from(layout, data, offset)
    except struct.error:
        raise WireError(f"an OpenFlow message is cut short at {len(data)} bytes") from None


def _rest(data: bytes, offset: int) -> bytes:
    fields("", data, offset)
    return data[offset:]


def _is_10(data: bytes) -> bool:
    return fields("!B", data, 0)[0] == OF10


def read_error(data: bytes) -> tuple[int, int]:
    """Type and code."""
    kind, code = fields("!HH", data)
    return kind, code


def datapath_id(features_reply: bytes) -> int:
    return fields("!Q", features_reply)[0]


def read_packet_in(data: bytes) -> tuple[int, int, bytes]:
    """Buffer id, ingress port and frame."""
    if _is_10(data):
        buffer_id, port = fields("!I2xH2x", data)
        return buffer_id, port, data[18:]
    buffer_id, match_length = fields("!I14xH", data)
    port, offset = 0, 28
    while offset < 24 + match_length:
        (field,) = fields("!I", data, offset)
        if field == OXM_IN_PORT:
            (port,) = fields("!I", data, offset + 4)
        offset += 4 + (field & 0xFF)
    return buffer_id, port, _rest(data, 24 + -(-match_length // 8) * 8 + 2)


def read_packet_out(data: bytes) -> tuple[int, bytes]:
    """Buffer id and frame; the frame is empty when the switch holds it."""
    if _is_10(data):
        buffer_id, actions = fields("!I2xH", data)
        return buffer_id, _rest(data, 16 + actions)
    buffer_id, actions = fields("!I4xH6x", data)
    return buffer_id, _rest(data, 24 + actions)


def read_flow_mod(data: bytes) -> tuple[int, int, int]:
    """Buffer id, idle timeout and hard timeout."""
    idle, hard, buffer_id = fields("!50xHH2xI" if _is_10(data) else "!18xHH2xI", data)
    return buffer_id, idle, hard


def output_action(version: int, port: int) -> bytes:
    if version == OF10:
        return struct.pack("!HHHH", 0, 8, port & 0xFFFF, 0xFFFF)
    return struct.pack("!HHIH6x", 0, 16, port, 0xFFFF)


def packet_out(version: int, buffer_id: int, in_port: int, out_port: int, frame: bytes) -> bytes:
    action = output_action(version, out_port)
    fixed = struct.pack("!IHH" if version == OF10 else "!IIH6x", buffer_id, in_port, len(action))
    return message(version, PACKET_OUT, fixed + action + (frame if buffer_id == NO_BUFFER else b""))


def l2_flow(version: int, in_port: int, source: bytes, target: bytes, out_port: int) -> bytes:
    """Add a permanent flow from one MAC address to another."""
    if version == OF13:
        oxms = (OXM_IN_PORT, in_port, _OXM_ETH_DST, target, _OXM_ETH_SRC, source)
        return _add_flow_13(struct.pack("!III6sI6s", *oxms), 0x8000, out_port)
    all_but_port_and_macs = 0x3FFFFF & ~0b1101
    match = struct.pack("!IH6s6s22x", all_but_port_and_macs, in_port, source, target)
    fixed = struct.pack("!14xHIHH", 0x8000, NO_BUFFER, 0xFFFF, 0)
    return message(OF10, FLOW_MOD, match + fixed + output_action(OF10, out_port))


def table_miss_flow() -> bytes:
    """From 1.3 on, a switch drops what matches no flow unless it has this one."""
    return _add_flow_13(b"", 0, CONTROLLER)


def _add_flow_13(oxms: bytes, priority: int, out_port: int) -> bytes:
    fixed = struct.pack("!22xHIII4x", priority, NO_BUFFER, 0xFFFFFFFF, 0xFFFFFFFF)
    match = struct.pack("!HH", 1, 4 + len(oxms)) + oxms + bytes(-(4 + len(oxms)) % 8)
    action = output_action(OF13, out_port)
    apply_actions = struct.pack("!HH4x", 4, 8 + len(action)) + action
    return message(OF13, FLOW_MOD, fixed + match + apply_actions)
