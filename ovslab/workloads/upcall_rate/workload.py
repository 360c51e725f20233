"""The upcall_rate workload: its options, its climb through the rates, and its figures."""

import math
from collections.abc import Iterator
from typing import Annotated, ClassVar, Self

from pydantic import BeforeValidator, Field

from ovslab.errors import MeasureError
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Lab
from ovslab.results.model import Chart, Measurement, Metric, Samples
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Invalid, as_list
from ovslab.schema.network import Network
from ovslab.stats.estimate import summarize
from ovslab.workloads import rates as common
from ovslab.workloads.base import Workload
from ovslab.workloads.rates import Count
from ovslab.workloads.upcall_rate.storm import Step, Storm

_SATURATED_LOSS_PCT = 5
_BRIEF_SECONDS, _WINDOW_IN_TURNS = 0.3, 0.05
_WARMUP_RATE, _WARMUP_SECONDS = 200, 0.1
_Rate = Annotated[Count, Field(ge=1, le=10_000_000)]


class UpcallRate(Workload):
    unit_of_work: ClassVar[str] = "upcall"
    rates: Annotated[
        list[_Rate],
        Field(min_length=1, max_length=100),
        BeforeValidator(as_list, json_schema_input_type=_Rate | list[_Rate]),
    ] = Field([1000, 2000, 5000, 10_000, 20_000, 50_000, 100_000], description="Flows a second.")
    duration: common.Seconds = Field(0.5, description="At each rate.")
    refine: Annotated[int, Field(ge=0, le=10)] = Field(
        5, description="More rates, which halve the gap above the highest without loss."
    )
    openflow: common.Version = "1.3"
    timeout: common.Seconds = Field(0.6, description="The silence after which the rest are lost.")

    def metrics(self) -> dict[str, Metric]:
        return {
            "packet_ins_per_s": Metric(label="top packet-in rate", unit="/s", better="higher"),
            "loss_free_per_s": Metric(label="loss-free rate", unit="/s", better="higher"),
            "latency_ms": Metric(label="latency at the lowest rate", unit="ms"),
        }

    def longest_seconds(self) -> float:
        return (len(self.rates) + self.refine + 3) * (2 * self.duration + self.timeout + 20)

    def shortened(self) -> Self:
        return self.model_copy(update={"duration": min(self.duration, _BRIEF_SECONDS)})

    def check(self, experiment: Experiment, network: Network) -> None:
        common.check_switch(experiment, network, self.openflow)
        if not self._source(network):
            raise Invalid("needs a host on a switch. Add `topology: single`.", "kind")
        specs = [experiment.controller, *experiment.controllers.values()]
        if any(spec.kind != "none" for spec in specs):
            raise Invalid("is the switch's controller itself. Add `controller: none`.", "kind")

    def adapt(self, experiment: Experiment, installation: Installation) -> Experiment:
        return common.with_protocols(experiment, "1.0", self.openflow)

    @staticmethod
    def _source(network: Network) -> str | None:
        """The first host whose first link leads to a switch."""
        for host in network.hosts:
            ends = next(link.ends for link in network.links if host in link.ends)
            if any(end in network.switches for end in ends):
                return host
        return None

    def measure(self, lab: Lab) -> Measurement:
        storm = Storm(lab, str(self._source(lab.network)), common.VERSIONS[self.openflow])
        warmup = storm.offer(_WARMUP_RATE, _WARMUP_SECONDS, lab.processes.patience / 3)
        if not warmup.received:
            raise MeasureError("the switch turns none of our frames into a packet-in.")
        steps: list[Step] = []
        windows = math.ceil(self.duration / _WINDOW_IN_TURNS) if lab.turns.peer else 1
        with lab.sampling() as observed:
            for rate in self._climb(steps):
                lab.next_round()
                # So that no step pays for revalidating the flows of the one before.
                lab.ovs.purge_cache()
                steps.append(storm.offer(rate, self.duration, self.timeout, windows))
        result = self.summarize(sorted(steps, key=lambda step: step.asked))
        # Not its misses: past its flow limit, the netdev datapath counts upcalls as lost instead.
        hits = observed.switch_counters.get("datapath_hits", 0)
        if hits > 0.1 * result.counters["packet_in"]:
            result.problems.append(
                f"{hits:,.0f} of {result.counters['sent']:,} frames hit the datapath's cache, "
                "so their flows were not new to it."
            )
        return result

    def _climb(self, steps: list[Step]) -> Iterator[float]:
        """The next rate, in view of the steps so far."""
        yield from sorted(set(self.rates))
        for _ in range(self.refine):
            low = max((step.asked for step in steps if not step.loss_pct), default=0)
            if above := [step.asked for step in steps if step.asked > low]:
                yield (low + min(above)) / 2

    def summarize(self, steps: list[Step]) -> Measurement:
        latencies = [summarize(step.latencies_ms.values) for step in steps]
        table = {
            "asked_per_s": [step.asked for step in steps],
            "offered_per_s": [round(step.offered, 1) for step in steps],
            "packet_ins_per_s": [round(step.delivered, 1) for step in steps],
            "loss_pct": [round(step.loss_pct, 4) for step in steps],
        }
        for name in ("median", "p99"):
            # Where nothing came, it took at least as long as we waited.
            table[f"latency_{name}_ms"] = [
                round(latency[name] or self.timeout * 1e3, 4) for latency in latencies
            ]
        top = max(table["packet_ins_per_s"])
        loss_free = round(max((s.delivered for s in steps if not s.loss_pct), default=0), 1)
        sent, received = sum(s.sent for s in steps), sum(s.received for s in steps)

        def chart(title: str, y_label: str, *columns: str, log_y: bool = True) -> Chart:
            x = "asked_per_s"
            return common.chart_of(table, title, x, y_label, *columns, log_x=True, log_y=log_y)

        result = Measurement(
            samples=[
                Samples(metric="packet_ins_per_s", values=[top]),
                Samples(metric="loss_free_per_s", values=[loss_free]),
                Samples(metric="latency_ms", values=steps[0].latencies_ms.values),
            ],
            work=received,
            counters={"sent": sent, "packet_in": received, "lost": sent - received},
            table=table,
            charts=[
                chart(
                    "New flows and packet-ins", "per second", "offered_per_s", "packet_ins_per_s"
                ),
                chart("Flows without a packet-in", "loss (%)", "loss_pct", log_y=False),
                chart("Frame to packet-in", "latency (ms)", "latency_median_ms", "latency_p99_ms"),
            ],
        )
        common.note_generator(result, steps[-1].busy_pct, _generator_limit(steps[-1]))
        return result


def _generator_limit(fastest: Step) -> str | None:
    if fastest.delivered < fastest.offered * (1 - _SATURATED_LOSS_PCT / 100):
        return None
    if fastest.offered < 0.95 * fastest.asked:
        return (
            "it could not send as fast as asked, and the switch took what it sent. "
            "Give it a CPU of its own with lab.pin.prober."
        )
    return "the switch kept up with the highest rate. Add higher ones to workload.rates."
