"""Captures a trial's probes, and adds their breakdown to the trial."""

import socket
from collections.abc import Iterable, Sequence

from ovslab.explain import sightings, stages
from ovslab.explain.probe import Probe
from ovslab.lab.capture import Capture
from ovslab.lab.lab import Lab
from ovslab.results.model import Trial

_TOLERATED_REMAINDER = 0.1
_HOST_TURNAROUND_MS = 0.1


class Recorder:
    """Listens at every switch port, and at the targets, whose turnaround is no link's fault."""

    def __init__(self, lab: Lab, targets: Iterable[str]) -> None:
        self.lab = lab
        lab.channel.kept = []
        self._captures = [Capture(socket.IPPROTO_ICMP, lab.frames.append)]
        for target in targets:
            with lab.inside(target):
                self._captures.append(Capture(socket.IPPROTO_ICMP, lab.frames.append))

    def explain(self, probes: Sequence[Probe], trial: Trial) -> None:
        for capture in self._captures:
            capture.drain()
        lab, answered = self.lab, [probe for probe in probes if probe.received_ns]
        if not answered:
            return
        visits = sightings.collect(lab.wiring, list(lab.frames), list(lab.channel.kept or []))
        netem = lab.blueprint.delay == "netem"
        breakdown, trial.hops = stages.break_down(answered, visits, lab.wiring, netem)
        trial.breakdown_ms = breakdown
        tolerated = max(_HOST_TURNAROUND_MS, _TOLERATED_REMAINDER * sum(breakdown.values()))
        if any(capture.dropped for capture in self._captures):
            trial.warnings.append(
                "The capture dropped frames, so the breakdown has gaps. Ping more slowly."
            )
        elif breakdown["unexplained"] > tolerated:
            trial.warnings.append(
                "Over a tenth of the RTT is unexplained: probes were rewritten, or released by "
                "messages that do not name them. Look at them with --pcap."
            )
