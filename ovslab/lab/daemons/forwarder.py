"""Joins the lab to a controller outside it. This process runs on the user's own network.

Usage: python -m ovslab.lab.daemons.forwarder DESCRIPTOR HOST PORT

The lab sends its listening socket down DESCRIPTOR, so nothing listens outside the lab and nothing
but this one address can be reached from it. We end when the lab does.
"""

import contextlib
import os
import socket
import sys
import threading
from collections.abc import Callable

from ovslab.lab.sandbox import linux

Copy = Callable[[socket.socket, socket.socket], None]  # From the first to the second, to the end.


def pass_on(receive: Callable[[], bytes], target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := receive():
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _at_once(source: socket.socket, target: socket.socket) -> None:
    pass_on(lambda: source.recv(1 << 16), target)


def _join(switch: socket.socket, address: tuple[str, int], copy: Copy) -> None:
    # If the controller refuses, closing tells the switch, and the lab reports it.
    with switch, contextlib.suppress(OSError), socket.create_connection(address, 10) as controller:
        controller.settimeout(None)
        threading.Thread(target=copy, args=(controller, switch), daemon=True).start()
        copy(switch, controller)


def accept(listener: socket.socket, address: tuple[str, int], copy: Copy = _at_once) -> None:
    while True:
        switch, _ = listener.accept()
        threading.Thread(target=_join, args=(switch, address, copy), daemon=True).start()


def main(lab: socket.socket, address: tuple[str, int]) -> None:
    linux.die_with_parent()
    for descriptor in socket.recv_fds(lab, 1, 1)[1]:
        listener = socket.socket(fileno=descriptor)
        threading.Thread(target=accept, args=(listener, address), daemon=True).start()
        lab.recv(1)
    os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), (sys.argv[2], int(sys.argv[3])))
