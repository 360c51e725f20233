"""The names and interfaces that a network gets in the kernel.

Users' names go no further than here. One that the kernel, OVS and a shell all take as it is stays,
so that `s1-eth2` means what Mininet's users expect; any other becomes `h_7` or `s_3`.
"""

import re
from collections import defaultdict
from dataclasses import dataclass

from ovslab.schema.network import Network, Way
from ovslab.schema.topology import Link, Shape

_PLAIN = re.compile(r"[A-Za-z][A-Za-z0-9]{0,5}")
# Interfaces that the kernel may put in every namespace, and names that OVS keeps for itself.
_RESERVED = {"lo", "all", "sit0", "gre0", "tunl0", "ip", "local", "none", "normal", "flood", "any"}


@dataclass(frozen=True)
class Port:
    """One end of a link."""

    node: str
    number: int
    interface: str
    link: Link
    link_index: int
    side: int

    @property
    def switch_port(self) -> str:
        """Its name in the switch. A tunnel's interface lies under that."""
        return self.interface.replace("-eth", "-tun") if self.link.tunnel else self.interface

    @property
    def way(self) -> Way:
        """The direction in which it sends."""
        return self.link_index, self.side

    @property
    def shape(self) -> Shape:
        """Of what it sends, as the topology says."""
        return self.link.shapes[self.side]

    @property
    def relay_interface(self) -> str:
        return f"relay-{self.link_index}-{self.side}"


class Wiring:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.devices = {
            name: name
            if _PLAIN.fullmatch(name) and name.lower() not in _RESERVED
            else f"{kind}_{n}"
            for kind, nodes in (("h", network.hosts), ("s", network.switches))
            for n, name in enumerate(nodes, 1)
        }
        self.ports: dict[str, list[Port]] = defaultdict(list)
        self.cables: dict[int, tuple[Port, Port]] = {}  # Blocked links are not made at all.
        for index, link in enumerate(network.links):
            if index not in network.blocked:
                self.cables[index] = (self._plug(link, index, 0), self._plug(link, index, 1))

    def _plug(self, link: Link, index: int, side: int) -> Port:
        node = link.ends[side]
        number = len(self.ports[node]) if node in self.network.hosts else link.ports[side] or 0
        port = Port(node, number, f"{self.devices[node]}-eth{number}", link, index, side)
        self.ports[node].append(port)
        return port

    def peer(self, port: Port) -> Port:
        return self.cables[port.link_index][1 - port.side]

    @property
    def switch_ports(self) -> list[Port]:
        return [port for switch in self.network.switches for port in self.ports[switch]]
