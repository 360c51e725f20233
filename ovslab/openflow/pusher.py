"""A controller that pushes flows at a steady rate, whether or not its switches keep up.

Usage: python -m ovslab.openflow.pusher ADDRESS PORT VERSION FLOWS_PER_SECOND_AND_SWITCH WINDOW

A line "START STEP" on stdin, in monotonic seconds, starts the job. From then on, each STEP we print
the seconds since START, the flows queued, and the flows held back by the window.

It has the two habits that make real controllers collapse: an echo reply waits in the same queue as
the flows, and a switch that reconnects gets all its flows again. The queue is only a range of flow
numbers, encoded as the socket takes them, so its length costs no memory.
"""

import contextlib
import select
import socket
import sys
import time
from collections import deque

from ovslab.openflow import flows, wire

_BATCH = 256
_TICK_SECONDS = 0.002
_MOST_WAITING_REPLIES = 1000


class Connection:
    """One switch's session, as bytes in and bytes out. A window of 0 is no flow control."""

    def __init__(self, version: int, window: int) -> None:
        self.version = version
        self.window = window
        self.dpid: int | None = None
        self.admitted = 0  # Flows that have joined the queue,
        self.written = 0  # that have left it,
        self.confirmed = 0  # and that a barrier reply has covered.
        self._replies: deque[tuple[int, bytes]] = deque(maxlen=_MOST_WAITING_REPLIES)
        self._framer = wire.Framer()
        self._enqueue(wire.message(version, wire.HELLO))
        self._enqueue(wire.message(version, wire.FEATURES_REQUEST))

    def offer(self, total: int) -> None:
        """The application has made this many flows for the switch so far."""
        if self.dpid is not None:
            self.admitted = min(total, self.confirmed + self.window) if self.window else total

    def hear(self, data: bytes) -> None:
        for message in self._framer.feed(data):
            if message[1] == wire.FEATURES_REPLY:
                self.dpid = wire.datapath_id(message)
            elif message[1] == wire.ECHO_REQUEST:
                self._enqueue(bytes([self.version, wire.ECHO_REPLY]) + message[2:])
            elif message[1] == wire.BARRIER_REPLY[self.version]:
                self.confirmed = wire.xid_of(message)

    def next_bytes(self) -> bytes:
        """The head of the queue; empty if there is none."""
        if self._replies and self._replies[0][0] <= self.written:
            return self._replies.popleft()[1]
        batch = min(_BATCH, -(-self.window // 2)) if self.window else _BATCH
        stop = min(self._replies[0][0] if self._replies else self.admitted, self.written + batch)
        if stop <= self.written:
            return b""
        mods = flows.encode_raw(flows.Form(self.version), flows.numbered_flows(self.written, stop))
        if self.window:
            mods.append(wire.message(self.version, wire.BARRIER_REQUEST[self.version], xid=stop))
        self.written = stop
        return b"".join(mods)

    def _enqueue(self, message: bytes) -> None:
        self._replies.append((self.admitted, message))


class Pusher:
    def __init__(self, listener: socket.socket, version: int, window: int) -> None:
        self.listener = listener
        self.version = version
        self.window = window
        self.connections: dict[int, tuple[socket.socket, Connection, bytearray]] = {}
        self.poller = select.epoll()
        self.poller.register(listener, select.EPOLLIN)

    def step(self, offered: int) -> None:
        for descriptor, events in self.poller.poll(_TICK_SECONDS):
            if descriptor == self.listener.fileno():
                self._accept()
            elif events != select.EPOLLOUT:
                self._read(descriptor)
        for sock, connection, unsent in self.connections.values():
            connection.offer(offered)
            unsent += b"" if unsent else connection.next_bytes()
            if unsent:
                with contextlib.suppress(OSError):  # Full, or closed, which a read finds out.
                    del unsent[: sock.send(unsent)]
                unsent += b"" if unsent else connection.next_bytes()
                self.poller.modify(sock, select.EPOLLIN | (select.EPOLLOUT if unsent else 0))

    def backlog(self, offered: int) -> tuple[int, int]:
        """Flows in the queues, and flows that the windows keep out of them."""
        latest = {c.dpid: c for _, c, _ in self.connections.values() if c.dpid is not None}
        queued = sum(c.admitted - c.written for c in latest.values())
        return queued, sum(offered - c.admitted for c in latest.values())

    def _accept(self) -> None:
        sock, _ = self.listener.accept()
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Else the kernel would hide megabytes of the backlog.
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 16384)
        self.connections[sock.fileno()] = sock, Connection(self.version, self.window), bytearray()
        self.poller.register(sock, select.EPOLLIN)

    def _read(self, descriptor: int) -> None:
        sock, connection, _ = self.connections[descriptor]
        try:
            if not (data := sock.recv(1 << 16)):
                raise ConnectionError
            connection.hear(data)
        except (OSError, wire.WireError):
            del self.connections[descriptor]
            sock.close()


def main(address: str, port: int, version: int, rate: float, window: int) -> None:
    pusher = Pusher(socket.create_server((address, port), backlog=4096), version, window)
    print("listening", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        pusher.step(0)
    start, step = map(float, sys.stdin.readline().split())
    report_at = 0.0
    while True:
        elapsed = max(0, time.monotonic() - start)
        pusher.step(offered := int(rate * elapsed))
        if elapsed >= report_at:
            report_at = (elapsed // step + 1) * step
            print(f"{elapsed:.4f}", *pusher.backlog(offered), flush=True)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]), int(sys.argv[5]))
