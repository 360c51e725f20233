"""Samples the daemons' stacks, running and asleep, and follows their resident memory."""

import os
import re
import signal
import threading
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from ovslab.errors import MeasureError
from ovslab.files import text_or_nothing
from ovslab.lab.lab import Lab, Observer
from ovslab.lab.sandbox.processes import SCRATCH, Process
from ovslab.observers.profile import stalls
from ovslab.observers.profile.perf import Events, Perf
from ovslab.observers.profile.stacks import Collector, daemon_named
from ovslab.observers.profile.symbols import frames_of
from ovslab.results.profile import Sampling

_MEMORY_SECONDS = 0.0173  # No multiple of a usual interval.
_MOST_MEMORY_POINTS = 200
_MOST_LOST = 0.02


@dataclass
class Profiler(Observer):
    """A fault of perf's leaves a note in the recording, and never breaks the trial."""

    outermost = True
    sampling: Sampling
    privileged: bool = field(default_factory=lambda: os.geteuid() == 0)  # In a lab, all are root.

    def prepare(self, lab: Lab) -> None:
        self._collector = Collector()
        self._first_cpu = min(os.sched_getaffinity(0))  # No real-time thread of a lab runs there.
        self._resident: dict[str, list[tuple[float, float]]] = defaultdict(list)
        self._last_mb: dict[int, float] = {}  # By process id.

    def start(self, lab: Lab) -> None:
        self._perfs: list[tuple[Process, Perf]] = []
        self._attach(*lab.processes.started)
        lab.processes.on_start = self._attach_at_birth
        self._began, self._stopped = time.monotonic(), threading.Event()
        self._follower = threading.Thread(target=self._follow_memory, args=[lab], daemon=True)
        self._follower.start()

    def stop(self, lab: Lab) -> None:
        lab.processes.on_start = lambda process: None
        for _, perf in self._perfs:
            perf.stop()
        self._stopped.set()
        self._follower.join()
        busy = self._busy(lab)
        for process, perf in self._perfs:
            try:
                self._collect(process, perf.events(), busy, pings=bool(lab.probes))
            except MeasureError as error:
                self._spoil(error)
        recording = lab.observed.recording = self._collector.finished()
        for daemon, points in self._resident.items():
            step = -(-len(points) // _MOST_MEMORY_POINTS)
            stretches = (points[start : start + step] for start in range(0, len(points), step))
            recording.resident_mb[daemon] = [max(s, key=lambda point: point[1]) for s in stretches]
            sizes = (
                self._last_mb.get(process.popen.pid, 0)
                for process in lab.processes.started
                if daemon_named(process.name) == daemon and process.popen.returncode is not None
            )
            recording.taken_along_mb[daemon] = round(max(sizes, default=0), 2)

    def _attach_at_birth(self, process: Process) -> None:
        """It is held meanwhile, or we would miss how it reads its database."""
        if daemon_named(process.name):
            process.popen.send_signal(signal.SIGSTOP)
            self._attach(process)
            process.popen.send_signal(signal.SIGCONT)

    def _attach(self, *processes: Process) -> None:
        if not (period := self.sampling.period_us):
            return
        how = period, self.sampling.nth_nap, self._first_cpu, self.privileged
        try:
            started = [
                (process, Perf(process.popen.pid, SCRATCH / f"perf-{process.popen.pid}.data", *how))
                for process in processes
                if daemon_named(process.name) and process.popen.returncode is None
            ]
            for process, perf in started:
                perf.enable()
                self._perfs.append((process, perf))
        except MeasureError as error:
            self._spoil(error)

    def _spoil(self, cause: object) -> None:
        self._collector.recording.whole = False
        self._collector.note(f"A profiled trial is left out: {cause}")

    def _follow_memory(self, lab: Lab) -> None:
        page_mb = os.sysconf("SC_PAGE_SIZE") / 2**20
        is_last = False
        while True:
            sizes: dict[str, float] = {}
            for process in list(lab.processes.started):
                if (daemon := daemon_named(process.name)) and process.popen.returncode is None:
                    pages = text_or_nothing(f"/proc/{process.popen.pid}/statm").split()[1:2]
                    if size := sum(map(int, pages)) * page_mb:
                        self._last_mb[process.popen.pid] = size
                    sizes[daemon] = max(sizes.get(daemon, 0), size)
            for daemon, size in sizes.items():
                self._resident[daemon].append((round(time.monotonic(), 4), round(size, 2)))
            if is_last:
                return
            is_last = self._stopped.wait(_MEMORY_SECONDS)

    def _busy(self, lab: Lab) -> list[stalls.Span]:
        """While a probe was on its way; in other workloads, the lab's own turns."""
        if not lab.probes:
            return stalls.between((self._began, time.monotonic()), lab.turns.absences)
        shift = time.time() - time.monotonic()
        return stalls.merged(
            (probe.sent_ns / 1e9 - shift, probe.received_ns / 1e9 - shift)
            for probe in lab.probes
            if probe.received_ns
        )

    def _collect(
        self, process: Process, events: Events, busy: list[stalls.Span], pings: bool
    ) -> None:
        daemon, collector = daemon_named(process.name) or "", self._collector
        if events.lost > _MOST_LOST * (len(events.samples) + 3 * len(events.naps)):
            self._spoil(f"perf lost samples of {daemon}. Quieten the machine.")
        threads = _thread_names(events, process.popen.pid)
        for thread, stack in events.samples:
            period_ms = self.sampling.period_us / 1e3
            collector.add("cpu", daemon, threads[thread], frames_of(stack), period_ms)
        if len(events.naps) > 2 * self.sampling.nth_nap * len(threads) and not any(
            nap.stack for nap in events.naps
        ):
            collector.note(
                "Sleeps, and time in the kernel, are hidden from this user. Run it with sudo."
            )
        if pings and daemon != "ovs-vswitchd":
            return
        for nap, seconds in stalls.stalls(events.naps, threads, busy):
            own = [frame for frame in frames_of(nap.stack) if frame.origin != "kernel"]
            amount = 1e3 * seconds * self.sampling.nth_nap
            collector.add("asleep", daemon, threads[nap.thread], own, amount)


def _thread_names(events: Events, pid: int) -> dict[int, str]:
    """Without their numbers, which differ by trial. A nameless one is called by its function."""
    roots: dict[int, Counter[str]] = defaultdict(Counter)
    for thread, stack in {(e.thread, e.stack) for e in events.naps} | set(events.samples):
        ours = (f.name for f in frames_of(stack) if f.origin == "program")
        roots[thread][next(ours, "")] += 1
    names = {}
    for thread, name in events.names.items():
        if daemon_named(name):
            name = next((root for root, _ in roots[thread].most_common() if root), "other")
        names[thread] = "main" if thread == pid else re.sub(r"-c\d+/id.*|[_:]?\d+$", "", name)
    return names
