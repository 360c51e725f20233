"""The rules of the conntrack workload, and the frames of each of its steps."""

import functools
from ipaddress import IPv4Address

from ovslab.drivers import crossing, frames
from ovslab.importers.rules.matches import ICMP, IPV4, IPV6, TCP, UDP

PLAIN_ZONE, IPV6_ZONE, NAT_ZONE, FULL_ZONE, FRAGMENT_ZONE, LIMITED_ZONE = range(1, 7)
FIRST_ZONE = 0x400  # Of the many. A frame's target address ends in its zone.
_FIRST_NAT_PORT = 10_000
_CLIENTS, _SERVERS = 0xAC100000, 0x0A000000  # A step's servers are in 10.ITS_NUMBER.0.0/16.
_PLAIN, _ZONED, _SNAT, _DNAT, _FULL, _FRAGMENTED, _LIMITED = range(1, 8)
_FRAGMENT_BYTES = 1280  # The userspace datapath takes no smaller ones, but for the last.
_CONNECTIONS_PER_DATAGRAM = 4
_IPV6_PREFIX = 0xFD00 << 112


def rules(nat_ports: int) -> list[str]:
    """A reply passes only if the switch knows its connection."""

    def to(servers: int) -> str:
        return f"in_port=1,ip,nw_dst=10.{servers}.0.0/16"

    ports = f"{_FIRST_NAT_PORT}-{_FIRST_NAT_PORT + nat_ports - 1}"
    return [
        crossing.MARKER_RULE,
        f"{to(_PLAIN)},actions=ct(table=1,zone={PLAIN_ZONE})",
        f"table=1,ip,ct_state=+trk+new,actions=ct(commit,zone={PLAIN_ZONE},"
        "exec(set_field:1->ct_mark)),output:2",
        "table=1,ip,ct_state=+trk+est,ct_mark=1,actions=output:2",
        f"in_port=2,ip,actions=ct(table=2,zone={PLAIN_ZONE})",
        "table=2,ip,ct_state=+trk+est+rpl,actions=output:1",
        f"in_port=1,ipv6,actions=ct(commit,zone={IPV6_ZONE}),output:2",
        f"{to(_ZONED)},actions=move:NXM_OF_IP_DST[0..15]->NXM_NX_REG0[0..15],"
        "ct(commit,zone=NXM_NX_REG0[0..15]),output:2",
        f"{to(_SNAT)},actions=ct(commit,zone={NAT_ZONE},nat(src=192.0.2.1-192.0.2.9)),output:2",
        f"{to(_DNAT)},actions=ct(commit,zone={NAT_ZONE},nat(dst=192.0.2.99:8080)),output:2",
        f"{to(_FULL)},actions=ct(commit,zone={FULL_ZONE},nat(src=192.0.2.200:{ports})),output:2",
        f"{to(_FRAGMENTED)},actions=ct(commit,zone={FRAGMENT_ZONE}),output:2",
        f"{to(_LIMITED)},actions=ct(commit,zone={LIMITED_ZONE}),output:2",
    ]


def _port(client: int) -> int:
    return 1024 + client % 50_000


def _frame(
    n: int,
    servers: int,
    host: int,
    protocol: int,
    reply: bool = False,
    length: int = frames.SHORTEST,
) -> bytes:
    """Each n is another client, or with `host` 0 an IPv6 one."""
    ends = [(_CLIENTS + n, _port(n)), (_SERVERS + (servers << 16) + host, 80)]
    (source, source_port), (target, target_port) = ends[:: -1 if reply else 1]
    fields = {"dl_type": IPV4, "nw_proto": protocol, "nw_src": source, "nw_dst": target}
    if not host:
        addresses = {"ipv6_src": _IPV6_PREFIX + source, "ipv6_dst": _IPV6_PREFIX + target}
        fields = {"dl_type": IPV6, "nw_proto": protocol, **addresses}
    if protocol == ICMP:
        fields["tp_src"] = 0 if reply else 8
    else:
        fields |= {"tp_src": source_port, "tp_dst": target_port}
    header = {name: (value, -1) for name, value in fields.items()}
    return frames.build(header, length, lambda bits: 1).whole


def tuples(count: int) -> list[str]:
    """Of the TCP connections among the first so many of the step "new"."""
    server = f"ct_nw_dst={IPv4Address(_SERVERS + (_PLAIN << 16) + 1)},ct_tp_dst=80"
    return [
        f"ct_nw_proto={TCP},ct_nw_src={IPv4Address(_CLIENTS + n)},ct_tp_src={_port(n)},{server}"
        for n in range(0, count, 3)
    ]


def _fragments(n: int) -> list[bytes]:
    """The two halves of a datagram."""
    whole = _frame(n, _FRAGMENTED, 1, UDP, length=34 + 2 * _FRAGMENT_BYTES)
    halves = []
    for start, place in ((34, 0x2000), (34 + _FRAGMENT_BYTES, _FRAGMENT_BYTES // 8)):
        fragment = (n & 0xFFFF) << 16 | place
        header = frames.ipv4_header(whole[26:34], UDP, _FRAGMENT_BYTES, fragment=fragment)
        halves.append(whole[:14] + header + whole[start : start + _FRAGMENT_BYTES])
    return halves


@functools.lru_cache(maxsize=2)
def frames_of(count: int, zones: int, nat_ports: int, latecomers: int) -> dict[str, list[bytes]]:
    """By step. Those of "fill" take every port of the range, and "nat_full" comes after them."""
    numbers, mixed, with_ports = range(count), (TCP, UDP, ICMP), (TCP, UDP)
    one_target = [_frame(n, _FULL, 1, UDP) for n in range(nat_ports + latecomers)]
    return {
        "new": [_frame(n, _PLAIN, 1, mixed[n % 3]) for n in numbers],
        "reply": [_frame(n, _PLAIN, 1, mixed[n % 3], reply=True) for n in numbers],
        "ipv6": [_frame(n, _PLAIN, 0, with_ports[n % 2]) for n in numbers],
        "zones": [_frame(n, _ZONED, FIRST_ZONE + n % zones, mixed[n % 3]) for n in numbers],
        "nat": [_frame(n, (_SNAT, _DNAT)[n % 2], 1, with_ports[n // 2 % 2]) for n in numbers],
        "fragments": [f for n in numbers[::_CONNECTIONS_PER_DATAGRAM] for f in _fragments(n)],
        "zone_full": [_frame(n, _LIMITED, 1, UDP) for n in range(latecomers)],
        "fill": one_target[:nat_ports],
        "nat_full": one_target[nat_ports:],
    }
