"""The pipeline workload: its options, and the traffic that it makes for them."""

import functools
import random
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from ovslab.drivers import crossing
from ovslab.importers.rules.matches import parse_match
from ovslab.importers.rules.model import RuleTable
from ovslab.lab.installation import Installation
from ovslab.results.model import Metric
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Invalid, UserFile
from ovslab.schema.network import Network
from ovslab.workloads.classifier import load, traffic
from ovslab.workloads.classifier.options import Options as TableOptions
from ovslab.workloads.classifier.table import check_syntax
from ovslab.workloads.pipeline import overlay, pipelines, services
from ovslab.workloads.pipeline.model import Load, Pipeline, frames_of
from ovslab.workloads.pipeline.steps import METRICS, OF_OVERLAYS, SLOWEST_RULES_PER_S, Steps
from ovslab.workloads.rates import Count
from ovslab.workloads.step_trial import StepTrial
from ovslab.workloads.step_workload import OnOneSwitch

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


@functools.lru_cache(maxsize=len(_PIPELINES))
def _shipped(name: str, flows: int, microflows: int) -> Load:
    made, bits = _PIPELINES[name](flows), random.Random(2).getrandbits
    there, back = ([parse_match(m).header for m in way] for way in (made.traffic, made.lessons))
    varying = _VARYING_BITS | (_STATION_BITS if made.any_stations else {})
    sent = frames_of(
        {part: (bits(20) & mask, mask) for part, mask in varying.items()} | header
        for header in there * microflows
    )
    if made.wrap:
        sent = [made.wrap(n % flows, frame, bits) for n, frame in enumerate(sent)]
    return Load(made, sent, frames_of(back))


class PipelineWorkload(OnOneSwitch):
    size_option, main_metric = "flows", "miss_cpu_ms"
    unit_of_work: ClassVar[str] = "packet"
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

    def trial_class(self) -> type[StepTrial]:
        return Steps

    def trial_metrics(self) -> dict[str, Metric]:
        return METRICS | (OF_OVERLAYS if self.pipeline == "overlay" else {})

    def longest_seconds(self) -> float:
        rules = len(self._load.pipeline.rules) if self._load else 0
        sent = self.flows * self.microflows
        return 60 + rules / SLOWEST_RULES_PER_S + (self.runs + 2) * sent / 40

    def check(self, experiment: Experiment, network: Network) -> None:
        super().check(experiment, network)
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
        sent = frames_of([aim.at(rule) for rule in chosen] * self.microflows)
        texts = [*(rule.text for rule in table.rules), crossing.MARKER_RULE]
        return Load(Pipeline(texts, []), sent, notes=table.notes)

    @property
    def load(self) -> Load:
        return self._load or self._prepare()
