"""The record that all the observers of a lab write to."""

from collections import Counter

from ovslab.results.model import Observation


class Observed(Observation):
    """What went on in the lab while a workload sampled."""

    seconds: float = 0.0  # Of its own turns.
    cpu_seconds: float = 0.0  # Of the lab's programs.
    messages: Counter[int] | None = None  # By OpenFlow type; None if we could not count them all.
    nagle_stalls: int = 0
    relay: dict[str, float] = {}
