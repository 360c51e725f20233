"""The peer of `startup`: a line of switches as Mininet's users build one. Runs inside a sandbox.

Usage: /usr/bin/python3 stock_mininet.py SWITCHES kernel|netdev netem|relay
"""

import sys
from functools import partial

from mininet.link import TCLink
from mininet.net import Mininet
from mininet.node import OVSSwitch, RemoteController
from mininet.topo import LinearTopo

switches, datapath, delay = int(sys.argv[1]), sys.argv[2], sys.argv[3]
Mininet.inited = True  # The one change: leave the host's sysctls alone.
shape = {"bw": 10, "delay": "5ms"} if delay == "netem" else {"bw": 10}
net = Mininet(
    LinearTopo(switches, 3),
    switch=partial(OVSSwitch, datapath="kernel" if datapath == "kernel" else "user"),
    link=partial(TCLink, **shape),
    controller=partial(RemoteController, port=6653),
    waitConnected=True,
)
net.start()
while " 0% packet loss" not in net.hosts[0].cmd("ping -c1 -W2", net.hosts[-1].IP()):
    pass
net.stop()
