"""Traffic that passes because it belongs to another connection: FTP's data, and ICMP errors."""

import struct
from ipaddress import IPv4Address

from ovslab.drivers import frames
from ovslab.importers.rules.matches import ACK, ICMP, SYN, TCP, UDP, parse_match

_ZONE, _PUBLIC, _SERVER = 7, IPv4Address("192.0.2.201"), IPv4Address("10.8.0.1")
_FIRST_CLIENT, _FIRST_PORT, _MOST = IPv4Address("172.16.0.1"), 1024, 30_000
_TRANSLATED = f"commit,zone={_ZONE},nat(src={_PUBLIC})"
RULES = [
    f"in_port=1,tcp,nw_dst={_SERVER},actions=ct({_TRANSLATED},alg=ftp),output:2",
    f"in_port=1,udp,nw_dst={_SERVER},actions=ct({_TRANSLATED}),output:2",
    f"priority=40000,in_port=2,ip,nw_dst={_PUBLIC},actions=ct(table=3,zone={_ZONE},nat)",
    "table=3,ip,ct_state=+trk+rel,actions=output:1",
]


def frames_of(count: int) -> dict[str, list[bytes]]:
    """Each client has ports of its own, which NAT can therefore keep."""
    made: dict[str, list[bytes]] = {"ftp_commands": [], "ftp_data": [], "refused": [], "errors": []}
    for n in range(min(count, _MOST)):
        client, port = _FIRST_CLIENT + n, _FIRST_PORT + n
        data = port + _MOST
        plain = f"PORT {str(client).replace('.', ',')},{data >> 8},{data & 255}"
        # Not every release follows the extended form, so no data is sent for it.
        command = plain if n % 4 else f"EPRT |1|{client}|{data}|"
        made["ftp_commands"].append(_tcp(client, port, _SERVER, 21, ACK, f"{command}\r\n"))
        made["ftp_data"] += [_tcp(_SERVER, 20, _PUBLIC, data, SYN)] * bool(n % 4)
        made["refused"].append(_udp(client, port))
        error = frames.summed(b"\x03\x03" + bytes(6) + _udp(_PUBLIC, port)[14:42], 2)
        made["errors"].append(_ip(_SERVER, _PUBLIC, ICMP, error))
    return made


def _udp(source: IPv4Address, port: int) -> bytes:
    header = parse_match(
        f"ip,nw_proto={UDP},nw_src={source},tp_src={port},nw_dst={_SERVER},tp_dst=53"
    )
    return frames.build(header.header, frames.SHORTEST, lambda bits: 1).whole


def _tcp(
    source: IPv4Address, port: int, target: IPv4Address, to: int, flags: int, text: str = ""
) -> bytes:
    segment = struct.pack("!HH8xHH4x", port, to, 0x5000 | flags, 0xFFFF) + text.encode()
    pseudo = int.from_bytes(source.packed + target.packed) + TCP + len(segment)
    even = frames.summed(segment + bytes(len(segment) % 2), 16, pseudo)
    return _ip(source, target, TCP, even[: len(segment)])


def _ip(source: IPv4Address, target: IPv4Address, protocol: int, payload: bytes) -> bytes:
    link = bytes.fromhex("0200000000020200000000010800")
    packet = frames.ipv4_header(source.packed + target.packed, protocol, len(payload)) + payload
    return (link + packet).ljust(frames.SHORTEST, b"\0")
