"""Our flow model, and the raw path from it to bytes."""

import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ovslab.openflow import wire

# Modify and delete are the strict forms, which name exactly one flow.
COMMANDS = {"add": 0, "modify": 2, "delete": 4}
PRIORITY = 1000
IPV4 = 0x0800
ANY = 0xFFFFFFFF  # As a port or group; 1.0 takes the low 16 bits.
# The two halves of 198.18.0.0/15, which is set aside for benchmarks.
SOURCES, TARGETS = 0xC6120000, 0xC6130000

ONF, BUNDLE_CONTROL, BUNDLE_ADD = 0x4F4E4600, 2300, 2301  # Bundles, as an extension of 1.3.
BUNDLE_OPEN, BUNDLE_COMMIT = 0, 4
BUNDLE_ID, BUNDLE_FLAGS = 1, 0b11  # Atomic and ordered.

_DELETE_ALL_MATCHING = 3
_AGGREGATE = 2
_OXM_ETH_TYPE, _OXM_IPV4_SRC, _OXM_IPV4_DST = 0x80000A02, 0x80001604, 0x80001804
_OXM_IPV4_SRC_MASKED = 0x80001708
_ALL_BUT_TYPE_AND_ADDRESSES = 0x3000EF  # 1.0's wildcards; bits 8 and 14 start two prefix counts.


class Flow(NamedTuple):
    """IPv4 from one address to another goes out of a port. `number` is its transaction id."""

    number: int
    source: int
    target: int
    out_port: int


class Form(NamedTuple):
    """What all the flow-mods of a job have in common."""

    version: int
    command: str = "add"
    bundled: bool = False


def numbered_flows(start: int, stop: int, out_port: int = 1) -> Iterator[Flow]:
    """No two of the first 2**32 have the same pair of addresses."""
    for n in range(start, stop):
        yield Flow(n + 1, SOURCES | n & 0xFFFF, TARGETS | (n + (n >> 16)) & 0xFFFF, out_port)


def encode_raw(form: Form, flows: Iterable[Flow]) -> list[bytes]:
    """One flow-mod for each. All but four fields are packed once, ahead of the loop."""
    command, acts = COMMANDS[form.command], form.command != "delete"
    if form.version == wire.OF10:
        before = struct.pack("!I18xH4x", _ALL_BUT_TYPE_AND_ADDRESSES, IPV4)
        between = b""
        after = bytes(4) + _fixed_10(command) + acts * struct.pack("!HH", 0, 8)
        port_code, end = "H", b"\xff\xff"
    else:
        before = _fixed_13(command) + struct.pack(
            "!HHIHI", 1, 26, _OXM_ETH_TYPE, IPV4, _OXM_IPV4_SRC
        )
        between = struct.pack("!I", _OXM_IPV4_DST)
        after = bytes(6) + acts * struct.pack("!HH4xHH", 4, 24, 0, 16)
        port_code, end = "I", b"\xff\xff" + bytes(6)
    layout = f"4sI{len(before)}sI{len(between)}sI{len(after)}s"
    action = f"{port_code}{len(end)}s" * acts
    size = struct.calcsize(f"!{layout}{action}")
    head = wire.HEADER.pack(form.version, wire.FLOW_MOD, size, 0)[:4]
    pack = struct.Struct(f"!{layout}{action}").pack
    if acts:
        mods = [pack(head, n, before, s, between, t, after, port, end) for n, s, t, port in flows]
    else:
        mods = [pack(head, n, before, s, between, t, after) for n, s, t, _ in flows]
    if not form.bundled:
        return mods
    wrapper = struct.pack("!III2xH", ONF, BUNDLE_ADD, BUNDLE_ID, BUNDLE_FLAGS)
    head = wire.HEADER.pack(form.version, wire.EXPERIMENTER, 8 + len(wrapper) + size, 0)[:4]
    return [head + mod[4:8] + wrapper + mod for mod in mods]


def bundle_control(action: int) -> bytes:
    body = struct.pack("!IIIHH", ONF, BUNDLE_CONTROL, BUNDLE_ID, action, BUNDLE_FLAGS)
    return wire.message(wire.OF13, wire.EXPERIMENTER, body)


def delete_ours(version: int) -> bytes:
    """Removes every flow that `numbered_flows` can make, and leaves the others."""
    match = _match_ours(version)
    if version == wire.OF10:
        return wire.message(version, wire.FLOW_MOD, match + _fixed_10(_DELETE_ALL_MATCHING))
    return wire.message(version, wire.FLOW_MOD, _fixed_13(_DELETE_ALL_MATCHING) + match)


def count_request(version: int, out_port: int, xid: int) -> bytes:
    """Asks how many of our flows there are that go out of a port, or of ANY."""
    if version == wire.OF10:
        fixed = struct.pack("!BxH", 0xFF, out_port & 0xFFFF)
        body = struct.pack("!H2x", _AGGREGATE) + _match_ours(version) + fixed
    else:
        body = struct.pack("!H6xB3xII20x", _AGGREGATE, 0xFF, out_port, ANY) + _match_ours(version)
    return wire.message(version, wire.STATS_REQUEST[version], body, xid)


def read_count(reply: bytes) -> int:
    return wire.fields("!20xI" if reply[0] == wire.OF10 else "!24xI", reply)[0]


def _match_ours(version: int) -> bytes:
    if version == wire.OF10:
        wildcards = _ALL_BUT_TYPE_AND_ADDRESSES | 16 << 8 | 32 << 14
        return struct.pack("!I18xH4xI8x", wildcards, IPV4, SOURCES)
    fields = (_OXM_ETH_TYPE, IPV4, _OXM_IPV4_SRC_MASKED, SOURCES, 0xFFFF0000)
    return struct.pack("!HHIHIII2x", 1, 22, *fields)


def _fixed_10(command: int) -> bytes:
    return struct.pack("!8xH4xHIH2x", command, PRIORITY, wire.NO_BUFFER, ANY & 0xFFFF)


def _fixed_13(command: int) -> bytes:
    return struct.pack("!17xB4xHIII4x", command, PRIORITY, wire.NO_BUFFER, ANY, ANY)
