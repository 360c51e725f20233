"""Joins the lab to a controller outside it. This process runs on the user's own network.

Usage: python -m ovslab.lab.forwarder DESCRIPTOR HOST PORT

The lab sends its listening socket down DESCRIPTOR, so nothing listens outside the lab and nothing
but this one address can be reached from it. We end when the lab does.
"""

import contextlib
import os
import socket
import sys
import threading

from ovslab.lab import linux


def _copy(source: socket.socket, target: socket.socket) -> None:
    with contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def _join(switch: socket.socket, address: tuple[str, int]) -> None:
    # If the controller refuses, closing tells the switch, and the lab reports it.
    with switch, contextlib.suppress(OSError), socket.create_connection(address, 10) as controller:
        controller.settimeout(None)
        threading.Thread(target=_copy, args=(controller, switch), daemon=True).start()
        _copy(switch, controller)


def _accept(listener: socket.socket, address: tuple[str, int]) -> None:
    while True:
        threading.Thread(target=_join, args=(listener.accept()[0], address), daemon=True).start()


def main(lab: socket.socket, address: tuple[str, int]) -> None:
    linux.die_with_parent()
    for descriptor in socket.recv_fds(lab, 1, 1)[1]:
        listener = socket.socket(fileno=descriptor)
        threading.Thread(target=_accept, args=(listener, address), daemon=True).start()
        lab.recv(1)
    os._exit(0)


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])), (sys.argv[2], int(sys.argv[3])))
