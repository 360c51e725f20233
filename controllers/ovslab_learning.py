"""A learning switch for POX that installs permanent flows, or none at all.

    ./pox.py ovslab_nodelay ovslab_learning --install_flows=False

Without flows every packet visits the controller, which is what exposes OVS's slow path.
With them none does after warm-up: unlike those of forwarding.l2_learning, they never expire.
"""

from typing import Any

import pox.openflow.libopenflow_01 as of
from pox.core import core
from pox.lib.addresses import EthAddr
from pox.lib.util import str_to_bool


class LearningSwitch:
    def __init__(self, connection: Any, install_flows: bool) -> None:
        self.connection = connection
        self.install_flows = install_flows
        self.ports: dict[bytes, int] = {}
        connection.addListenerByName("PacketIn", self.forward)

    def forward(self, event: Any) -> None:
        if len(event.data) < 14:
            return
        target, source = event.data[:6], event.data[6:12]
        self.ports[source] = event.port
        multicast = bytearray(target)[0] & 1
        port = of.OFPP_FLOOD if multicast else self.ports.get(target, of.OFPP_FLOOD)
        if port == event.port:
            return
        actions = [of.ofp_action_output(port=port)]
        answer = of.ofp_packet_out(data=event.ofp, actions=actions).pack()
        if self.install_flows and port != of.OFPP_FLOOD:
            match = of.ofp_match(in_port=event.port, dl_src=EthAddr(source), dl_dst=EthAddr(target))
            answer = of.ofp_flow_mod(match=match, actions=actions).pack() + answer
        self.connection.send(answer)


def launch(install_flows: Any = True) -> None:
    install = str_to_bool(install_flows)
    core.openflow.addListenerByName(
        "ConnectionUp", lambda event: LearningSwitch(event.connection, install)
    )
