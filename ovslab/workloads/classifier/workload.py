"""What the classifier workload declares, and what it checks before a lab starts."""

from typing import ClassVar, Self

from pydantic import PrivateAttr

from ovslab.importers.rules.model import INPUT_PORT, OUTPUT_PORT
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Lab
from ovslab.results.metrics import OF_THE_SWITCH
from ovslab.results.model import Measurement, Metric
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Invalid
from ovslab.schema.network import Network
from ovslab.workloads.base import Workload
from ovslab.workloads.classifier import load, options
from ovslab.workloads.classifier.options import Options
from ovslab.workloads.classifier.table import check_syntax
from ovslab.workloads.classifier.trial import LONGEST_WARMUP, ClassifierTrial

_METRICS = {
    "throughput_mpps": Metric(label="throughput", unit="Mpps", better="higher"),
    "cycles_per_packet": Metric(label="cost per packet", unit="cycles"),
    "lookups_per_hit": Metric(label="lookups per hit", unit=""),
    "megaflows": Metric(label="megaflows", unit=""),
    "masks": Metric(label="megaflow masks", unit=""),
    "upcalls": OF_THE_SWITCH["upcalls"].model_copy(update={"per_work": False}),  # To warm up.
    "insert_ms": Metric(label="insertion time", unit="ms"),
    "churn_mpps": Metric(label="rate under churn", unit="Mpps", better="higher"),
    "ceiling_mpps": Metric(label="I/O ceiling", unit="Mpps", better="higher"),
}


class Classifier(Workload, Options):
    unit_of_work: ClassVar[str] = "packet"
    usual_topology: ClassVar[str | None] = "single"
    takes_controllers: ClassVar[bool] = False
    _load: load.Load | None = PrivateAttr(None)  # Made by `adapt`, and sent into each lab.

    def metrics(self) -> dict[str, Metric]:
        return dict(_METRICS)

    def longest_seconds(self) -> float:
        rules = len(self._load.table.rules) if self._load else 0
        return 120 + LONGEST_WARMUP + self.warmup + 3 * self.duration + rules / 250

    def shortened(self) -> Self:
        return self.model_copy(update={"duration": min(self.duration, 0.5)})

    def check(self, experiment: Experiment, network: Network) -> None:
        ports = {port for link in network.links for port in link.ports}
        shaped = any(link.impaired or link.bandwidth for link in network.links)
        sizes = (len(network.switches), len(network.hosts), len(network.links))
        if sizes != (1, 2, 2) or not {INPUT_PORT, OUTPUT_PORT} <= ports or shaped:
            raise Invalid("needs one switch with two plain links. Remove `topology`.", "kind")
        if experiment.controller.kind not in ("auto", "none") or experiment.controllers:
            raise Invalid("runs without a controller. Remove `controller`.", "kind")
        if experiment.lab.datapath == "kernel":
            raise Invalid("measures the userspace datapath. Remove lab.datapath.", "kind")
        if experiment.ovs.flows or any(switch.flows for switch in network.switches.values()):
            raise Invalid("takes its table from workload.rules. Move the flows there.", "kind")
        for key, name, off in ((options.EMC_KEY, "emc", "0"), (options.SMC_KEY, "smc", "false")):
            written = experiment.ovs.other_config.get(key)
            if written is not None and (written != off) != getattr(self, name):
                raise Invalid(f"contradicts ovs.other_config.{key}. Make them agree.", name)
        if self.rules:
            load.table_of(self)
        if self.trace:
            load.trace_of(self.trace, self.frame_size)

    def check_against(self, installation: Installation) -> None:
        if self.rules:
            check_syntax(load.table_of(self), installation)

    def suited_to(self, *installations: Installation) -> Self:
        best = "veth" if any(map(options.why_not_dpdk, installations)) else "dpdk"
        return self.model_copy(update={"ports": best if self.ports == "auto" else self.ports})

    def programs_from(self, installation: Installation) -> Installation:
        return installation.with_dpdk() if self.ports == "dpdk" else installation

    def adapt(self, experiment: Experiment, installation: Installation) -> Experiment:
        options.check_build(self, installation)
        self.check_against(installation)
        self._load = load.prepare(self)
        return options.configure(experiment, self, len(self._load.loop))

    def measure(self, lab: Lab) -> Measurement:
        return ClassifierTrial(lab, self, self._load or load.prepare(self)).measure()
