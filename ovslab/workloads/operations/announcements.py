"""The frames by which neighbours announce themselves and their groups, whole and damaged."""

import itertools
import struct
from collections.abc import Iterator

from ovslab.drivers import frames
from ovslab.drivers.frames import summed

_SOURCE = bytes.fromhex("020000000009")
_AVAYA = bytes.fromhex("00040d")
_LLDP = (  # Each field's type and value.
    (1, b"\x04" + _SOURCE),
    (2, b"\x05eth0"),
    (3, b"\x00\x78"),
    (4, b"a port"),
    (5, b"neighbour"),
    (6, b"a switch"),
    (7, b"\x00\x04\x00\x04"),
    (8, b"\x05\x01\xc6\x13\x00\x09\x02\x00\x00\x00\x01\x00"),
    (127, _AVAYA + b"\x0b" + bytes(46)),
    (127, _AVAYA + b"\x0c" + bytes(32) + b"\x20\x07\x00\x00\x07"),
)
_IGMP, _ICMP6, _ROUTER_ALERT = 2, 58, bytes.fromhex("3a00050200000100")


def lldp() -> Iterator[bytes]:
    """Whole; then with each field in turn left out, blank, empty, or of an unknown type."""
    yield _lldp(list(_LLDP))
    for n, (kind, value) in enumerate(_LLDP):
        for instead in [], [(kind, bytes(len(value)))], [(kind, b"")], [(100, value)]:
            yield _lldp([*_LLDP[:n], *instead, *_LLDP[n + 1 :]])


def _lldp(fields: list[tuple[int, bytes]]) -> bytes:
    body = b"".join((kind << 9 | len(value)).to_bytes(2) + value for kind, value in fields)
    return _frame("0180c200000e", 0x88CC, body + bytes(2))


def reports(count: int) -> Iterator[bytes]:
    """Each joins another group, by IGMP 2 or 3 or by MLD 1 or 2."""
    for n, (is_six, is_new) in zip(
        range(count), itertools.cycle(itertools.product((0, 1), (0, 1)))
    ):
        group = ((0xFF05 << 112 if is_six else 239 << 24) + n + 1).to_bytes(16 if is_six else 4)
        if is_new:  # One record, which excludes no source.
            message = struct.pack("!B5xHB3x", 143 if is_six else 0x22, 1, 4) + group
        else:
            message = (b"\x83" + bytes(7) if is_six else b"\x16" + bytes(3)) + group
        yield _mld(message, group) if is_six else _igmp(message, group)


def _igmp(message: bytes, group: bytes) -> bytes:
    header = frames.ipv4_header(b"\xc6\x13\0\x09" + group, _IGMP, len(message), ttl=1)
    return _frame("01005e000016", 0x0800, header + summed(message, 2))


def _mld(message: bytes, group: bytes) -> bytes:
    addresses = (0xFE80 << 112 | 9).to_bytes(16) + group
    message = summed(message, 2, int.from_bytes(addresses) + _ICMP6 + len(message))
    header = struct.pack("!IHBB", 6 << 28, len(_ROUTER_ALERT + message), 0, 1) + addresses
    return _frame("333300000016", 0x86DD, header + _ROUTER_ALERT + message)


def _frame(target: str, kind: int, payload: bytes) -> bytes:
    link = bytes.fromhex(target) + _SOURCE + kind.to_bytes(2)
    return (link + payload).ljust(frames.SHORTEST, b"\0")
