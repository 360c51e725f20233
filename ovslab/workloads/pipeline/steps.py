"""The steps of the pipeline workload."""

from typing import Any

from ovslab.drivers import bridges
from ovslab.drivers.bridges import NO_NAMES
from ovslab.drivers.crossing import Crossing
from ovslab.errors import MeasureError
from ovslab.importers.rules.matches import parse_match
from ovslab.lab.lab import Lab
from ovslab.observers.switch_counters import datapath_lookups
from ovslab.results.model import Guard, Measurement, Metric
from ovslab.workloads.pipeline import datapath
from ovslab.workloads.pipeline.model import Load, Pipeline, frames_of
from ovslab.workloads.step_trial import StepTrial, memory_mb
from ovslab.workloads.steps import Step, growth


def _guarded(label: str, threshold_pct: float, least: float, unit: str = "") -> Metric:
    return Metric(label=label, unit=unit, guard=Guard(threshold_pct=threshold_pct, least=least))


METRICS = {
    "megaflows": _guarded("megaflows", 1, 10),  # The same frames always give the same count.
    "datapath_actions": _guarded("actions in the megaflows", 1, 10),
    "subtable_lookups": _guarded("lookups in subtables", 25, 1000),  # A timer sorts the subtables.
    "stack_mb": _guarded("stack of the main thread", 15, 0.03, "MB"),  # Its offset is random.
    "repeat_growth_mb": growth("repeat the steps", Guard(threshold_pct=100, least=1)),
}
OF_OVERLAYS = {"neighbour_requests": _guarded("requests to a silent neighbour", 100, 10)}
_LATENCY = {"miss_latency_ms": _guarded("latency of a miss", 50, 0.02, "ms")}
_RATE = {"new_flows_per_s": Metric(label="new flows", unit="flows/s", better="higher")}
_UPCALLS = {"kept_upcalls": _guarded("upcalls after those changes", 25, 10)}
_PROBES = 40  # Timed misses in a run.
_UNUSED_PORT = 4000
_UNUSED_RULE = f"table=0,priority=1,in_port={_UNUSED_PORT}"
SLOWEST_RULES_PER_S = 250


class Steps(StepTrial):
    def __init__(self, lab: Lab, options: Any) -> None:
        super().__init__(lab, options)
        self._load: Load = options.load
        self._bridge, self._purges = bridges.first_bridge(lab), 0
        self._there, self._back = Crossing(lab), Crossing(lab, back=True)
        self._install(self._load.pipeline, has_names=bool(options.rules))
        self._sent = self._passing(self._load.frames)
        # One of each flow: others would dilute a miss's cost.
        self._firsts = self._sent[: -(-len(self._sent) // options.microflows)]

    @Step("pass single new flows", needs=["miss"], timed=False, metrics=_LATENCY)
    def miss_latency(self) -> None:
        self._forget()
        self.add("miss_latency_ms", *map(self._there.latency_ms, self._sent[:_PROBES]))

    @Step("set up new flows", metrics=_RATE)
    def miss(self) -> None:
        self._forget()
        with self.work():
            self._back.send(self._load.lessons)
            self._there.send(self._firsts)
        self.add("new_flows_per_s", 1e3 * len(self._firsts) / self.last("miss_ms"))

    @Step("pass all microflows", needs=["miss"], size="microflows")
    def hit(self) -> None:
        with self.work():
            self._there.send(self._sent)

    @Step("change a rule", needs=["miss"])
    def rule_change(self) -> None:
        with self.work():
            self.lab.ovs.ofctl(NO_NAMES, "add-flow", self._bridge, f"{_UNUSED_RULE},actions=drop")
        with self.work():
            self.lab.ovs.ofctl(NO_NAMES, "--strict", "del-flows", self._bridge, _UNUSED_RULE)

    @Step("edit an interface", needs=["miss"])
    def config_change(self) -> None:
        with self.work():
            self.lab.ovs.vsctl("set", "Interface", self._bridge, f"other_config:unused={self.run}")

    @Step("add and delete a port", needs=["miss"])
    def port_change(self) -> None:
        adding = bridges.adding_port(self._bridge, "visitor", _UNUSED_PORT, "patch", "peer=none")
        with self.work():
            self.lab.ovs.vsctl(*adding)
            self.lab.ovs.vsctl("del-port", "visitor")

    @Step(
        "pass flows after those changes",
        needs=["rule_change", "config_change", "port_change"],
        metrics=_UPCALLS,
    )
    def kept(self) -> None:
        missed = datapath_lookups(self.lab.ovs).get("missed", 0)
        with self.work():
            self._there.send(self._firsts)
        self.add("kept_upcalls", datapath_lookups(self.lab.ovs).get("missed", 0) - missed)

    def end_run(self, is_last: bool) -> None:
        if not self.run:
            self._first_mb = self.heap_mb()
        if is_last:
            self.add("repeat_growth_mb", max(0, self.heap_mb() - self._first_mb))

    def finish(self, result: Measurement) -> None:
        ovs, made, sent, observed = self.lab.ovs, self._load, self._sent, self.lab.observed
        self.add("datapath_actions", datapath.count_actions(ovs.appctl("dpctl/dump-flows") or ""))
        if lookups := datapath.count_lookups(ovs.appctl("dpif-netdev/pmd-stats-show") or ""):
            self.add("subtable_lookups", sum(lookups))
        self.add("stack_mb", memory_mb(ovs.vswitchd.popen.pid, "VmStk"))
        if strays := made.pipeline.strays:
            requests = self._there.offer(frames_of(parse_match(match).header for match in strays))
            self.add("neighbour_requests", requests)
        result.work = self.options.runs * len(sent)
        result.samples += [s for s in observed.samples if s.metric == "megaflows"]
        if sum(observed.values("upcalls")) < self._purges or not self.last("datapath_actions"):
            result.problems.append("the switch made no upcalls, or cached no flow.")
        result.facts |= {"rules": len(made.pipeline.rules), "microflows": len(sent)}
        result.warnings += made.notes
        if len(sent) < len(made.frames) / 2:
            result.warnings.append(
                f"Only {len(sent):,} of the {len(made.frames):,} frames made for "
                f"{self.options.rules} leave the switch. The others are not measured."
            )

    def _forget(self) -> None:
        self._purges += 1
        self.lab.ovs.purge_cache()
        if self._load.lessons:
            self.lab.ovs.appctl("fdb/flush", self._bridge)
        self.settle()

    def _passing(self, made: list[bytes]) -> list[bytes]:
        """A warm-up. A user's rules may drop some frames, for which we must not wait."""
        if not self.options.rules:
            self._there.send(made)
        elif not (made := [frame for frame in made if self._there.offer([frame]) == 1]):
            raise MeasureError(
                f"{self.options.rules}: no frame on port 1 leaves the switch. "
                "Add rules on packet headers that end in an output."
            )
        return made

    def _install(self, made: Pipeline, has_names: bool) -> None:
        ovs, flags = self.lab.ovs, ["--bundle", *[NO_NAMES] * (not has_names)]
        seconds = 15 + len(made.rules) / SLOWEST_RULES_PER_S
        ovs.ofctl(NO_NAMES, "del-flows", self._bridge)
        if made.configure:
            made.configure(self.lab)
        for meter in made.meters:
            ovs.ofctl("add-meter", self._bridge, meter)
        for command, lines in (("add-groups", made.groups), ("add-flows", made.rules)):
            if text := "".join(f"{line}\n" for line in lines):
                ovs.ofctl(*flags, command, self._bridge, "-", stdin=text, seconds=seconds)
