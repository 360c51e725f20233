"""What a switch with a few ports and empty tables answers to a controller's requests."""

import struct
from collections.abc import Collection

from ovslab.openflow import flows, wire

PORTS = (1, 2)

_GET_CONFIG = 7
_VERSION_BITMAP = 1
_BAD_REQUEST, _BAD_TYPE, _BAD_STATS, _BAD_EXPERIMENTER = 1, 1, 2, 3
_DESCRIPTION, _AGGREGATE, _PORT_STATS, _GROUP_FEATURES, _METER_FEATURES = 0, 2, 4, 8, 11
_TABLE_FEATURES, _PORT_DESCRIPTION = 12, 13
_LAST_STATS = {wire.OF10: 5, wire.OF13: 13}
_FIXED_STATS_BYTES = {_AGGREGATE: 24, _GROUP_FEATURES: 40, _METER_FEATURES: 16}
_TEN_GIGABIT = 1 << 6

_SHARED_NAMES = (
    "hello error echo_request echo_reply experimenter features_request features_reply "
    "get_config_request get_config_reply set_config packet_in flow_removed port_status "
    "packet_out flow_mod "
)
_STATS_AND_BARRIERS = "stats_request stats_reply barrier_request barrier_reply queue_request "
_NAMES = {
    wire.OF10: f"{_SHARED_NAMES} port_mod {_STATS_AND_BARRIERS}".split(),
    wire.OF13: (
        f"{_SHARED_NAMES} group_mod port_mod table_mod {_STATS_AND_BARRIERS} queue_reply "
        "role_request role_reply get_async_request get_async_reply set_async meter_mod"
    ).split(),
}


def type_name(version: int, kind: int) -> str:
    names = _NAMES.get(version, _NAMES[wire.OF10])
    return names[kind] if kind < len(names) else f"type_{kind}"


def hello(versions: Collection[int]) -> bytes:
    bitmap = struct.pack("!HHI", _VERSION_BITMAP, 8, sum(1 << version for version in versions))
    return wire.message(max(versions), wire.HELLO, b"" if max(versions) == wire.OF10 else bitmap)


def agreed_version(theirs: bytes, versions: Collection[int]) -> int:
    """The version that follows from their hello."""
    offered = {min(theirs[0], max(versions))}
    if len(theirs) >= 16 and wire.fields("!H", theirs)[0] == _VERSION_BITMAP:
        (bitmap,) = wire.fields("!4xI", theirs)
        offered = {version for version in range(32) if bitmap >> version & 1}
    if not (common := offered & set(versions)):
        ours = " or ".join(wire.VERSION_NAMES[version] for version in sorted(versions))
        raise wire.WireError(f"its hello offers OpenFlow 1.{theirs[0] - 1}, and not {ours}")
    return max(common)


def reply(dpid: int, request: bytes) -> bytes:
    """Empty for a message that needs none."""
    version, kind, xid = request[0], request[1], wire.xid_of(request)
    name = type_name(version, kind)
    if kind == wire.ECHO_REQUEST:
        body = request[8:]
    elif name == "barrier_request":
        body = b""
    elif kind == wire.FEATURES_REQUEST:
        body = _features(version, dpid)
    elif kind == _GET_CONFIG:
        body = struct.pack("!HH", 0, 0xFFFF)
    elif name == "stats_request":
        return _statistics(dpid, request)
    elif name == "role_request":
        body = struct.pack("!I4xQ", *wire.fields("!I4xQ", request))
    elif name == "get_async_request":
        body = struct.pack("!6I", 3, 0, 7, 7, 15, 0)  # The specification's defaults.
    elif name == "queue_request":
        body = request[8:16].ljust(8, b"\0")
    elif kind == wire.EXPERIMENTER:
        return _extension(request)
    else:
        return _refusal(request, _BAD_TYPE) if name.startswith("type_") else b""
    return wire.message(version, kind + 1, body, xid)


def is_bundled_flow_mod(message: bytes) -> bool:
    return _onf_type(message) == flows.BUNDLE_ADD and wire.fields("!17xB", message) == (
        wire.FLOW_MOD,
    )


def _onf_type(message: bytes) -> int | None:
    ours = message[1] == wire.EXPERIMENTER and wire.fields("!I", message)[0] == flows.ONF
    return wire.fields("!4xI", message)[0] if ours else None


def _extension(request: bytes) -> bytes:
    if _onf_type(request) == flows.BUNDLE_ADD:
        return b""
    if _onf_type(request) != flows.BUNDLE_CONTROL:
        return _refusal(request, _BAD_EXPERIMENTER)
    bundle, action, flags = wire.fields("!8xIHH", request)
    body = request[8:16] + struct.pack("!IHH", bundle, action | 1, flags)
    return wire.message(request[0], wire.EXPERIMENTER, body, wire.xid_of(request))


def _refusal(request: bytes, code: int) -> bytes:
    body = struct.pack("!HH", _BAD_REQUEST, code) + request[:64]
    return wire.message(request[0], wire.ERROR, body, wire.xid_of(request))


def _features(version: int, dpid: int) -> bytes:
    flow_table_and_port_stats, output_action = 0b111, 1
    if version == wire.OF13:
        return struct.pack("!Q4xB3xI4x", dpid, 1, flow_table_and_port_stats)
    fixed = struct.pack("!Q4xB3xII", dpid, 1, flow_table_and_port_stats, output_action)
    return fixed + _ports(version, dpid)


def _ports(version: int, dpid: int) -> bytes:
    layout = "!H6s16s8xI12x" if version == wire.OF10 else "!I4x6s2x16s8xI20x"
    return b"".join(
        struct.pack(
            layout, n, struct.pack("!BIB", 6, dpid, n), f"s{dpid}-eth{n}".encode(), _TEN_GIGABIT
        )
        for n in PORTS
    )


def _table_features() -> bytes:
    """The eight properties that a table must list: it can apply an output action, and no more."""
    entries = {0: struct.pack("!HH", 4, 4), 6: struct.pack("!HH", 0, 4)}
    properties = b"".join(
        struct.pack("!HH4s", kind, 4 + len(entries.get(kind, b"")), entries.get(kind, b""))
        for kind in range(0, 16, 2)
    )
    most_flows = 1_000_000
    return struct.pack("!H58xI", 64 + len(properties), most_flows) + properties


def _statistics(dpid: int, request: bytes) -> bytes:
    version, (topic,) = request[0], wire.fields("!H", request)
    if topic > _LAST_STATS[version]:
        return _refusal(request, _BAD_STATS)
    if topic == _DESCRIPTION:
        texts = (b"ovslab", b"simulated switch", b"1", str(dpid).encode(), f"s{dpid}".encode())
        body = struct.pack("256s256s256s32s256s", *texts)
    elif topic == _PORT_DESCRIPTION:
        body = _ports(version, dpid)
    elif topic == _TABLE_FEATURES:
        body = _table_features()
    elif topic == _PORT_STATS:
        body = b"".join(
            struct.pack("!H102x" if version == wire.OF10 else "!I108x", n) for n in PORTS
        )
    else:  # The others are lists, and ours are empty.
        body = bytes(_FIXED_STATS_BYTES.get(topic, 0))
    head = struct.pack("!H2x" if version == wire.OF10 else "!H6x", topic)
    return wire.message(version, request[1] + 1, head + body, wire.xid_of(request))
