"""Captures a trial's probes, splits their time into stages, and may keep the frames."""

import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass

from ovslab.lab.lab import Lab, Observer
from ovslab.lab.net.capture import Capture, Frame
from ovslab.observers.capture import stages

_TOLERATED_REMAINDER = 0.1
_HOST_TURNAROUND_MS = 0.1


@dataclass
class Recorder(Observer):
    """Listens at every switch port, and at the targets, whose turnaround is no link's fault."""

    needs_frames = True
    keep: bool = False  # Whether the frames go into the trial's logs.

    def start(self, lab: Lab) -> None:
        self._captures = []
        if lab.probes is None:  # A workload that sends no pings.
            return
        lab.channel.kept = []
        self._captures.append(Capture(socket.IPPROTO_ICMP, lab.frames.append))
        for target in {target for _, target in lab.pairs}:
            with lab.inside(target):
                self._captures.append(Capture(socket.IPPROTO_ICMP, lab.frames.append))

    def stop(self, lab: Lab) -> None:
        for capture in self._captures:
            capture.drain()
        lab.message_counts()  # Takes in the last of the OpenFlow channel.
        trial, answered = lab.observed, [probe for probe in lab.probes or () if probe.received_ns]
        if self.keep:
            trial.logs["capture.pcapng"] = pcapng(list(lab.frames))
        if not answered:
            return
        visits = stages.collect(lab.wiring, list(lab.frames), list(lab.channel.kept or []))
        netem = lab.events.delay_ns if lab.config.delay == "netem" else None
        breakdown, trial.hops = stages.break_down(answered, visits, lab.wiring, netem)
        trial.breakdown_ms = breakdown
        tolerated = max(_HOST_TURNAROUND_MS, _TOLERATED_REMAINDER * sum(breakdown.values()))
        if any(capture.dropped for capture in self._captures):
            trial.warnings.append(
                "The capture dropped frames, so the breakdown has gaps. Ping more slowly."
            )
        elif breakdown["unexplained"] > tolerated:
            trial.warnings.append(
                "Over a tenth of the RTT is unexplained: probes were rewritten, or released by "
                "messages that do not name them. Look at them with --pcap."
            )


_SECTION, _INTERFACE, _PACKET = 0x0A0D0D0A, 1, 6
_ETHERNET, _NAME, _FLAGS, _RESOLUTION = 1, 2, 2, 9


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _block(kind: int, body: bytes, options: dict[int, bytes]) -> bytes:
    for code, value in options.items():
        body += struct.pack("<HH", code, len(value)) + _padded(value)
    length = struct.pack("<I", len(body) + 16)
    return struct.pack("<I", kind) + length + body + bytes(4) + length


def pcapng(frames: Iterable[Frame]) -> bytes:
    blocks = [_block(_SECTION, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1), {})]
    interfaces: dict[str, int] = {}
    for time_ns, interface, outgoing, data in sorted(frames):
        if interface not in interfaces:
            interfaces[interface] = len(interfaces)
            options = {_NAME: interface.encode(), _RESOLUTION: b"\x09"}
            blocks.append(_block(_INTERFACE, struct.pack("<HHI", _ETHERNET, 0, 0), options))
        fields = (interfaces[interface], *divmod(time_ns, 2**32), len(data), len(data))
        direction = {_FLAGS: struct.pack("<I", 2 if outgoing else 1)}
        blocks.append(_block(_PACKET, struct.pack("<5I", *fields) + _padded(data), direction))
    return b"".join(blocks)
