"""Delays what switches and their controller send each other. It runs inside the lab.

Usage: python -m ovslab.lab.daemons.control_delay SWITCHES_PORT CONTROLLERS_PORT SECONDS
"""

import contextlib
import functools
import queue
import socket
import sys
import threading
import time

from ovslab.lab.daemons import forwarder
from ovslab.lab.sandbox import linux

_MOST_HELD = 4096  # Reads. Past it, the sender waits, as it would for TCP's window.


def _copy_late(delay: float, source: socket.socket, target: socket.socket) -> None:
    held: queue.Queue[tuple[float, bytes]] = queue.Queue(_MOST_HELD)

    def take() -> None:
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                held.put((time.monotonic() + delay, data))
        held.put((time.monotonic() + delay, b""))

    def when_due() -> bytes:
        due, data = held.get()
        time.sleep(max(0, due - time.monotonic()))
        return data

    threading.Thread(target=take, daemon=True).start()
    forwarder.pass_on(when_due, target)


if __name__ == "__main__":
    linux.sharpen_timers()
    listener = socket.create_server(("127.0.0.1", int(sys.argv[1])), backlog=4096)
    copy = functools.partial(_copy_late, float(sys.argv[3]))
    forwarder.accept(listener, ("127.0.0.1", int(sys.argv[2])), copy)
