"""Sends frames of new flows into a switch, and takes their packet-ins as its controller."""

import contextlib
import math
import select
import socket
import struct
import time
from dataclasses import dataclass, field

from ovslab.errors import MeasureError
from ovslab.lab.lab import Lab
from ovslab.lab.sandbox import linux
from ovslab.openflow import packets, wire
from ovslab.openflow.session import Session
from ovslab.workloads import rates

_TARGET, _SOURCE_PREFIX = bytes.fromhex("02ffffffffff"), b"\x06"
_STAMP = struct.Struct("!Qd")  # Ends each frame: its number, and when it was sent.
_TICK_SECONDS = 0.0002
# When we fall behind we send no more than this at once, and forget the rest. A longer burst would
# overflow the switch's queue, and our lateness would count as its loss.
_LONGEST_BURST = 64
_MARKER_SECONDS = 0.005
_STRAGGLER_SECONDS = 0.05  # Several handler threads may pass each other.


@dataclass
class Step:
    """What came of one rate."""

    asked: float
    sent: int = 0
    received: int = 0
    sending_seconds: float = 0.0
    receiving_seconds: float = 0.0  # Longer, if the switch had a backlog at the end.
    busy_pct: float = 0.0
    latencies_ms: rates.Thinned = field(default_factory=rates.Thinned)

    @property
    def offered(self) -> float:
        return self.sent / self.sending_seconds

    @property
    def delivered(self) -> float:
        return self.received / max(self.sending_seconds, self.receiving_seconds)

    @property
    def loss_pct(self) -> float:
        return 100 * (1 - self.received / self.sent)


class Storm:
    def __init__(self, lab: Lab, host: str, version: int) -> None:
        near = lab.wiring.ports[host][0]
        far = lab.wiring.peer(near)
        self.session = _become_controller(lab, lab.bridge(far.node), version)
        # A rule on the source address keeps OVS from caching one wildcard flow for them all.
        rules = [
            f"priority=65535,in_port={far.number},dl_src=02:ff:ff:ff:ff:ff,actions=drop",
            f"priority=65534,in_port={far.number},actions=controller",
        ]
        lab.ovs.add_flows(lab.bridge(far.node), rules)
        with lab.inside(host):
            self._port = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._port.bind((near.interface, 0))
        self._port.setblocking(False)
        self._headers = packets.udp_headers() + bytes(packets.PAYLOAD_BYTES - _STAMP.size)
        self._turns = lab.turns
        self._next_number = self._first = self._first_marker = 0
        self._markers: set[int] = set()  # The numbers of frames that only test the queues.
        self._origin = self._emptied_at = 0.0
        linux.sharpen_timers()

    def offer(self, rate: float, seconds: float, timeout: float, windows: int = 1) -> Step:
        """Send at this rate, and wait for each frame that is not lost. A window is a turn."""
        step, effort = Step(rate), rates.Effort(self._turns.clock)
        self._first, self._markers = self._next_number, set()
        for window in range(1, windows + 1):
            self._origin = time.monotonic() - max(step.sending_seconds, step.receiving_seconds)
            self._send_for(step, seconds / windows)
            step.busy_pct = effort.percent()
            self._wait_for_the_rest(step, timeout, _STRAGGLER_SECONDS * (window == windows))
            if window < windows:
                self._turns.next()
        return step

    def _send_for(self, step: Step, seconds: float) -> None:
        start = now = time.monotonic()
        scheduled, rate = 0, step.asked
        while not scheduled or now < start + seconds:
            due = int((now - start) * rate) + 1
            step.sent += self._send(min(due - scheduled, _LONGEST_BURST))
            scheduled = due
            wake = min(max(start + due / rate, now + _TICK_SECONDS), start + seconds)
            self._receive(step, wake - time.monotonic())
            now = time.monotonic()
        step.sending_seconds += now - start

    def _wait_for_the_rest(self, step: Step, timeout: float, patience: float) -> None:
        """A later frame that comes back shows that the queues are empty, sooner than `timeout`."""
        start = marked = time.monotonic()
        self._emptied_at, self._first_marker = math.inf, self._next_number
        while step.received < step.sent:
            now, last = time.monotonic(), max(start, self._origin + step.receiving_seconds)
            end = min(last + timeout, max(last, self._emptied_at) + patience)
            if now >= end:
                break
            if now >= max(last, marked) + _MARKER_SECONDS and math.isinf(self._emptied_at):
                marked = now
                self._markers.add(self._next_number)
                self._send(1)
            self._receive(step, min(end - now, _MARKER_SECONDS))

    def _send(self, count: int) -> int:
        first, head = self._next_number, _TARGET + _SOURCE_PREFIX
        self._next_number += count
        for number in range(first, first + count):
            frame = (
                head + number.to_bytes(5) + self._headers + _STAMP.pack(number, time.monotonic())
            )
            with contextlib.suppress(OSError):  # A full queue loses the frame.
                self._port.send(frame)
        return count

    def _receive(self, step: Step, seconds: float) -> None:
        # Of the calls that wait, only this one counts in less than milliseconds.
        if not select.select([self.session.sock], [], [], max(0, seconds))[0]:
            return
        messages, now = list(self.session.receive()), time.monotonic()
        for message in messages:
            if message[1] == wire.PACKET_IN and message.endswith(self._headers, 0, -_STAMP.size):
                number, sent_at = _STAMP.unpack(message[-_STAMP.size :])
                if number in self._markers:
                    if number >= self._first_marker:
                        self._emptied_at = min(self._emptied_at, now)
                elif number >= self._first:
                    step.received += 1
                    step.receiving_seconds = now - self._origin
                    step.latencies_ms.add(round((now - sent_at) * 1e3, 4))


def _become_controller(lab: Lab, bridge: str, version: int) -> Session:
    patience = lab.processes.patience
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # With room for seconds of packet-ins, none is lost because we read late.
        linux.grow_buffers(listener, 32 << 20)
        listener.settimeout(patience)
        target = f"tcp:127.0.0.1:{listener.getsockname()[1]}"
        lab.ovs.vsctl("set-fail-mode", bridge, "secure", "--", "set-controller", bridge, target)
        try:
            return Session(listener.accept()[0], version, patience)
        except TimeoutError:
            raise MeasureError(f"{bridge} did not connect to us in {patience:g} s.") from None
