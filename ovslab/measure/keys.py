"""The keys by which saved trials, searches and series are found again.

Users keep these for years, so tests/stored pins their encoding. A new field needs a default.
"""

from dataclasses import dataclass
from typing import Literal

from ovslab.builds.builder import Builder
from ovslab.builds.cache import fingerprint
from ovslab.results.criterion import Criteria

Purpose = Literal[
    "ab", "ends", "locating", "confirming", "another step", "explaining", "control",
    "beside the reference", "testing a step", "checking the lab", "profiling",
    "recording the heap",
]  # fmt: skip


@dataclass(frozen=True)
class Variant:
    """Which form of the experiment a trial runs. Figures of two variants never mix."""

    short: bool = False
    explain: bool = False
    control: bool = False
    profile: bool = False


@dataclass(frozen=True)
class TrialKey:
    """What trials were run for. They serve nothing else, which keeps a confirmation fresh."""

    purpose: Purpose
    base: str  # A commit, or the name of a side of `ab`.
    head: str
    variant: Variant = Variant()
    attempt: int = 0
    alone: bool = False  # Single trials, with no trial of the base beside them.


def criteria_name(criteria: Criteria) -> str:
    """Guards and an experiment's own thresholds stay out, so that a release can change them."""
    return " + ".join(f"{c.metric} {c.stat} {criteria.flag_pct:g}%" for c in criteria.asked)


def series_name(experiment: str, builder: Builder) -> str:
    """`experiment` is a plan's fingerprint. It leaves out the compiler, which differs from one CI
    machine to the next.

    A new compiler builds the reference too, and both sides of every test of a step.
    """
    varied = [builder.options.vary, builder.options.ovs] if builder.switch else []
    return f"series-{fingerprint(experiment, builder.recipe.settings(), *varied)[:12]}"
