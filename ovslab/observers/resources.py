"""Measures the daemons' CPU time, peak memory and wake-ups. Reading /proc wakes nobody."""

import contextlib
import os
import re
import threading
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from ovslab.files import text_or_nothing
from ovslab.lab.lab import Lab, Observer
from ovslab.lab.sandbox import linux
from ovslab.lab.sandbox.processes import Process

_POLL_SECONDS = 0.263  # No multiple of a usual interval, so that it keeps step with no probe.
# By their names, which were others before OVS 2.2.
_THREAD_KINDS = {"handler": "handler|upcall", "revalidator": "revalidator|flow_dumper"}


class Thread(NamedTuple):
    kind: str
    cpu_ms: float
    wakeups: int


def _field(status: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+)", status, re.MULTILINE)
    return int(found[1]) if found else 0


def _cpu_ms(pid: int) -> float:
    return 1e3 * linux.cpu_seconds(pid)


def _family_cpu_ms(leaders: list[int]) -> float:
    """With all that they started, ended or not: a controller may be a script's child."""
    total = 0.0
    for pid in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        fields = text_or_nothing(f"/proc/{pid}/stat").rpartition(")")[2].split()
        if fields and int(fields[2]) in leaders:
            ended = sum(map(int, fields[13:15])) * 1e3 / os.sysconf("SC_CLK_TCK")
            total += _cpu_ms(int(pid)) + ended
    return total


class Usage:
    """What one process uses from now on."""

    def __init__(self, pid: int, fresh_peak: bool = True) -> None:
        self.pid = pid
        if fresh_peak:
            with contextlib.suppress(OSError):
                Path(f"/proc/{pid}/clear_refs").write_text("5")
        self._first = self._threads()
        self._last, self._cpu_ms = dict(self._first), _cpu_ms(pid)

    @classmethod
    def since_birth(cls, pid: int) -> "Usage":
        usage = cls(pid, fresh_peak=False)
        usage._first, usage._cpu_ms = {}, 0
        return usage

    def _threads(self) -> dict[str, Thread]:
        threads = {}
        for task in Path(f"/proc/{self.pid}/task").glob("*"):
            status, times = text_or_nothing(task / "status"), text_or_nothing(task / "schedstat")
            if status:
                name = status.partition("\n")[0]
                kinds = (kind for kind, names in _THREAD_KINDS.items() if re.search(names, name))
                kind = "main" if task.name == str(self.pid) else next(kinds, "other")
                cpu_ms = int(times.split()[0]) / 1e6 if times else 0
                threads[task.name] = Thread(kind, cpu_ms, _field(status, "voluntary_ctxt_switches"))
        return threads

    def poll(self) -> None:
        """A thread that ends takes its own counts along, so they are noted now and then."""
        self._last |= self._threads()

    def figures(self) -> dict[str, float]:
        total, alive = max(0, _cpu_ms(self.pid) - self._cpu_ms), self._threads()
        cpu_ms: dict[str, float] = dict.fromkeys(["main", *_THREAD_KINDS, "other"], 0)
        wakeups, ended = 0, Counter[str]()
        for number, thread in (self._last | alive).items():
            first = self._first.get(number, Thread(thread.kind, 0, 0))
            cpu_ms[thread.kind] += thread.cpu_ms - first.cpu_ms
            wakeups += thread.wakeups - first.wakeups
            ended[thread.kind] += number not in alive
        unseen = max(0, total - sum(cpu_ms.values()))  # Used by those after their last poll.
        for kind, count in (+ended).items():
            cpu_ms[kind] += unseen * count / ended.total()
        status = text_or_nothing(f"/proc/{self.pid}/status")
        memory = {
            "peak_mb": _field(status, "VmHWM") / 1024,
            "rss_mb": _field(status, "VmRSS") / 1024,
        }
        return {"cpu_ms": total, "wakeups": wakeups, **memory, **cpu_ms}


class _Daemon:
    """What a daemon uses, and those that events start in its place."""

    def __init__(self, process: Process) -> None:
        self.usage: Usage | None = Usage(process.popen.pid)
        self._ended: list[tuple[Process, float, dict[str, float]]] = []

    def retire(self, process: Process) -> None:
        if usage := self.usage:
            self.usage = None
            self._ended.append((process, process.cpu_seconds(), usage.figures()))

    def figures(self) -> dict[str, float]:
        lives = []
        for process, seconds, life in self._ended:
            exiting = 1e3 * (process.cpu_seconds() - seconds)
            lives.append(life | {name: life[name] + exiting for name in ("cpu_ms", "main")})
        lives += [self.usage.figures()] if self.usage else []
        total = {name: sum(life[name] for life in lives) for name in lives[0]}
        peak = max(life["peak_mb"] for life in lives)
        return total | {"peak_mb": peak, "rss_mb": lives[-1]["rss_mb"]}


class Resources(Observer):
    def start(self, lab: Lab) -> None:
        self._controllers = [process.popen.pid for process in lab.controllers.running.values()]
        self._controllers_ms = -_family_cpu_ms(self._controllers)
        self._stopped = threading.Event()
        daemons = (lab.ovs.vswitchd, lab.ovs.database) if lab.network.switches else ()
        self._daemons = {process.name: _Daemon(process) for process in daemons}
        if daemons:
            threading.Thread(target=self._keep_polling, daemon=True).start()

    def _keep_polling(self) -> None:
        while not self._stopped.wait(_POLL_SECONDS):
            if usage := self._daemons["ovs-vswitchd"].usage:
                usage.poll()

    def before_exit(self, lab: Lab, daemon: Process) -> None:
        if daemon.name in self._daemons:
            self._daemons[daemon.name].retire(daemon)
        else:
            self._controllers.remove(daemon.popen.pid)
            self._controllers_ms += _family_cpu_ms([daemon.popen.pid])

    def after_start(self, lab: Lab, daemon: Process) -> None:
        if daemon.name in self._daemons:
            self._daemons[daemon.name].usage = Usage.since_birth(daemon.popen.pid)
        else:
            self._controllers.append(daemon.popen.pid)

    def stop(self, lab: Lab) -> None:
        self._stopped.set()
        observed = lab.observed
        if self._daemons:
            switch, database = (daemon.figures() for daemon in self._daemons.values())
            observed.record(
                **{f"switch_{name}": switch[name] for name in ("cpu_ms", "peak_mb", "wakeups")},
                **{f"{kind}_cpu_ms": switch[kind] for kind in ("main", *_THREAD_KINDS)},
                **{f"db_{name}": database[name] for name in ("cpu_ms", "peak_mb")},
            )
            observed.switch_counters |= {
                name: round(switch[name], 3) for name in ("cpu_ms", "wakeups", "rss_mb")
            }
        if lab.controllers.running:
            used = self._controllers_ms + _family_cpu_ms(self._controllers)
            observed.record(controller_cpu_ms=max(0, used))
