"""The ping workload's options, its schedule, and its figures."""

import itertools
import random
import time
from collections.abc import Iterator
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from ovslab.drivers.prober import Prober, outage_ms
from ovslab.errors import MeasureError
from ovslab.importers.ping.log import PING_METRICS
from ovslab.lab.lab import Lab
from ovslab.lab.net.probe import Probe
from ovslab.results.metrics import OF_PINGS
from ovslab.results.model import LOST_PROBE, Measurement, Metric, Samples, ends_in_an_outage
from ovslab.schema import limits
from ovslab.schema.experiment import Experiment
from ovslab.schema.model import Duration, Invalid, Text
from ovslab.schema.network import Network
from ovslab.units import format_duration
from ovslab.workloads.base import CpuUse, Workload
from ovslab.workloads.command import background
from ovslab.workloads.command.program import BackgroundProgram, declared_metrics, numbered
from ovslab.workloads.ping.proof import contradictions
from ovslab.workloads.ping.silence import why_no_reply

_BRIEF_COUNT = 7
_IDLE_INTERVAL = 0.01
_WARMUP_PAUSE = 0.01  # Lets a flow that one probe caused reach the datapath before the next.
_FIRST_TRY, _RETRY = 1.0, 0.05


class Ping(Workload):
    unit_of_work: ClassVar[str] = "ping"
    source: Text | None = Field(None, description="By default the first host.")
    target: Text | None = Field(None, description="By default the last host.")
    pairs: list[tuple[Text, Text]] = Field([], description="Several, in place of the two above.")
    count: Annotated[int, Field(ge=1)] = Field(25, description="Probes per pair and trial.")
    interval: Annotated[Duration, Field(ge=1e-5)] = 0.2
    spacing: Literal["fixed", "poisson"] = "fixed"
    size: Annotated[int, Field(ge=0, le=65507)] = Field(56, description="Payload bytes.")
    warmup: Annotated[int, Field(ge=0, le=10_000)] = Field(3, description="Replies to discard.")
    timeout: Annotated[Duration, Field(gt=0, le=3600)] = 3.0
    fresh_flows: bool = Field(False, description="Give each probe a DSCP that no cache holds.")
    background: list[BackgroundProgram] = Field([], description="Programs that make load.")

    def metrics(self) -> dict[str, Metric]:
        own = PING_METRICS | declared_metrics(numbered(self.background), PING_METRICS)
        usual = [name for name in OF_PINGS if self.warmup or name != "first_packet_ms"]
        return own | {name: OF_PINGS[name] for name in usual if name not in own}

    def host_pairs(self, network: Network) -> list[tuple[str, str]]:
        hosts = list(network.hosts)
        return self.pairs or [(self.source or hosts[0], self.target or hosts[-1])]

    def floor_ms(self, network: Network) -> float:
        return min(network.floor_ms(*pair) for pair in self.host_pairs(network))

    def longest_seconds(self) -> float:
        waiting = (self.warmup + 3) * self.timeout * 3 * max(1, len(self.pairs))
        waiting += background.longest_seconds(self.background)
        return waiting + (self.count + 10) * (2 * self.interval + 1e-3 * max(1, len(self.pairs)))

    def shortened(self) -> Self:
        return self.model_copy(update={"count": min(self.count, _BRIEF_COUNT)})

    def lengthened(self) -> Self:
        return self.model_copy(update={"count": 2 * self.count})

    @property
    def cpu_use(self) -> CpuUse:
        is_slow = self.interval >= _IDLE_INTERVAL * max(1, len(self.pairs))
        return "idle" if is_slow and not self.background else "many"

    @property
    def explainable(self) -> bool:
        return True

    def check(self, experiment: Experiment, network: Network) -> None:
        if len(network.hosts) < 2:
            raise Invalid("ping needs a topology with two hosts. Add `topology: single`.")
        if self.pairs and (self.source or self.target):
            raise Invalid("replaces source and target. Remove those, or this.", "pairs")
        for index, (source, target) in enumerate(self.host_pairs(network)):
            at = ("pairs", index) if self.pairs else None
            network.host(source, *(at or ["source"]))
            network.host(target, *(at or ["target"]))
            if source == target:
                raise Invalid(f"{source} would ping itself. Name two hosts.", *(at or ["target"]))
            if (source, target) in self.pairs[:index]:
                raise Invalid("is listed twice. Keep one.", "pairs", index)
            if network.floor_ms(source, target) >= self.timeout * 1000:
                raise Invalid("is shorter than the links' round trip. Raise it.", "timeout")
        self.metrics()
        for key, program in numbered(self.background):
            program.check_hosts(network, self.host_pairs(network)[0], *key)
        if self.count * max(1, len(self.pairs)) > limits.PROBES:
            raise Invalid(f"over the limit of {limits.PROBES:,} probes a trial. Lower it.", "count")
        if self.count * self.interval > limits.SAMPLING_SECONDS:
            raise Invalid("at this interval, over the limit of 24 h a trial. Lower it.", "count")
        for event in experiment.events:
            if event.at >= round(self.count * self.interval, 9):
                pings, due = map(format_duration, (self.count * self.interval, event.at))
                message = f'the pings end after {pings}, and "{event.text}" is at {due}. Raise it.'
                raise Invalid(message, "count")

    def measure(self, lab: Lab) -> Measurement:
        pairs = self.host_pairs(lab.network)
        prober = Prober(lab, (source for source, _ in pairs), self.size)
        warmups = [
            [self._warm_up(lab, prober, *pair) for _ in range(self.warmup)] for pair in pairs
        ]
        dscps = itertools.cycle(range(1, 64) if self.fresh_flows else [0])
        schedule = sorted(
            (offset, pair)
            for n, pair in enumerate(pairs)
            for offset in self._offsets(n / len(pairs))
        )
        probes = lab.probes = []
        lab.turns.keep()  # The interval is part of the experiment, so no probe waits for a turn.
        with background.background(lab, self.background, pairs[0]) as load, lab.sampling():
            moment = lab.turns.slots(step=self.interval / len(pairs))
            for offset, pair in schedule:
                prober.listen(moment(offset))
                probes.append(prober.send(*pair, next(dscps)))
            prober.listen(time.monotonic() + self.timeout, probes)
        trial = self._summarize(
            probes, [waits[0] for waits in warmups if waits], lab.events.start_ns
        )
        if not trial.counters["received"]:
            cause = why_no_reply(lab, prober, *pairs[0])
            trial.problems.append(f"none of the {len(probes)} pings got a reply. {cause}")
        elif lab.events.occurred and ends_in_an_outage(trial.samples):
            trial.warnings.append(
                "Replies had not come back when the pings ended, so outage_ms is only a lower "
                "bound. If they should, raise workload.count."
            )
        trial.samples += load.samples
        trial.facts |= load.facts
        trial.warnings += load.warnings
        # A load may cause packet-ins of its own, as an unfinished warm-up does.
        warmup = 0 if self.background else self.warmup
        trial.problems += contradictions(lab, probes, warmup, self.fresh_flows)
        return trial

    def _offsets(self, phase: float) -> Iterator[float]:
        """Send times. The first waits too, so that it finds the switch as idle as the others do."""
        offset = phase * self.interval
        for _ in range(self.count):
            poisson = self.spacing == "poisson"
            offset += random.expovariate(1 / self.interval) if poisson else self.interval
            yield offset

    def _warm_up(self, lab: Lab, prober: Prober, source: str, target: str) -> float:
        """Ping until there is a reply. Returns the milliseconds that took, lost tries and all."""
        round_trip = lab.network.floor_ms(source, target) / 1000
        tries = [prober.send(source, target)]
        give_up = time.monotonic() + 3 * self.timeout
        # A second probe would wake a slow switch, so the first gets time to come back alone.
        prober.listen(time.monotonic() + round_trip + min(self.timeout, _FIRST_TRY), tries)
        while not (answered := next((probe for probe in tries if probe.received_ns), None)):
            if time.monotonic() > give_up:
                lab.check_health()
                raise MeasureError(
                    f"{source} gets no reply from {target} in {3 * self.timeout:g} s. "
                    + why_no_reply(lab, prober, source, target)
                )
            tries.append(prober.send(source, target))
            prober.listen(time.monotonic() + _RETRY)
        prober.listen(time.monotonic() + answered.rtt_ms / 1000, tries)
        prober.listen(time.monotonic() + _WARMUP_PAUSE)
        return round((answered.received_ns - tries[0].sent_ns) / 1e6, 3)

    def _summarize(self, probes: list[Probe], first_ms: list[float], start_ns: int) -> Measurement:
        def times(chosen: list[Probe]) -> list[float]:
            return [round((probe.sent_ns - start_ns) / 1e9, 6) for probe in chosen]

        trial = Measurement()
        by_pair: dict[tuple[str, str], list[Probe]] = {}
        for probe in probes:
            by_pair.setdefault((probe.source, probe.target), []).append(probe)
        for (source, target), sent in by_pair.items():
            answered = [probe for probe in sent if probe.received_ns]
            series = f"{source} → {target}"
            rtts = [probe.rtt_ms for probe in answered]
            loss = 100 * (1 - len(answered) / len(sent))
            trial.samples += [
                Samples(metric="rtt_ms", series=series, values=rtts, times_s=times(answered)),
                Samples(metric="loss_pct", series=series, values=[round(loss, 6)]),
            ]
            if lost := times([probe for probe in sent if not probe.received_ns]):
                ones = [1.0] * len(lost)
                trial.samples += [
                    Samples(metric=LOST_PROBE, series=series, values=ones, times_s=lost)
                ]
        rtts = trial.values("rtt_ms")
        trial.counters = {
            "sent": len(probes),
            "received": len(rtts),
            "lost": len(probes) - len(rtts),
            "duplicates": sum(probe.duplicates for probe in probes),
            "late": sum(rtt > self.timeout * 1000 for rtt in rtts),
        }
        trial.work = len(probes)
        figures = {"outage_ms": [max(map(outage_ms, by_pair.values()))]}
        if first_ms:
            figures["first_packet_ms"] = first_ms
        extracted = {name for program in self.background for name in program.extract}
        trial.samples += (
            Samples(metric=name, values=figures[name]) for name in figures if name not in extracted
        )
        return trial
