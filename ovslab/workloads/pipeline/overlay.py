"""The pipeline of a gateway between tunnels, most of whose ends and keys are set by its flows.

The first switch is the underlay. Our frames arrive there inside tunnels, as from other vendors'
machines: each microflow has another outer TTL, source port, DF bit and choice of UDP checksum.
"""

import ipaddress
import struct

from ovslab.drivers import bridges
from ovslab.drivers.bridges import first_bridge, set_flows
from ovslab.drivers.crossing import MARKER_RULE
from ovslab.drivers.frames import summed
from ovslab.importers.rules.matches import IPV4, UDP
from ovslab.lab.daemons.tunnels import introduce_neighbour
from ovslab.lab.lab import Lab
from ovslab.workloads.pipeline.model import OUT, Pipeline, RandomBits, mac, network, routed_traffic

_BRIDGE, _PATCH = "overlay", 100
_TUNNELS = ("geneve", "vxlan", "gre")  # Their ports are numbered from 1.
_GENEVE, _VXLAN, _GRE, _PLAIN = range(4)
_FIXED_PORT, _FIXED_KEY = 4, 0xFFFFFF  # A Geneve tunnel whose end and key are configured.
_NEAR, _FAR = ipaddress.IPv4Address("198.19.0.1"), ipaddress.IPv4Address("198.19.0.2")
_SILENT, _STRAYS = ipaddress.IPv4Address("198.19.0.3"), 100
_NEAR_MAC, _FAR_MAC = mac(4, 1), mac(4, 2)
_OPTION_CLASS, _ETHERNET, _GRE_PROTOCOL, _DONT_FRAGMENT = 0xFF00, 0x6558, 47, 0x4000
_GRE_HAS_KEY = 0x2000


def _ways(n: int) -> tuple[int, int]:
    """How a flow arrives, and how it leaves: each of the 16 pairs in turn."""
    return n % 4, n // 4 % 4


def overlay(size: int) -> Pipeline:
    rules = [
        MARKER_RULE,
        f"priority=2,in_port=1,ip,nw_dst={_NEAR},actions=LOCAL",
        f"priority=1,in_port=1,actions=output:{_PATCH}",
        f"priority=0,actions={OUT}",
    ]
    return Pipeline(
        rules,
        routed_traffic(size),
        any_stations=True,
        strays=[f"udp,nw_dst=10.255.0.{n}" for n in range(_STRAYS)],
        configure=_Gateway(size),
        wrap=_wrapped,
    )


class _Gateway:
    def __init__(self, size: int) -> None:
        self._size = size

    def __call__(self, lab: Lab) -> None:
        underlay, words = first_bridge(lab), bridges.adding_bridge(lab, _BRIDGE)
        words += bridges.adding_patch(underlay, _BRIDGE, _PATCH) + bridges.adding_mirror(_BRIDGE)
        for number, kind in enumerate(_TUNNELS, 1):
            words += bridges.adding_port(_BRIDGE, kind, number, kind, "remote_ip=flow", "key=flow")
        fixed = f"remote_ip={_FAR}", f"key={_FIXED_KEY}"
        words += bridges.adding_port(_BRIDGE, "fixed", _FIXED_PORT, "geneve", *fixed)
        lab.ovs.vsctl(*words, "--", "set", "Bridge", underlay, f"other_config:hwaddr={_NEAR_MAC}")
        routing = [
            f"link set {underlay} up",
            f"address add {_NEAR}/29 dev {underlay}",
            f"neighbour add {_FAR} lladdr {_FAR_MAC} dev {underlay}",
        ]
        lab.processes.run(["ip", "-batch", "-"], "\n".join(routing) + "\n")
        introduce_neighbour(lab.ovs, underlay, str(_FAR), _FAR_MAC)
        options = (f"{{class={_OPTION_CLASS},type={n},len=4}}->tun_metadata{n}" for n in range(2))
        lab.ovs.ofctl("add-tlv-map", _BRIDGE, ",".join(options))
        astray = f"move:ip_dst->tun_id[0..31],set_field:{_SILENT}->tun_dst,output:{_GRE + 1}"
        rules = map(_rule, range(self._size))
        set_flows(lab, _BRIDGE, [*rules, f"ip,nw_dst=10.255.0.0/24,actions={astray}"])


def _rule(n: int) -> str:
    arrives, leaves = _ways(n)
    match = f"in_port={arrives + 1},tun_id={n + 1}" if arrives != _PLAIN else f"in_port={_PATCH}"
    match += f",tun_metadata0={n}" * (arrives == _GENEVE)
    return f"{match},ip,nw_dst={network(n)}/24,actions={','.join(_actions(n, leaves))}"


def _actions(n: int, leaves: int) -> list[str]:
    if leaves == _GENEVE and n // 16 % 2:
        return [f"set_field:{n}->tun_metadata0", f"output:{_FIXED_PORT}"]
    actions = ["load:0->in_port"]  # It may leave by the port that it came from.
    if leaves != _PLAIN:
        actions += [f"set_field:{_FAR}->tun_dst", f"load:{n + 2}->tun_id[0..23]"]
    if leaves == _GENEVE:
        actions += [f"load:{n}->reg0", "move:reg0->tun_metadata1[0..31]"]
    return [*actions, f"output:{_PATCH if leaves == _PLAIN else leaves + 1}"]


def _wrapped(n: int, frame: bytes, bits: RandomBits) -> bytes:
    arrives, key, is_summed = _ways(n)[0], n + 1, bits(1)
    addresses = _FAR.packed + _NEAR.packed
    if arrives == _PLAIN:
        return frame
    if arrives == _GRE:
        # No checksum: the kernel datapath's GRE device would drop the packet.
        protocol, packet = _GRE_PROTOCOL, struct.pack("!HHI", _GRE_HAS_KEY, _ETHERNET, key) + frame
    else:
        port, tunnel = 4789, struct.pack("!II", 0x08000000, key << 8)
        if arrives == _GENEVE:
            # No rule reads the second option, which differs between microflows.
            options = struct.pack(
                "!HBBIHBBI", _OPTION_CLASS, 0, 1, n, _OPTION_CLASS, 1, 1, bits(32)
            )
            port, tunnel = 6081, struct.pack("!BxHI", 4, _ETHERNET, key << 8) + options
        size = 8 + len(tunnel) + len(frame)
        protocol, packet = (
            UDP,
            struct.pack("!HHH2x", 0xC000 | bits(14), port, size) + tunnel + frame,
        )
        if is_summed:
            packet = summed(packet, 6, int.from_bytes(addresses) + UDP + size)
    flags, ttl = _DONT_FRAGMENT * bits(1), 32 + bits(5)
    outer = struct.pack("!BxH2xHBB2x", 0x45, 20 + len(packet), flags, ttl, protocol) + addresses
    link = bytes.fromhex(f"{_NEAR_MAC}{_FAR_MAC}".replace(":", "")) + IPV4.to_bytes(2)
    return link + summed(outer, 10) + packet
