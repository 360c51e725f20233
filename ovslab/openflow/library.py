"""What we ask of os-ken, a full protocol library. Importing it takes up to a second."""

from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address
from typing import Any

from os_ken.ofproto.ofproto_protocol import ProtocolDesc

from ovslab.openflow import wire
from ovslab.openflow.flows import (
    ANY,
    BUNDLE_FLAGS,
    BUNDLE_ID,
    COMMANDS,
    IPV4,
    PRIORITY,
    Flow,
    Form,
)

_WHOLE_PACKET = 0xFFFF


def to_objects(form: Form, flows: Iterable[Flow]) -> Iterator[Any]:
    """Our model as the library's messages."""
    protocol = ProtocolDesc(form.version)
    parser, command = protocol.ofproto_parser, COMMANDS[form.command]
    for flow in flows:
        actions = []
        if form.command != "delete":
            actions.append(parser.OFPActionOutput(flow.out_port, _WHOLE_PACKET))
        if form.version == wire.OF10:
            match = parser.OFPMatch(dl_type=IPV4, nw_src=flow.source, nw_dst=flow.target)
            details: dict[str, Any] = {"actions": actions}
        else:
            source, target = str(IPv4Address(flow.source)), str(IPv4Address(flow.target))
            match = parser.OFPMatch(eth_type=IPV4, ipv4_src=source, ipv4_dst=target)
            apply = protocol.ofproto.OFPIT_APPLY_ACTIONS
            instructions = [parser.OFPInstructionActions(apply, actions)] if actions else []
            details = {"instructions": instructions, "out_port": ANY, "out_group": ANY}
        message = parser.OFPFlowMod(
            protocol, match=match, command=command, priority=PRIORITY, **details
        )
        if form.bundled:
            message = parser.ONFBundleAddMsg(protocol, BUNDLE_ID, BUNDLE_FLAGS, message, [])
        message.set_xid(flow.number)
        yield message


def to_bytes(messages: Iterable[Any]) -> list[bytes]:
    encoded = []
    for message in messages:
        message.serialize()
        encoded.append(bytes(message.buf))
    return encoded


def error_name(version: int, kind: int, code: int) -> str:
    """As the specification spells it, such as OFPFMFC_TABLE_FULL."""
    name = ProtocolDesc(version).ofproto.ofp_error_code_to_str(kind, code).partition("(")[0]
    return str(name) if name.startswith("OFP") else f"type {kind}, code {code}"
