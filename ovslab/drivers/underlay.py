"""Plays the far end of a switch's tunnels: wraps frames, unwraps them, and routes to that end."""

import ipaddress
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ovslab.drivers.frames import ipv4_header, summed
from ovslab.importers.dumps.entries import Option
from ovslab.importers.rules.matches import IPV4, UDP
from ovslab.lab.daemons.tunnels import introduce_neighbour
from ovslab.lab.lab import Lab

NEAR, FAR = ipaddress.IPv4Address("198.19.0.1"), ipaddress.IPv4Address("198.19.0.2")
KEY_BITS = {"geneve": 24, "vxlan": 24, "gre": 32}  # By the kinds of tunnel that it knows.
_NEAR_MAC, _FAR_MAC = "02:04:00:00:00:01", "02:04:00:00:00:02"
_UDP_PORTS = {"geneve": 6081, "vxlan": 4789}
_ETHERNET, _GRE, _GRE_HAS_KEY, _DONT_FRAGMENT = 0x6558, 47, 0x2000, 0x4000


class Outer(NamedTuple):
    source: int
    source_port: int = 0xC000
    is_summed: bool = False  # Of UDP.
    dont_fragment: bool = True
    ttl: int = 64


class Unwrapped(NamedTuple):
    frame: bytes
    kind: str
    key: int
    target: int


def setting_address(bridge: str) -> list[str]:
    """For ovs-vsctl: the bridge that is the near end."""
    return ["--", "set", "Bridge", bridge, f"other_config:hwaddr={_NEAR_MAC}"]


def route(lab: Lab, bridge: str, is_gateway: bool = False) -> None:
    """With `is_gateway`, tunnels to any address go by the far end, which is inside the lab."""
    commands = [
        f"link set {bridge} up",
        f"address add {NEAR}/29 dev {bridge}",
        *[f"route replace default via {FAR} dev {bridge}"] * is_gateway,
        f"neighbour add {FAR} lladdr {_FAR_MAC} dev {bridge}",
    ]
    lab.processes.run(["ip", "-batch", "-"], "\n".join(commands) + "\n")
    introduce_neighbour(lab.ovs, bridge, str(FAR), _FAR_MAC)


def wrapped(
    frame: bytes, kind: str, key: int, options: Sequence[tuple[Option, int]], outer: Outer
) -> bytes:
    addresses = outer.source.to_bytes(4) + NEAR.packed
    if kind == "gre":
        # No checksum: the kernel datapath's GRE device would drop the packet.
        protocol, packet = _GRE, struct.pack("!HHI", _GRE_HAS_KEY, _ETHERNET, key) + frame
    else:
        tunnel = struct.pack("!II", 0x08000000, key << 8)
        if kind == "geneve":
            more = b"".join(
                struct.pack("!HBB", one.class_, one.type, one.length // 4)
                + value.to_bytes(one.length)
                for one, value in options
            )
            is_critical = any(one.type & 0x80 for one, _ in options)
            tunnel = (
                struct.pack("!BBHI", len(more) // 4, is_critical << 6, _ETHERNET, key << 8) + more
            )
        size = 8 + len(tunnel) + len(frame)
        ports = struct.pack("!HHH2x", outer.source_port, _UDP_PORTS[kind], size)
        protocol, packet = UDP, ports + tunnel + frame
        if outer.is_summed:
            packet = summed(packet, 6, int.from_bytes(addresses) + UDP + size)
    flags = _DONT_FRAGMENT * outer.dont_fragment
    link = bytes.fromhex(f"{_NEAR_MAC}{_FAR_MAC}".replace(":", "")) + IPV4.to_bytes(2)
    return link + ipv4_header(addresses, protocol, len(packet), outer.ttl, fragment=flags) + packet


def unwrapped(packet: bytes) -> Unwrapped | None:
    if len(packet) < 52 or int.from_bytes(packet[12:14]) != IPV4:
        return None
    protocol, target, rest = packet[23], int.from_bytes(packet[30:34]), packet[34:]
    if protocol == _GRE:
        flags = int.from_bytes(rest[:2])
        end = 4 + 4 * (flags & 0xA000).bit_count()  # A checksum and a key may follow.
        key = int.from_bytes(rest[end - 4 : end]) if flags & _GRE_HAS_KEY else 0
        return Unwrapped(rest[end:], "gre", key, target)
    for kind, port in _UDP_PORTS.items():
        if protocol == UDP and int.from_bytes(rest[2:4]) == port:
            end = 16 + 4 * (rest[8] & 0x3F) * (kind == "geneve")
            return Unwrapped(rest[end:], kind, int.from_bytes(rest[12:15]), target)
    return None
