"""Turns off Nagle's algorithm on POX's connections. ovslab loads it beside every component.

With it on, an answer waits for the switch's delayed ACK of the one before, and quick pings
across a healthy switch take up to 40 ms longer.
"""

import socket
from typing import Any

from pox.core import core


def send_at_once(event: Any) -> None:
    event.connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def launch() -> None:
    core.openflow.addListenerByName("ConnectionUp", send_at_once, priority=1 << 30)
