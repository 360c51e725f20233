"""Our side of a connection to a real switch, as its controller."""

import select
import socket
from collections import Counter
from collections.abc import Iterator

from ovslab.errors import MeasureError
from ovslab.openflow import flows, wire

_REQUEST_XID = 0xFFFFFFF0  # No flow has this number.


class Session:
    """Making one shakes hands. A switch that is silent for `patience` seconds counts as hung."""

    def __init__(self, sock: socket.socket, version: int, patience: float) -> None:
        self.sock = sock
        self.version = version
        self.patience = patience
        self.errors: Counter[tuple[int, int]] = Counter()  # By type and code.
        self.first_refused = 0  # The transaction id in the first error.
        self._framer = wire.Framer()
        self._unsent = bytearray()
        sock.setblocking(False)
        self._request(
            wire.message(version, wire.HELLO)
            + wire.message(version, wire.FEATURES_REQUEST, xid=_REQUEST_XID)
        )

    def send_and_confirm(self, messages: bytes) -> None:
        """Returns at the reply to a barrier behind them."""
        kind = wire.BARRIER_REQUEST[self.version]
        self._request(messages + wire.message(self.version, kind, xid=_REQUEST_XID))

    def gather(self, messages: bytes, count: int) -> list[bytes]:
        """Returns when the switch has sent that many messages, errors aside."""
        self._send(messages)
        gathered: list[bytes] = []
        while len(gathered) < count:
            gathered += self._arrivals()
        return gathered

    def count_flows(self, out_port: int = flows.ANY) -> int:
        reply = self._request(flows.count_request(self.version, out_port, _REQUEST_XID))
        try:
            return flows.read_count(reply)
        except wire.WireError as error:
            raise _garbled(error) from None

    def receive(self) -> Iterator[bytes]:
        """The messages that have arrived, less the echoes and errors, which we deal with."""
        try:
            data = self.sock.recv(1 << 18)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if not data:
            raise MeasureError("the switch closed our OpenFlow connection. Its log may say why.")
        try:
            for message in self._framer.feed(data):
                if message[1] == wire.ECHO_REQUEST:
                    self._unsent += bytes([self.version, wire.ECHO_REPLY]) + message[2:]
                    send_what_fits(self.sock, self._unsent)
                elif message[1] == wire.ERROR:
                    self._note_error(message)
                else:
                    yield message
        except wire.WireError as error:
            raise _garbled(error) from None

    def _note_error(self, message: bytes) -> None:
        kind, code = wire.read_error(message)
        if kind == wire.HELLO_FAILED:
            raise MeasureError(
                f"the switch does not speak OpenFlow {wire.VERSION_NAMES[self.version]}. "
                "Change workload.openflow or ovs.protocols."
            )
        if wire.xid_of(message) == _REQUEST_XID:
            raise MeasureError(f"the switch refuses our request (error type {kind}, code {code}).")
        if not self.errors:
            self.first_refused = wire.xid_of(message)
        self.errors[kind, code] += 1

    def _request(self, messages: bytes) -> bytes:
        self._send(messages)
        while True:
            for reply in [m for m in self._arrivals() if wire.xid_of(m) == _REQUEST_XID]:
                return reply

    def _send(self, messages: bytes) -> None:
        self._unsent += messages
        send_what_fits(self.sock, self._unsent)

    def _arrivals(self) -> Iterator[bytes]:
        """Reads while it writes: a switch stops reading when nobody takes its errors."""
        poller = select.poll()
        poller.register(self.sock, select.POLLIN | (select.POLLOUT if self._unsent else 0))
        if not poller.poll(self.patience * 1000):
            raise MeasureError(f"the switch hung: no OpenFlow answer in {self.patience:g} s.")
        if self._unsent:
            send_what_fits(self.sock, self._unsent)
        return self.receive()


def _garbled(error: wire.WireError) -> MeasureError:
    return MeasureError(f"the switch sent garbled OpenFlow: {error}.")


def send_what_fits(sock: socket.socket, unsent: bytearray) -> None:
    """Takes from `unsent` as much as the non-blocking socket accepts."""
    try:
        del unsent[: sock.send(unsent)]
    except BlockingIOError:
        pass
    except OSError:  # It has hung up, and what it said last is still to be read.
        unsent.clear()
