"""Connections to a server. They send prepared bytes and parse nothing, to outrun it."""

import contextlib
import re
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from ovslab.drivers.ovsdb import REPLY_MARK, request
from ovslab.errors import MeasureError

PATIENCE_SECONDS = 120  # For a server that says nothing.
_CHUNK_BYTES, _SMALL_BYTES = 1 << 18, 1 << 14
# Waking us for every small reply would cost the server as much as making it.
_NAP_SECONDS = 0.0003
_ERROR = re.compile(rb'"error":[^n]')


class Dropped(MeasureError):
    def __init__(self) -> None:
        super().__init__("ovsdb-server closed a client's connection. See its log.")


def connect_to(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


class Client:
    def __init__(
        self,
        connect: Callable[[], socket.socket],
        rouse: Callable[[], Iterator[float]] | None = None,
    ) -> None:
        """`rouse` tells how long to wait next, and acts between the waits of one silence."""
        self.rouse = rouse
        try:
            self.socket = connect()
        except OSError:
            raise Dropped from None
        self.socket.setblocking(False)
        self._received = bytearray()
        self._batches: deque[tuple[bytes, int]] = deque()  # Each with its number of requests.
        self._unsent, self._owed = memoryview(b""), 0

    def close(self) -> None:
        self.socket.close()

    def ask(self, *requests: bytes, one_by_one: bool = False) -> bytes:
        """Their replies, and any notifications that came before. None may be an error."""
        exchange({self: requests}, one_by_one)
        return checked(self.take())

    def take(self) -> bytes:
        """What has arrived since the last call, but for the reply that ends an exchange."""
        received, self._received = self._received, bytearray()
        start = received.rfind(b"{", 0, received.rfind(REPLY_MARK))
        del received[start : received.index(b"}", start) + 1]
        return bytes(received)

    def _begin(self, requests: Sequence[bytes], one_by_one: bool) -> None:
        """A reply may have its mark anywhere, so only a last, short one shows where they end."""
        together = [(b"".join(requests), len(requests))] if requests else []
        self._batches.extend([(one, 1) for one in requests] if one_by_one else together)
        self._batches.append((request("echo"), 1))
        self._send()

    def _send(self) -> None:
        if not self._owed and self._batches:
            data, self._owed = self._batches.popleft()
            self._unsent = memoryview(data)
        if self._unsent:
            with contextlib.suppress(BlockingIOError, ssl.SSLWantWriteError):
                self._unsent = self._unsent[self.socket.send(self._unsent[:_CHUNK_BYTES]) :]

    def _receive(self) -> int:
        try:
            chunk = self.socket.recv(_CHUNK_BYTES)
        except ssl.SSLWantReadError:  # The rest of a record is still under way.
            return 0
        if not chunk:
            raise Dropped
        counted = max(0, len(self._received) - len(REPLY_MARK) + 1)
        self._received += chunk
        self._owed -= self._received.count(REPLY_MARK, counted)
        return len(chunk)

    @property
    def _is_done(self) -> bool:
        received = self._received
        is_answered = not (self._owed or self._batches)
        return is_answered and received.find(b"}", received.rfind(REPLY_MARK)) >= 0


def exchange(requests: Mapping[Client, Sequence[bytes]], one_by_one: bool = False) -> None:
    """Each client sends its requests, all at once or each after the reply to the last.

    On return, each has its replies and the updates that the server owed it.
    """
    busy = {client.socket.fileno(): client for client in requests}
    poller = select.poll()

    def watch(descriptor: int) -> None:
        poller.register(descriptor, select.POLLIN | select.POLLOUT * bool(busy[descriptor]._unsent))

    try:
        for descriptor, client in busy.items():
            client._begin(requests[client], one_by_one)
            watch(descriptor)
        while busy:
            trickles = False
            for descriptor, event in _events(poller, next(iter(requests))):
                client = busy[descriptor]
                if event & ~select.POLLOUT:
                    trickles = client._receive() < _SMALL_BYTES and client._owed > 1
                client._send()
                watch(descriptor)
                if client._is_done:
                    poller.unregister(descriptor)
                    del busy[descriptor]
            if trickles:
                time.sleep(_NAP_SECONDS)
    except (ConnectionError, ssl.SSLError):
        raise Dropped from None


def _events(poller: "select.poll", client: Client) -> list[tuple[int, int]]:
    end = time.monotonic() + PATIENCE_SECONDS
    for seconds in client.rouse() if client.rouse else [PATIENCE_SECONDS]:
        if events := poller.poll(1000 * seconds):
            return events
        if time.monotonic() > end:
            break
    raise MeasureError(f"ovsdb-server hung: no answer in {PATIENCE_SECONDS} s.")


def ask_all(clients: Sequence[Client], *requests: bytes) -> list[bytes]:
    """As `Client.ask`. With no request, it fetches the updates that they are owed."""
    exchange(dict.fromkeys(clients, requests))
    return [checked(client.take()) for client in clients]


def checked(replies: bytes) -> bytes:
    if error := _ERROR.search(replies):
        start = replies.rfind(b"{", 0, error.start())
        excerpt = replies[start : error.end() + 300].decode(errors="replace")
        raise MeasureError(f"ovsdb-server refused a request: {excerpt}")
    return replies
