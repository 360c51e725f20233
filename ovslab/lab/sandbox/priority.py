"""Puts a lab ahead of the machine's other work, without ever letting it freeze the machine."""

import contextlib
import os
import resource
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ovslab.lab.sandbox import linux

# Other programs still get a thirtieth of a CPU that the lab fills.
_NICE = -15
_STARVING_SHARE = 0.8
_MOST_STARVING_SECONDS = {True: 0.4, False: 5.0}  # On one CPU, where nothing should be busy; else.
_KILLING_MARGIN_SECONDS = 3


@dataclass(frozen=True)
class Placement:
    priority: Literal["realtime", "high", "normal"] = "normal"
    cpus: tuple[int, ...] = ()  # For all that the user has not pinned. Empty leaves them alone.
    idle: bool = False  # Whether it should leave that CPU idle nearly all the time.

    @property
    def environment(self) -> dict[str, str]:
        return {"priority": self.priority, "lab_cpus": ",".join(map(str, self.cpus)) or "any"}


def favour(pid: int) -> bool:
    """Give high priority to the leader of a session, and so to all that it starts."""
    try:
        os.setpriority(os.PRIO_PROCESS, pid, _NICE)
    except OSError:
        return False
    with contextlib.suppress(OSError):  # Where sessions share the CPUs evenly, only this counts.
        Path(f"/proc/{pid}/autogroup").write_text(str(_NICE))
    return True


def keep_to_cpu(cpu: int) -> None:
    """Inside the lab: move all of it there."""
    for thread in _threads(_processes()):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, [cpu])


def may_be_realtime() -> bool:
    try:
        os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(1))
    except OSError:
        return False
    os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
    return True


class Priority:
    """Inside the lab, where /proc lists only its threads. Moving a thread does not wake it.

    Three things keep a spinning thread from freezing the machine: the first CPU never runs a
    real-time one, `keep_safe` takes the priority away, and failing that the kernel kills it.
    """

    def __init__(self, placement: Placement) -> None:
        self.placement = placement
        self.watch: threading.Thread | None = None  # It calls `keep_safe`. Without it, no priority.
        self.starved_at = 0.0  # The share of a CPU for which it lost its priority, if it did.
        self.unmoved: Callable[[], int] = lambda: 0  # A process that keeps its CPUs throughout.
        self._most_share = _STARVING_SHARE
        self._everywhere = os.sched_getaffinity(0)
        self._patience = _MOST_STARVING_SECONDS[placement.idle]
        self._calm_at: float | None = None  # When the lab last left time to others.
        self._last = (0.0, 0.0)

    def apply(self, sharers: int) -> None:
        """To the lab's programs and the calling thread. `sharers` counts the labs on its CPU."""
        watch = self.watch and self.watch.native_id
        if self.placement.priority != "realtime" or not watch or self.starved_at:
            return
        self._most_share = _STARVING_SHARE / sharers
        self._last = time.monotonic(), _used()
        self._calm_at = self._last[0]
        os.sched_setscheduler(watch, os.SCHED_RR, os.sched_param(2))
        microseconds = int(1e6 * (self._patience + _KILLING_MARGIN_SECONDS))
        programs = [pid for pid in _processes() if pid != os.getpid()]
        for thread in (*_threads(programs), threading.get_native_id()):
            with contextlib.suppress(OSError):  # It has ended.
                # A daemon that the user has pinned keeps its CPUs, and the relay its own priority.
                if os.sched_getaffinity(thread) == self._everywhere:
                    os.sched_setaffinity(thread, self.placement.cpus)
                is_safe = min(self._everywhere) not in os.sched_getaffinity(thread)
                if is_safe and os.sched_getscheduler(thread) == os.SCHED_OTHER:
                    resource.prlimit(thread, resource.RLIMIT_RTTIME, (microseconds, microseconds))
                    os.sched_setscheduler(thread, os.SCHED_RR, os.sched_param(1))

    def admit(self, pid: int) -> None:
        """A program started meanwhile inherits our priority, but may not on the first CPU."""
        for thread in _threads([pid]):
            with contextlib.suppress(OSError):
                if min(self._everywhere) in os.sched_getaffinity(thread):
                    self._lower(thread)

    def keep_safe(self) -> None:
        """Call it often. Real-time threads that spin would starve even the kernel's own."""
        if (calm_at := self._calm_at) is None:
            return
        (then, before), self._last = self._last, (time.monotonic(), _used())
        now, used = self._last
        if used - before < self._most_share * (now - then):
            self._calm_at = self._calm_at and now
        elif now - calm_at > self._patience:
            self.starved_at = (used - before) / (now - then)
            self.release()

    def release(self) -> None:
        if self._calm_at is not None:
            self._calm_at = None
            self._lower(0)  # First, so that this work delays no other lab's probe.
            unmoved = _threads([self.unmoved()])
            for thread in _threads(_processes()):
                self._lower(thread, move=thread not in unmoved)

    def _lower(self, thread: int, move: bool = True) -> None:
        with contextlib.suppress(OSError):
            if move and os.sched_getaffinity(thread) == set(self.placement.cpus):
                os.sched_setaffinity(thread, self._everywhere)
            if os.sched_getscheduler(thread) == os.SCHED_RR:
                os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))


def _processes() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]  # noqa: PTH208


def _threads(pids: list[int]) -> list[int]:
    return [int(task.name) for pid in pids for task in Path(f"/proc/{pid}/task").glob("*")]


def _used() -> float:
    return sum(map(linux.cpu_seconds, _processes()))
