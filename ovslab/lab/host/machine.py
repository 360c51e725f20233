"""What this machine is, and how busy it was while we measured."""

import contextlib
import mmap
import operator
import os
import platform
import re
import time
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from ovslab.files import text_or_nothing

_TOUCHED_BYTES = 256 << 20


def describe() -> dict[str, str | int]:
    model = re.search(
        r"^(?:model name|Hardware)\s*: (.*)", text_or_nothing("/proc/cpuinfo"), re.MULTILINE
    )
    governor = text_or_nothing("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor").strip()
    return {
        "machine": platform.node(),
        "kernel": platform.release(),
        "cpu": model[1] if model else platform.machine(),
        "cpus": len(os.sched_getaffinity(0)),
        "governor": governor or "none",
        "python": platform.python_version(),
    }


def throttled_ms() -> float:
    """How long our cgroup's CPU quota has held us back so far. Call it outside the lab."""
    total = 0.0
    for line in text_or_nothing("/proc/self/cgroup").splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            stat = text_or_nothing(f"/sys/fs/cgroup/{controllers}{group}/cpu.stat")
            if found := re.search(r"throttled_(usec|time) (\d+)", stat):
                total += int(found[2]) / (1e3 if found[1] == "usec" else 1e6)
    return total


@dataclass(frozen=True)
class CpuTimes:
    """Seconds so far. Take it inside the lab, where /proc lists only our processes."""

    wall: float = 0
    busy: float = 0
    stolen: float = 0
    ours: float = 0

    @classmethod
    def now(cls, cpu: int | None = None) -> "CpuTimes":
        tick = os.sysconf("SC_CLK_TCK")
        stats = (
            text_or_nothing(stat).rpartition(")")[2].split()
            for stat in Path("/proc").glob("[0-9]*/stat")
        )
        ours = sum(int(ticks) for fields in stats for ticks in fields[11:15])
        return replace(cls.of_machine(cpu), ours=ours / tick)

    @classmethod
    def of_machine(cls, cpu: int | None = None) -> "CpuTimes":
        """Of one CPU or all. Without ours, which take longer to read."""
        tick, words = os.sysconf("SC_CLK_TCK"), text_or_nothing("/proc/stat").split()
        first = words.index("cpu" if cpu is None else f"cpu{cpu}") + 1
        user, nice, system, *_, stolen = map(int, words[first : first + 8])
        return cls(time.monotonic(), (user + nice + system) / tick, stolen / tick)

    def __sub__(self, other: "CpuTimes") -> "CpuTimes":
        return CpuTimes(*map(operator.sub, astuple(self), astuple(other)))

    def since(self, start: "CpuTimes", cpu: int | None = None) -> dict[str, float]:
        """Shares of that CPU or of the whole machine, in percent."""
        cpus = (os.cpu_count() or 1) if cpu is None else 1
        # The kernel counts in ticks, so a moment says little; never divide by less than a second.
        capacity = max(1.0, self.wall - start.wall) * cpus / 100
        ours = self.ours - start.ours
        return {
            "lab_cpu_pct": round(ours / capacity, 1),
            "other_cpu_pct": round(max(0, self.busy - start.busy - ours) / capacity, 1),
            "stolen_pct": round((self.stolen - start.stolen) / capacity, 1),
            "load_average": round(os.getloadavg()[0], 2),
        }


def touch_free_memory() -> None:
    """A hypervisor backs a page at its first use, which then costs ten times as much. The pages
    that were freed last are handed out first, so both sides get ones that are backed."""
    size = min(_TOUCHED_BYTES, os.sysconf("SC_AVPHYS_PAGES") * mmap.PAGESIZE // 4)
    with contextlib.suppress(OSError, ValueError):
        mmap.mmap(-1, size, mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
