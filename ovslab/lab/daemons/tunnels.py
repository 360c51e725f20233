"""Makes a link a tunnel from OVS to OVS, as between two hypervisors.

At each end the link's interface goes into a bridge of its own, the underlay, which has the end's
address. The switch gets a tunnel port in its place. Delay, loss and bandwidth act on the underlay.
"""

import ipaddress
from collections.abc import Iterable
from pathlib import Path

from ovslab.lab.daemons.ovs import Bridge, Ovs
from ovslab.lab.net.links import Net
from ovslab.lab.net.wiring import Port

_ADDRESSES = ipaddress.IPv4Address("198.18.0.0")  # Set aside for benchmarks.
_MTU = 1600  # A host's full frame, and the largest of the tunnels' headers.
_ARRIVALS = 1000  # A routing table.


def _number(end: Port) -> int:
    """The two ends of a link are the hosts of one /30."""
    return 4 * end.link_index + 1 + end.side


def _address(end: Port) -> ipaddress.IPv4Address:
    return _ADDRESSES + _number(end)


def _mac(end: Port) -> str:
    return f"02:00:{_address(end).packed.hex(':')}"


def _underlay(end: Port) -> str:
    return f"under_{end.link_index}_{end.side}"


class Tunnels:
    def __init__(self, net: Net, ovs: Ovs) -> None:
        self._net, self._ovs, self._peer = net, ovs, net.wiring.peer
        self._ends = [port for port in net.wiring.switch_ports if port.link.tunnel]

    def _ip(self, commands: Iterable[str]) -> None:
        self._net.processes.run(["ip", "-batch", "-"], "\n".join(commands) + "\n")

    def widen(self) -> None:
        """Before OVS takes the interfaces, since it sizes its buffers then."""
        if self._ends:
            self._ip(f"link set {end.interface} mtu {_MTU}" for end in self._ends)
        if relayed := [end for end in self._ends if end.link_index in self._net.relayed]:
            with self._net.inside_relay():
                self._ip(f"link set {end.relay_interface} mtu {_MTU}" for end in relayed)

    def underlays(self) -> list[Bridge]:
        return [
            Bridge(
                name=_underlay(end),
                dpid=f"ffff{_number(end):012x}",
                ports={end.interface: 1},
                controller_port=None,
                fail_mode="standalone",
                mac=_mac(end),
            )
            for end in self._ends
        ]

    def columns(self, switch: str) -> dict[str, list[str]]:
        """The settings of each tunnel port of a switch."""
        return {
            end.switch_port: [
                f"type={end.link.tunnel}",
                f"options:remote_ip={_address(self._peer(end))}",
                f"options:key={end.link_index + 1}",
            ]
            for end in self._ends
            if end.node == switch
        }

    def route(self) -> None:
        """Call it when the bridges exist."""
        if not self._ends:
            return
        for device in ("all", *map(_underlay, self._ends)):
            for setting, value in (("accept_local", "1"), ("rp_filter", "0")):
                Path("/proc/sys/net/ipv4/conf", device, setting).write_text(value)
        self._ip([f"route add local default dev lo table {_ARRIVALS}"])
        self._ip(command for end in self._ends for command in self._routing(end))
        self.introduce()

    def introduce(self) -> None:
        """Call it again when the switch has restarted."""
        for end in self._ends:
            far = self._peer(end)
            introduce_neighbour(self._ovs, _underlay(end), str(_address(far)), _mac(far))

    def _routing(self, end: Port) -> list[str]:
        """Both ends are in one namespace, so the kernel would take a short cut past the link.

        It must know an address as its own only for packets that come in through its underlay.
        """
        near, far, device = _address(end), _address(self._peer(end)), _underlay(end)
        return [
            f"link set {device} up",
            f"address add {near}/30 dev {device} noprefixroute",
            f"route add {far} dev {device} src {near}",
            f"neighbour add {far} lladdr {_mac(self._peer(end))} dev {device}",
            f"route del local {near} dev {device} table local",
            f"rule add iif {device} to {near} table {_ARRIVALS}",
        ]


def introduce_neighbour(ovs: Ovs, bridge: str, address: str, mac: str) -> None:
    """The userspace datapath drops packets until it has a route and a neighbour of its own."""
    if ovs.datapath != "netdev":
        return

    def is_routed() -> bool:
        return f"dev {bridge}" in (ovs.appctl("ovs/route/lookup", address) or "")

    if not ovs.processes.wait_for(is_routed):
        raise ovs.vswitchd.blame(f"found no route to a tunnel's far end, {address}, by {bridge}")
    ovs.appctl("tnl/arp/set", bridge, address, mac)
