"""The relay's process: delay, jitter and loss in userspace, for kernels without netem.

One packet socket hears every interface of the relay's namespace. A frame is due at its kernel
timestamp plus the delay, so the time we take to read it does not add up.

Each line of stdin is JSON, and so is its answer. {interface: [peer, delay, jitter, loss]}, in
seconds and fractions, adds or changes links. `null` asks how punctual we were since the last time.
"""

import contextlib
import gc
import heapq
import itertools
import json
import os
import random
import select
import socket
import struct
import sys
import time

from ovslab.lab.sandbox import linux

_SPIN_NS = 250_000  # A sleeper wakes late, so wake this early and spin.
_MOST_HELD = 200_000
_LATENESS_STEP_NS = 5_000
_AUXDATA = struct.Struct("I12xHH")  # status, VLAN tag, its ethertype
_HAS_VLAN = 0x10


class DelayLine:
    def __init__(self) -> None:
        self.links: dict[str, tuple[str, float, float, float]] = {}
        self.held: list[tuple[int, int, str, bytes]] = []
        self.order = itertools.count()
        self.lateness: dict[int, int] = {}
        self.overflow = 0
        self.sock = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(linux.ETH_P_ALL))
        self.sock.setsockopt(socket.SOL_SOCKET, linux.SO_TIMESTAMPNS, 1)
        self.sock.setsockopt(linux.SOL_PACKET, linux.PACKET_AUXDATA, 1)
        self.sock.setblocking(False)
        linux.grow_buffers(self.sock, 32 << 20)

    def take(self) -> None:
        try:
            frame, notes, _, address = self.sock.recvmsg(65536, 128)
        except BlockingIOError:
            return
        if address[0] not in self.links:
            return
        peer, delay, jitter, loss = self.links[address[0]]
        if loss and random.random() < loss:
            return
        if len(self.held) >= _MOST_HELD:
            self.overflow += 1
            return
        arrived = time.time_ns()
        for level, _, note in notes:
            if level == socket.SOL_SOCKET:
                arrived = linux.nanoseconds(note)
            elif (fields := _AUXDATA.unpack_from(note))[0] & _HAS_VLAN:
                # The kernel has taken the tag out of the frame.
                frame = frame[:12] + struct.pack("!HH", fields[2] or 0x8100, fields[1]) + frame[12:]
        if jitter:
            delay += random.uniform(-jitter, jitter)
        heapq.heappush(self.held, (arrived + round(delay * 1e9), next(self.order), peer, frame))

    def release(self) -> None:
        while self.held and (late := time.time_ns() - self.held[0][0]) >= 0:
            _, _, peer, frame = heapq.heappop(self.held)
            with contextlib.suppress(OSError):  # A link that is down loses its frames.
                self.sock.sendto(frame, (peer, 0))
            step = late // _LATENESS_STEP_NS
            self.lateness[step] = self.lateness.get(step, 0) + 1

    def report(self) -> dict[str, float]:
        frames, seen = sum(self.lateness.values()), 0
        report = {"frames": frames, "dropped": self.overflow + linux.dropped_frames(self.sock)}
        figures: dict[str, float] = {}
        for step, count in sorted(self.lateness.items()):
            seen += count
            for name, share in (("median", 0.5), ("p95", 0.95), ("max", 1)):
                if seen >= share * frames:
                    figures.setdefault(f"late_{name}_ms", (step + 1) * _LATENESS_STEP_NS / 1e6)
        self.lateness, self.overflow = {}, 0
        return {**report, **figures}

    def serve(self) -> None:
        while True:
            sleep = None
            if self.held:
                sleep = max(0, self.held[0][0] - time.time_ns() - _SPIN_NS) / 1e9
            readable, _, _ = select.select([self.sock, sys.stdin], [], [], sleep)
            self.release()
            if self.sock in readable:
                self.take()
            if sys.stdin in readable:
                if not (line := sys.stdin.readline()):
                    return
                self.links |= (links := json.loads(line)) or {}
                print(json.dumps(self.report() if links is None else {}), flush=True)


def main() -> None:
    line = DelayLine()
    linux.sharpen_timers()
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
    gc.disable()
    line.serve()


if __name__ == "__main__":
    main()
