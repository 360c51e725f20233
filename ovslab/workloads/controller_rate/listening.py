"""Passive switches: what the controller sends them each second, and how long a job takes."""

import time
from collections.abc import Callable

from ovslab.errors import MeasureError
from ovslab.lab.sandbox.trigger import Trigger
from ovslab.openflow.simulated.fleet import Fleet
from ovslab.workloads.rates import Timeline

_POLL_SECONDS = 0.05
_NAP_SECONDS = 0.0002  # The most that it adds to a job's time.


class Listener:
    """Counts from the moment it is made."""

    def __init__(self, fleet: Fleet, trigger: Trigger | None) -> None:
        self.fleet = fleet
        self.trigger = trigger
        self.timeline = Timeline(time.monotonic(), fleet.received())
        self.first_at: float | None = None  # When the first flow-mod came.
        self._before = fleet.flow_mods
        fleet.nap = _NAP_SECONDS
        if trigger:
            trigger.pull()

    @property
    def flow_mods(self) -> int:
        return self.fleet.flow_mods - self._before

    def for_seconds(self, seconds: float) -> None:
        end = self.timeline.start + seconds
        self._serve(lambda: False, end)

    def until_flow_mod(self, number: int, timeout: float) -> float:
        """Returns when that one came."""
        self._serve(lambda: self.flow_mods >= number, self.timeline.start + timeout)
        if self.flow_mods < number:
            raise MeasureError(
                f"the switches got {self.flow_mods:,} of {number:,} flow-mods in {timeout:g} s. "
                "Check workload.flows, which counts over all switches, or raise workload.timeout."
            )
        return max(peer.heard_at for peer in self.fleet.peers)

    def _serve(self, done: Callable[[], bool], end: float) -> None:
        start, ends = self.timeline.start, self.timeline.ends
        while not done() and (now := time.monotonic()) < end:
            mark_at = start + (int(ends[-1]) if ends else 0) + 1
            if now >= mark_at:
                self.timeline.mark(self.fleet.received())
            heard = self.fleet.step(min(_POLL_SECONDS, mark_at - now, end - now))
            if self.first_at is None and self.flow_mods:
                self.first_at = min(peer.heard_at for peer in heard)
            if self.trigger and not heard:
                self.trigger.ended()
        self.timeline.mark(self.fleet.received())
