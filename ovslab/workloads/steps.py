"""For workloads that do several jobs in one trial: each step gets a time and a cost of its own.

A job that grows tenfold would vanish in the trial's total.
"""

import contextlib
import re
import resource
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import ClassVar

from ovslab.errors import MeasureError
from ovslab.files import text_or_nothing
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Lab
from ovslab.observers.resources import Usage
from ovslab.results.model import Guard, Measurement, Metric, Samples
from ovslab.schema.events import DATABASE, SWITCH
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Invalid
from ovslab.schema.network import Network
from ovslab.workloads import rates
from ovslab.workloads.base import InRounds

_CPU_GUARD = Guard(threshold_pct=40, least=1)
_TIME_GUARD = Guard(threshold_pct=100, least=10)
# Longer than the 5 ms that revalidators leave between their rounds, and than a tick.
_QUIET_SECONDS, _QUIET_CPU_SECONDS = 0.008, 0.0004
_LONGEST_SETTLING, _RESTLESS_SETTLING = 2.0, 0.05
_IDLE_ROUND_SECONDS = 0.05
# Or ovs-ofctl asks for every table's name, which costs the switch more than a change of rules does.
NO_NAMES = "--no-names"
IDLE = {
    "idle_cpu_ms": Metric(
        label="CPU while idle", unit="ms", guard=Guard(threshold_pct=75, least=10), per_work=True
    ),
    "idle_wakeups": Metric(
        label="wake-ups while idle", unit="", guard=Guard(threshold_pct=50, least=20)
    ),
}


def metrics_of(labels: Mapping[str, str]) -> dict[str, Metric]:
    """Two guards for each step: its CPU time, and its duration, which also shows waiting."""
    kinds = ("_cpu_ms", "CPU to", _CPU_GUARD), ("_ms", "time to", _TIME_GUARD)
    return {
        f"{step}{suffix}": Metric(label=f"{what} {label}", unit="ms", guard=guard, per_work=True)
        for suffix, what, guard in kinds
        for step, label in labels.items()
    }


def growth_of(labels: Mapping[str, str], guard: Guard) -> dict[str, Metric]:
    """For `Steps.growing`. A leak in one step would vanish in the switch's peak."""
    return {
        f"{step}_growth_mb": Metric(label=f"memory gained to {label}", unit="MB", guard=guard)
        for step, label in labels.items()
    }


class OnOneSwitch(InRounds):
    """It programs the topology's first switch itself."""

    usual_topology: ClassVar[str | None] = "single"
    takes_controllers: ClassVar[bool] = False
    oldest_release: ClassVar[tuple[int, int]] = (2, 12)

    def check(self, experiment: Experiment, network: Network) -> None:
        if not network.switches:
            raise Invalid("needs a switch. Remove `topology`.", "kind")
        if experiment.controller.kind not in ("auto", "none") or experiment.controllers:
            raise Invalid("runs without a controller. Remove `controller`.", "kind")

    def adapt(self, experiment: Experiment, installation: Installation) -> Experiment:
        if () < installation.release < (oldest := self.oldest_release):
            raise MeasureError(
                f"{self.kind} needs OVS {oldest[0]}.{oldest[1]} or later, and {installation.label} "
                f"is {installation.version}."
            )
        experiment = rates.with_protocols(experiment, *(f"1.{minor}" for minor in range(6)))
        # Cached flows must outlast the other lab's turns.
        config = {"max-idle": "600000"} | experiment.ovs.other_config
        ovs = experiment.ovs.model_copy(update={"other_config": config})
        controller = experiment.controller.model_copy(update={"kind": "none"})
        return experiment.model_copy(update={"ovs": ovs, "controller": controller})


def first_bridge(lab: Lab) -> str:
    return lab.bridge(next(iter(lab.network.switches)))


def set_flows(lab: Lab, bridge: str, rules: Iterable[str]) -> None:
    lab.ovs.ofctl(NO_NAMES, "del-flows", bridge)
    lab.ovs.ofctl(NO_NAMES, "add-flows", bridge, "-", stdin="".join(f"{r}\n" for r in rules))


def require(what: str, found: int, expected: int) -> None:
    """A step that did not do its work would look fast."""
    if found != expected:
        raise MeasureError(f"{what}: found {found:,}, where there should be {expected:,}.")


def memory_mb(pid: int | None, field: str) -> float:
    found = re.search(rf"^{field}:\s*(\d+)", text_or_nothing(f"/proc/{pid}/status"), re.MULTILINE)
    if not found:
        raise MeasureError(f"the kernel does not tell the {field} of a program, which has ended.")
    return int(found[1]) / 1024


class Steps:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._samples: dict[str, list[float]] = defaultdict(list)
        self._seconds: dict[str, float] = defaultdict(float)  # By step.
        self._own_seconds: dict[str, float] = defaultdict(float)
        self._patience = _LONGEST_SETTLING

    def daemons_cpu(self) -> float:
        started = self._lab.processes.started
        return sum(one.cpu_seconds() for one in started if one.name in (SWITCH, DATABASE))

    @contextlib.contextmanager
    def timed(self, step: str, tools: bool = False) -> Iterator[None]:
        """Its cost lasts until the daemons rest again. With `tools`, what it runs counts too."""

        def cost() -> float:
            ended = resource.getrusage(resource.RUSAGE_CHILDREN)
            return self.daemons_cpu() + tools * (ended.ru_utime + ended.ru_stime)

        before, own, start = cost(), time.thread_time(), time.perf_counter()
        yield
        seconds = time.perf_counter() - start
        self._seconds[step] += seconds
        self._own_seconds[step] += time.thread_time() - own
        self.settle()
        self.add(f"{step}_ms", 1e3 * seconds)
        self.add(f"{step}_cpu_ms", 1e3 * (cost() - before))

    @contextlib.contextmanager
    def growing(self, step: str) -> Iterator[None]:
        pid = self._lab.ovs.vswitchd.popen.pid
        before = memory_mb(pid, "RssAnon")
        yield
        self.add(f"{step}_growth_mb", max(0, memory_mb(pid, "RssAnon") - before))

    def idle(self, seconds: float) -> Iterator[None]:
        """By the clock on the wall, so the two labs of a pair idle in the same seconds."""
        yield
        usage, used = Usage(self._lab.ovs.vswitchd.popen.pid, fresh_peak=False), self.daemons_cpu()
        start = time.monotonic()
        while (passed := time.monotonic() - start) < seconds:
            time.sleep(_IDLE_ROUND_SECONDS)
            yield
        self.add("idle_cpu_ms", 1e3 * (self.daemons_cpu() - used) * seconds / passed)
        self.add("idle_wakeups", usage.figures()["wakeups"] * seconds / passed)

    def settle(self) -> None:
        """Wait for the daemons to rest. Asking them would wake them, so we watch their clocks."""
        end, used = time.monotonic() + self._patience, self.daemons_cpu()
        while time.monotonic() < end:
            time.sleep(_QUIET_SECONDS)
            before, used = used, self.daemons_cpu()
            if used - before < _QUIET_CPU_SECONDS:
                return
        self._patience = _RESTLESS_SETTLING  # A switch that polls never rests.

    def add(self, metric: str, *values: float) -> None:
        self._samples[metric] += (round(value, 4) for value in values)

    def last(self, metric: str) -> float:
        return self._samples[metric][-1]

    def join_last(self, step: str, count: int) -> None:
        """Make one sample of a step that was timed in so many parts."""
        for samples in self._samples[f"{step}_ms"], self._samples[f"{step}_cpu_ms"]:
            samples[-count:] = [round(sum(samples[-count:]), 4)]

    def measurement(self, work: float) -> Measurement:
        samples = [Samples(metric=name, values=values) for name, values in self._samples.items()]
        result = Measurement(samples=samples, work=work)
        busy = {step: 100 * own / self._seconds[step] for step, own in self._own_seconds.items()}
        limited = ", ".join(step for step, percent in busy.items() if percent > rates.BUSY_PCT)
        # The steps differ between trials. Named here, they would give many warnings for one.
        limit = "it hardly waited in some steps. The CPU times leave it out, so judge those."
        rates.note_generator(result, max(busy.values(), default=0), limit if limited else None)
        result.facts["generator_limited_in"] = limited or "no step"
        return result
