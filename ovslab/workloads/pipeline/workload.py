"""The pipeline workload: its options, its traffic, and the steps of a trial."""

import functools
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from ovslab.errors import MeasureError
from ovslab.importers.rules.matches import Header, parse_match
from ovslab.importers.rules.model import RuleTable
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Lab
from ovslab.observers.switch_counters import datapath_lookups
from ovslab.results.model import Guard, Metric
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Invalid, UserFile
from ovslab.schema.network import Network
from ovslab.workloads import bridges, crossing, steps
from ovslab.workloads.base import Rounds
from ovslab.workloads.classifier import frames, load, traffic
from ovslab.workloads.classifier.options import Options as TableOptions
from ovslab.workloads.classifier.table import check_syntax
from ovslab.workloads.crossing import Crossing
from ovslab.workloads.pipeline import datapath, overlay, pipelines, services
from ovslab.workloads.pipeline.model import Pipeline
from ovslab.workloads.rates import Count

_STEPS = {
    "miss": "set up new flows",
    "hit": "pass all microflows",
    "rule_change": "change a rule",
    "config_change": "edit an interface",
    "port_change": "add and delete a port",
    "kept": "pass flows after those changes",
}
_REQUESTS = Metric(
    label="requests to a silent neighbour", unit="", guard=Guard(threshold_pct=100, least=10)
)
_PROBES = 40  # Timed misses in a run.
_UNUSED_PORT = 4000
_UNUSED_RULE = f"table=0,priority=1,in_port={_UNUSED_PORT}"
_SLOWEST_RULES_PER_S = 250
_PIPELINES = {
    make.__name__: make
    for make in (
        *(pipelines.wire, pipelines.ipv4, pipelines.ipv6, pipelines.normal, pipelines.vlan_mpls),
        *(pipelines.groups, pipelines.actions, pipelines.ovn, pipelines.protocols),
        *(overlay.overlay, services.services),
    )
}
# Besides addresses and ports, these differ between the microflows of our own pipelines.
_VARYING_BITS = {"tos": 0xFC, "ipv6_label": 0xFFFFF}
_STATION_BITS = {"dl_src": 0xFFFFF, "dl_dst": 0xFFFFF}


@dataclass(frozen=True)
class Load:
    pipeline: Pipeline
    frames: list[bytes]  # One microflow of each flow, then another of each, and so on.
    lessons: list[bytes] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def _frames(headers: Iterable[Header]) -> list[bytes]:
    bits = random.Random(1).getrandbits
    return [frames.build(header, frames.SHORTEST, bits).whole for header in headers]


@functools.lru_cache(maxsize=len(_PIPELINES))
def _shipped(name: str, flows: int, microflows: int) -> Load:
    made, bits = _PIPELINES[name](flows), random.Random(2).getrandbits
    there, back = ([parse_match(m).header for m in way] for way in (made.traffic, made.lessons))
    varying = _VARYING_BITS | (_STATION_BITS if made.any_stations else {})
    sent = _frames(
        {part: (bits(20) & mask, mask) for part, mask in varying.items()} | header
        for header in there * microflows
    )
    if made.wrap:
        sent = [made.wrap(n % flows, frame, bits) for n, frame in enumerate(sent)]
    return Load(made, sent, _frames(back))


class PipelineWorkload(steps.OnOneSwitch):
    unit_of_work: ClassVar[str] = "packet"
    serial: ClassVar[bool] = True
    pipeline: (
        Literal[
            "wire",
            "ipv4",
            "ipv6",
            "normal",
            "protocols",
            "vlan_mpls",
            "groups",
            "actions",
            "ovn",
            "overlay",
            "services",
        ]
        | None
    ) = None
    rules: UserFile | None = Field(None, description="Your own flows or dump, as the pipeline.")
    # A switch that has just started caches no more than 10,000 flows.
    flows: Annotated[Count, Field(ge=1, le=4000)] = Field(1000, description="Each has its rule.")
    microflows: Annotated[Count, Field(ge=1, le=100)] = Field(4, description="In each flow.")
    runs: Annotated[Count, Field(ge=1, le=1000)] = Field(4, description="Of each step.")
    _load: Load | None = PrivateAttr(None)  # Made by `adapt`, and sent into each lab.

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.rules and self.pipeline:
            raise Invalid("names a pipeline, and so does `rules`. Remove either.", "pipeline")
        return self

    def metrics(self) -> dict[str, Metric]:
        latency = Guard(threshold_pct=50, least=0.02)
        count = Guard(threshold_pct=1, least=10)  # The same frames always give the same count.
        evicted = Guard(threshold_pct=25, least=10)
        lookups = Guard(threshold_pct=25, least=1000)  # A timer sorts the subtables.
        stack = Guard(threshold_pct=15, least=0.03)  # It starts at a random offset.
        asking = {"neighbour_requests": _REQUESTS} if self.pipeline == "overlay" else {}
        return steps.metrics_of(_STEPS) | {
            "new_flows_per_s": Metric(label="new flows", unit="flows/s", better="higher"),
            "miss_latency_ms": Metric(label="latency of a miss", unit="ms", guard=latency),
            "megaflows": Metric(label="megaflows", unit="", guard=count),
            "kept_upcalls": Metric(label="upcalls after those changes", unit="", guard=evicted),
            "datapath_actions": Metric(label="actions in the megaflows", unit="", guard=count),
            "subtable_lookups": Metric(label="lookups in subtables", unit="", guard=lookups),
            "stack_mb": Metric(label="stack of the main thread", unit="MB", guard=stack),
            **steps.growth_of({"repeat": "repeat the steps"}, Guard(threshold_pct=100, least=1)),
            **asking,
        }

    def longest_seconds(self) -> float:
        rules = len(self._load.pipeline.rules) if self._load else 0
        sent = self.flows * self.microflows
        return 60 + rules / _SLOWEST_RULES_PER_S + (self.runs + 2) * sent / 40

    def check(self, experiment: Experiment, network: Network) -> None:
        super().check(experiment, network)
        crossing.check_path(network)
        if self.rules:
            self._table()

    def check_against(self, installation: Installation) -> None:
        if self.rules:
            check_syntax(self._table(), installation)

    def adapt(self, experiment: Experiment, installation: Installation) -> Experiment:
        experiment = super().adapt(experiment, installation)
        self.check_against(installation)
        self._load = self._prepare()
        return experiment

    def _table(self) -> RuleTable:
        return load.table_of(TableOptions(rules=self.rules))

    def _prepare(self) -> Load:
        if not self.rules:
            return _shipped(self.pipeline or "ipv4", self.flows, self.microflows)
        table, chance = self._table(), random.Random(1)
        rules = traffic.within_reach(table.rules)
        aim, chosen = traffic.Aim(rules, chance), chance.sample(rules, min(self.flows, len(rules)))
        sent = _frames([aim.at(rule) for rule in chosen] * self.microflows)
        texts = [*(rule.text for rule in table.rules), crossing.MARKER_RULE]
        return Load(Pipeline(texts, []), sent, notes=table.notes)

    def rounds(self, lab: Lab) -> Rounds:
        made, bridge, ovs = self._load or self._prepare(), steps.first_bridge(lab), lab.ovs
        there, back, timer = Crossing(lab), Crossing(lab, back=True), steps.Steps(lab)
        _install(lab, made.pipeline, has_names=bool(self.rules))
        sent = self._passing(there, made.frames)
        firsts = sent[: -(-len(sent) // self.microflows)]  # Others would dilute a miss's cost.

        def forget() -> None:
            ovs.purge_cache()
            if made.lessons:
                ovs.appctl("fdb/flush", bridge)
            timer.settle()

        def every_step(run: int) -> Iterator[None]:
            yield
            forget()
            timer.add("miss_latency_ms", *map(there.latency_ms, sent[:_PROBES]))
            forget()
            yield  # So that the two labs' misses follow each other closely.
            with timer.timed("miss"):
                back.send(made.lessons)
                there.send(firsts)
            timer.add("new_flows_per_s", 1e3 * len(firsts) / timer.last("miss_ms"))
            yield
            with timer.timed("hit"):
                there.send(sent)
            yield
            with timer.timed("rule_change"):
                ovs.ofctl(steps.NO_NAMES, "add-flow", bridge, f"{_UNUSED_RULE},actions=drop")
            with timer.timed("rule_change"):
                ovs.ofctl(steps.NO_NAMES, "--strict", "del-flows", bridge, _UNUSED_RULE)
            with timer.timed("config_change"):
                ovs.vsctl("set", "Interface", bridge, f"other_config:unused={run}")
            with timer.timed("port_change"):
                ovs.vsctl(
                    *bridges.adding_port(bridge, "visitor", _UNUSED_PORT, "patch", "peer=none")
                )
                ovs.vsctl("del-port", "visitor")
            missed = datapath_lookups(ovs).get("missed", 0)
            with timer.timed("kept"):
                there.send(firsts)
            timer.add("kept_upcalls", datapath_lookups(ovs).get("missed", 0) - missed)

        with lab.sampling() as observed:
            yield from every_step(0)
            with timer.growing("repeat"):
                for run in range(1, self.runs):
                    yield from every_step(run)
        timer.add("datapath_actions", datapath.count_actions(ovs.appctl("dpctl/dump-flows") or ""))
        if lookups := datapath.count_lookups(ovs.appctl("dpif-netdev/pmd-stats-show") or ""):
            timer.add("subtable_lookups", sum(lookups))
        timer.add("stack_mb", steps.memory_mb(ovs.vswitchd.popen.pid, "VmStk"))
        if strays := made.pipeline.strays:
            requests = there.offer(_frames(parse_match(match).header for match in strays))
            timer.add("neighbour_requests", requests)
        result = timer.measurement(work=self.runs * len(sent))
        result.samples += [s for s in observed.samples if s.metric == "megaflows"]
        if sum(observed.values("upcalls")) < 2 * self.runs or not sum(
            result.values("datapath_actions")
        ):
            result.problems.append("the switch made no upcalls, or cached no flow.")
        result.facts |= {"rules": len(made.pipeline.rules), "microflows": len(sent)}
        result.warnings += made.notes
        if len(sent) < len(made.frames) / 2:
            result.warnings.append(
                f"Only {len(sent):,} of the {len(made.frames):,} frames made for {self.rules} "
                "leave the switch. The others are not measured."
            )
        return result

    def _passing(self, there: Crossing, made: list[bytes]) -> list[bytes]:
        """A warm-up. A user's rules may drop some frames, for which we must not wait."""
        if not self.rules:
            there.send(made)
        elif not (made := [frame for frame in made if there.offer([frame]) == 1]):
            raise MeasureError(
                f"{self.rules}: no frame on port 1 leaves the switch. "
                "Add rules on packet headers that end in an output."
            )
        return made


def _install(lab: Lab, made: Pipeline, has_names: bool) -> None:
    flags = ["--bundle", *[steps.NO_NAMES] * (not has_names)]
    bridge, seconds = steps.first_bridge(lab), 15 + len(made.rules) / _SLOWEST_RULES_PER_S
    lab.ovs.ofctl(steps.NO_NAMES, "del-flows", bridge)
    if made.configure:
        made.configure(lab)
    for meter in made.meters:
        lab.ovs.ofctl("add-meter", bridge, meter)
    for command, lines in (("add-groups", made.groups), ("add-flows", made.rules)):
        if text := "".join(f"{line}\n" for line in lines):
            lab.ovs.ofctl(*flags, command, bridge, "-", stdin=text, seconds=seconds)
