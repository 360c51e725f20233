"""Builds Ethernet frames, by hand: a packet library needs a minute for 200,000 of them."""

import struct
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ovslab.importers.rules import matches
from ovslab.importers.rules.matches import ICMP, ICMP6, IPV4, IPV6, SCTP, TCP, UDP, Header

FCS = 4  # Frame sizes count the checksum, which no software port carries.
SHORTEST, LONGEST = 64 - FCS, 1518 - FCS
_SOURCE_MAC, _TARGET_MAC = 0x020000000001, 0x020000000002
_VLAN_TYPES = (b"\x81\x00", b"\x88\xa8")


class Frame(NamedTuple):
    start: bytes  # Zeros follow, up to the length.
    length: int

    @property
    def whole(self) -> bytes:
        return self.start.ljust(self.length, b"\0")


def build(header: Header, length: int, random_bits: Callable[[int], int]) -> Frame:
    """Addresses and ports are random wherever `header` leaves them open."""

    def field(name: str, usual: int) -> int:
        value, mask = header.get(name, (0, 0))
        return value | usual & ~mask

    kind = field("dl_type", IPV4)
    frame = field("dl_dst", _TARGET_MAC).to_bytes(6) + field("dl_src", _SOURCE_MAC).to_bytes(6)
    if tag := field("vlan", 0):
        frame += struct.pack("!HH", 0x8100, tag & ~matches.VLAN_PRESENT)
    frame += kind.to_bytes(2)
    room = length - len(frame)
    if kind in (IPV4, IPV6):
        frame, payload = _ip(frame, kind, room, field, random_bits)
        return Frame(frame, len(frame) + payload)
    if kind in (matches.ARP, matches.RARP):
        frame += struct.pack("!HHBBH", 1, IPV4, 6, 4, field("nw_proto", 1))
        for mac, address in (("arp_sha", "nw_src"), ("arp_tha", "nw_dst")):
            frame += field(mac, _SOURCE_MAC).to_bytes(6) + field(address, random_bits(32)).to_bytes(
                4
            )
    elif kind in (matches.MPLS, matches.MPLS_MULTICAST):
        frame += field("mpls", random_bits(20) << 12 | 0x140).to_bytes(4)
    return Frame(frame, length)


def shortest(texts: Iterable[str]) -> list[bytes]:
    """A frame for each match, with the same values wherever they leave a field open."""
    headers = (matches.parse_match(text).header for text in texts)
    return [build(header, SHORTEST, lambda bits: 1).whole for header in headers]


def _ip(
    link: bytes,
    kind: int,
    room: int,
    field: Callable[[str, int], int],
    random_bits: Callable[[int], int],
) -> tuple[bytes, int]:
    """The headers, and how many zeros follow them. Checksums are right, as conntrack needs."""
    prefix, width, own = ("nw", 4, 20) if kind == IPV4 else ("ipv6", 16, 40)
    addresses = field(f"{prefix}_src", random_bits(8 * width)).to_bytes(width)
    addresses += field(f"{prefix}_dst", random_bits(8 * width)).to_bytes(width)
    protocol = field("nw_proto", UDP)
    size = max(room - own, 20 if protocol == TCP else 12)
    source, target = field("tp_src", random_bits(16)), field("tp_dst", random_bits(16))
    pseudo = int.from_bytes(addresses) + protocol + size
    transport = b""
    if protocol == UDP:
        transport = summed(struct.pack("!HHH2x", source, target, size), 6, pseudo)
    elif protocol == TCP:
        flags = 0x5000 | field("tcp_flags", matches.ACK)
        numbers = field("tcp_seq", 0), field("tcp_ack", 0)
        segment = struct.pack("!HHIIHH4x", source, target, *numbers, flags, 0xFFFF)
        transport = summed(segment, 16, pseudo)
    elif protocol == SCTP:
        transport = struct.pack("!HH", source, target)
    elif protocol in (ICMP, ICMP6):
        echo = field("tp_src", 8 if protocol == ICMP else 128) & 0xFF
        code, number = field("tp_dst", 0) & 0xFF, field("icmp_id", random_bits(16))
        message = struct.pack("!BB2xH", echo, code, number)
        transport = summed(message, 2, pseudo * (protocol == ICMP6))
    tos, ttl = field("tos", 0), field("ttl", 64)
    if kind == IPV4:
        network = ipv4_header(addresses, protocol, size, ttl, tos)
    else:
        first = 6 << 28 | tos << 20 | field("ipv6_label", 0)
        network = struct.pack("!IHBB", first, size, protocol, ttl) + addresses
    return link + network + transport, size - len(transport)


def ipv4_header(
    addresses: bytes, protocol: int, size: int, ttl: int = 64, tos: int = 0, fragment: int = 0
) -> bytes:
    """For a payload of that size. `fragment` is the word with the id, the flags and the offset."""
    fixed = struct.pack("!BBHIBB2x", 0x45, tos, 20 + size, fragment, ttl, protocol)
    return summed(fixed + addresses, 10)


def header_of(frame: bytes) -> Header | None:
    """The addresses and ports of TCP, UDP or ICMP, with which `build` can make an answer."""
    at = 16 if frame[12:14] in _VLAN_TYPES else 12
    kind, ip = int.from_bytes(frame[at : at + 2]), at + 2
    if kind == IPV4:
        prefix, width, protocol_at, own = "nw", 4, 9, 20
    elif kind == IPV6:
        prefix, width, protocol_at, own = "ipv6", 16, 6, 40
    else:
        return None
    protocol, end = int.from_bytes(frame[ip + protocol_at : ip + protocol_at + 1]), ip + own
    places = {
        "dl_dst": (0, 6), "dl_src": (6, 6), "dl_type": (at, 2), "nw_proto": (ip + protocol_at, 1),
        f"{prefix}_src": (end - 2 * width, width), f"{prefix}_dst": (end - width, width),
    }  # fmt: skip
    if protocol in (TCP, UDP):
        places |= {"tp_src": (end, 2), "tp_dst": (end + 2, 2)}
    elif protocol in (ICMP, ICMP6):
        places |= {"tp_src": (end, 1), "tp_dst": (end + 1, 1), "icmp_id": (end + 4, 2)}
    else:
        return None
    header = {
        part: (int.from_bytes(frame[start : start + size]), (1 << 8 * size) - 1)
        for part, (start, size) in places.items()
    }
    tag = int.from_bytes(frame[14:16]) | matches.VLAN_PRESENT if at > 12 else 0
    return header | {"vlan": (tag, 0xFFFF)}


def summed(header: bytes, at: int, pseudo: int = 0) -> bytes:
    """With its Internet checksum, which is a remainder by 0xFFFF, filled in."""
    checksum = 0xFFFF - (int.from_bytes(header) + pseudo) % 0xFFFF
    return header[:at] + checksum.to_bytes(2) + header[at + 2 :]


def resized(captured: bytes, length: int | None) -> Frame:
    """A captured frame at that length, or else at its length on the wire, up to the MTU.

    OVS reads no IP header whose length the frame belies, so the two are made to agree.
    """
    at = 12
    while captured[at : at + 2] in _VLAN_TYPES:
        at += 4
    kind, at = int.from_bytes(captured[at : at + 2]), at + 2
    uncounted = {IPV4: 0, IPV6: 40}.get(kind)
    if uncounted is None or len(captured) < at + max(20, uncounted):
        length = length or min(max(len(captured), SHORTEST), LONGEST)
        return Frame(captured[:length], length)
    place = at + (2 if kind == IPV4 else 4)
    stated = at + uncounted + int.from_bytes(captured[place : place + 2])
    own = uncounted or (captured[at] & 0xF) * 4
    # Segmentation offload leaves a length of 0 in captures.
    wanted = length or min(stated if stated > at + uncounted else len(captured), LONGEST)
    if wanted == stated:
        return Frame(captured[:wanted], max(wanted, SHORTEST))
    protocol = captured[at + (9 if kind == IPV4 else 6)]
    offset = captured[at + own + 12 : at + own + 13] if protocol == TCP else b""
    wanted = max(wanted, at + own + max(8, int.from_bytes(offset) >> 4 << 2))
    frame = bytearray(captured[:wanted].ljust(at + own + 8, b"\0"))
    frame[place : place + 2] = (wanted - at - uncounted).to_bytes(2)
    if protocol == UDP:
        frame[at + own + 4 : at + own + 8] = struct.pack("!H2x", wanted - at - own)
    if kind == IPV4 and own >= 20:
        frame[at + 10 : at + 12] = b"\0\0"
        frame[at : at + own] = summed(bytes(frame[at : at + own]), 10)
    return Frame(bytes(frame), max(wanted, SHORTEST))


def as_pcap(frames: Iterable[Frame]) -> Iterator[bytes]:
    yield struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1)
    for frame in frames:
        yield struct.pack("<8xII", frame.length, frame.length) + frame.whole
