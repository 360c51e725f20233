"""Lets each link of a netdev switch queue by itself.

OVS sends to all its ports through one packet socket, and a frame that waits in any qdisc is charged
to that socket. At the usual size 92 frames fill it, and then every port drops.
"""

import os
import socket
from pathlib import Path

from ovslab.errors import MeasureError
from ovslab.lab.daemons.ovs import Ovs
from ovslab.lab.net.wiring import Wiring
from ovslab.lab.sandbox import linux

_BYTES = 1 << 29  # Only a limit: the qdiscs decide what is held.
# For nobody: no bridge passes on this address, and the type is set aside for experiments.
_FRAME = "0180c200000e02000000000188b5".ljust(120, "0")
_FULL = "error sending Ethernet packet on "


def widen(ovs: Ovs, wiring: Wiring) -> None:
    """Only root may pass the system's cap. `check` tells whether that mattered."""
    pid = ovs.vswitchd.popen.pid
    if not _sending_sockets(pid):
        _send_a_frame(ovs, wiring)  # OVS opens it at its first send.
    process = linux.open_process(pid)
    try:
        for descriptor in _sending_sockets(pid):
            with socket.socket(fileno=linux.borrow_descriptor(process, descriptor)) as copy:
                linux.grow_buffers(copy, _BYTES)
    except OSError:  # Before Linux 5.6.
        pass
    finally:
        os.close(process)


def check(ovs: Ovs) -> None:
    lines = ovs.vswitchd.output().splitlines()
    if any(_FULL in line and "temporarily unavailable" in line for line in lines):
        raise MeasureError(
            "a link's queue filled the switch's send buffer, so other links lost frames too. "
            "Run it with sudo, on Linux 5.6 or later."
        )


def _sending_sockets(pid: int) -> list[int]:
    """Its packet sockets that receive nothing, by descriptor."""
    rows = map(str.split, Path(f"/proc/{pid}/net/packet").read_text().splitlines()[1:])
    unbound = {f"socket:[{row[-1]}]" for row in rows if row[3:5] == ["0000", "0"]}
    return [number for number, file in linux.open_files(pid).items() if file in unbound]


def _send_a_frame(ovs: Ovs, wiring: Wiring) -> None:
    ports = [port for port in wiring.switch_ports if not port.link.tunnel]
    to_hosts = [port for port in ports if wiring.peer(port).node in wiring.network.hosts]
    for port in (to_hosts or ports)[:1]:
        ovs.ofctl("packet-out", wiring.devices[port.node], "LOCAL", f"output:{port.number}", _FRAME)
