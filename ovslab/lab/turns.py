"""Lets the two labs of a pair take turns, so that both meet the same machine.

They talk over one socket, with no word from the process outside, which may be starved of CPU.
"""

import contextlib
import math
import random
import select
import signal
import socket
import struct
import time
from collections.abc import Callable
from dataclasses import dataclass

from ovslab.lab.host.machine import CpuTimes
from ovslab.lab.sandbox.processes import Processes

_TIME = struct.Struct("d")
_LOOK_SECONDS = 0.05
_RESTLESS_SHARE = 0.6  # Of a CPU, used outside its turn.
_STRETCH_SECONDS = 0.00038  # Out of step with ticks of 1, 3.3, 4 and 10 ms.


@dataclass(frozen=True)
class Slot:
    """One lab's place among those that run together."""

    index: int = 0  # Among the `count` labs that share a CPU, each in its part of the interval.
    count: int = 1
    cpu: int | None = None  # The one that the lab keeps to. Its times are of that alone.


@dataclass(frozen=True)
class Peer:
    """How a lab reaches the other of its pair."""

    descriptor: int
    index: int  # Our own: 0 or 1.
    seed: int  # The same for both, so that they draw the same order.
    in_slots: bool  # Whether each sends its probes between the other's.
    longest_seconds: float = math.inf  # Of our own turns together. Past it, we have hung.


class Turns:
    """Without a peer, or once the other lab has ended, every turn is ours at once."""

    def __init__(self, programs: Processes, peer: Peer | None = None) -> None:
        self.peer, self._programs = peer, programs
        self.slot = Slot()
        self.runs_on = False  # Whether the lab's programs must be stopped outside its turns.
        self._socket = socket.socket(fileno=peer.descriptor) if peer else None
        if self._socket:
            self._socket.set_inheritable(False)
        self._random = random.Random(peer.seed if peer else 0)
        self._owed = 0  # Turns of the other lab that we have yet to wait for.
        self._in_turn = self._keeping = False
        self._began: float | None = None
        self.away = CpuTimes()  # What has passed in the other lab's turns.
        self.absences: list[tuple[float, float]] = []  # When those were, by time.monotonic.

    def clock(self) -> float:
        """Seconds, which stand still during the other lab's turns."""
        return time.monotonic() - self.away.wall

    def has_hung(self) -> bool:
        """Only the lab knows whether it holds the other up, or waits for it."""
        began = self._began
        return bool(
            self.peer
            and began is not None
            and self._in_turn
            and self.clock() - began > self.peer.longest_seconds
        )

    def next(self) -> None:
        """End our turn, and wait for our next. Each round has one of each lab, in random order."""
        if self._keeping or not self.peer:
            return
        self._end_turn()
        is_first = self._random.randrange(2) == self.peer.index
        self._wait(self._owed + (not is_first))
        self._began = self._began or self.clock()
        self._in_turn, self._owed = True, int(is_first)

    def keep(self) -> None:
        """Take no more turns, for rounds that must keep their own time.

        In slots, both labs now run freely. Otherwise this turn lasts until we finish.
        """
        if self.peer and self.peer.in_slots:
            self._end_turn()
            self._wait(self._owed)
        self._keeping = True

    def slots(self, step: float) -> Callable[[float], float]:
        """Gives the monotonic time for a probe that is due so many seconds from now.

        Labs that share a CPU each get a slot of every `step`. The step is stretched a little:
        a lab whose probes always met the kernel's tick would seem 4 % slower than the others.
        """
        now = time.monotonic()
        if self.slot.count == 1:
            return now.__add__
        self._send(now)
        stretched = step + _STRETCH_SECONDS
        first = round(max(now, self._receive() or now) / stretched)
        return lambda due: stretched * (first + due / step + self.slot.index / self.slot.count)

    def leave(self) -> None:
        """Give the other lab all further turns."""
        if self._socket:
            self._programs.signal(signal.SIGSTOP)
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def _end_turn(self) -> None:
        if self._in_turn:
            if self.runs_on and self._socket:
                self._programs.signal(signal.SIGSTOP)
            self._in_turn = False
            self._send(0)

    def _wait(self, turns: int) -> None:
        """Stopping a program wakes it, which can hide a fault. So we stop only a restless lab."""
        start, since = CpuTimes.of_machine(self.slot.cpu), time.monotonic()
        used = self._programs.cpu_seconds()
        for _ in range(turns):
            while self._socket and not self.runs_on:
                if select.select([self._socket], [], [], _LOOK_SECONDS)[0]:
                    break
                before, used, now = used, self._programs.cpu_seconds(), time.monotonic()
                if used - before > _RESTLESS_SHARE * (now - since):
                    self.runs_on = True
                    self._programs.signal(signal.SIGSTOP)
                since = now
            self._receive()
        if self.runs_on:
            self._programs.signal(signal.SIGCONT)
        self.away -= start - CpuTimes.of_machine(self.slot.cpu)
        self.absences.append((start.wall, time.monotonic()))

    def _send(self, value: float) -> None:
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.send(_TIME.pack(value))

    def _receive(self) -> float | None:
        with contextlib.suppress(OSError):
            if self._socket and (message := self._socket.recv(_TIME.size)):
                return float(_TIME.unpack(message)[0])
        return None
