"""What an observer is, and the record that all the observers of a lab write to."""

from collections import Counter
from typing import TYPE_CHECKING, ClassVar

from ovslab.results.model import Observation

if TYPE_CHECKING:
    from ovslab.lab.lab import Lab
    from ovslab.lab.processes import Process


class Observed(Observation):
    """What went on in the lab while a workload sampled."""

    seconds: float = 0.0  # Of its own turns.
    cpu_seconds: float = 0.0  # Of the lab's programs.
    messages: Counter[int] | None = None  # By OpenFlow type; None if we could not count them all.
    nagle_stalls: int = 0
    relay: dict[str, float] = {}


class Observer:
    """It is sent into the lab, and must not wake the switch between `start` and `stop`."""

    needs_frames: ClassVar[bool] = False
    outermost: ClassVar[bool] = False  # It takes time, which the others must not count.

    def prepare(self, lab: "Lab") -> None:
        """None of the lab's programs has started yet."""

    def start(self, lab: "Lab") -> None:
        """Sampling is about to begin."""

    def before_exit(self, lab: "Lab", daemon: "Process") -> None:
        """An event is about to end this daemon or controller, and its counters with it."""

    def after_start(self, lab: "Lab", daemon: "Process") -> None:
        """An event has started this one in its place. It may not answer yet."""

    def stop(self, lab: "Lab") -> None:
        """Sampling has ended: add samples, counters and warnings to `lab.observed`."""

    def finish(self, lab: "Lab") -> None:
        """The workload has returned, and needs the daemons no longer."""
