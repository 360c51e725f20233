"""How a step is declared, and what follows from that: its metrics, and the steps that run with it.

Each step has figures of its own: a job that grows tenfold would vanish in a trial's total.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from ovslab.results.model import Guard, Metric

_CPU_GUARD = Guard(threshold_pct=40, least=1)
_TIME_GUARD = Guard(threshold_pct=100, least=10)


@dataclass(frozen=True)
class Step:
    """Decorates a method of a `StepTrial`. Steps run in the order in which they are written."""

    label: str  # It completes "CPU to".
    # Earlier steps that make what it works on, and later ones that undo its work or prove it.
    needs: Sequence[str] = ()
    size: str | None = None  # The option that gives its size, if not the workload's usual one.
    once: bool = False  # In a trial. Other steps that follow each other are repeated `runs` times.
    when: Callable[[Any], object] = lambda options: True
    timed: bool = True  # If not, it has no `work`: it prepares, proves or reads.
    guard: Guard | None = None  # Of its CPU time, if not the usual one.
    growth: Guard | None = None  # Of the memory that the switch gains in it.
    metrics: Mapping[str, Metric] = field(default_factory=dict)  # Those that it adds itself.
    name: str = ""
    method: Callable[[Any], None] = lambda trial: None

    def __call__(self, method: Callable[[Any], None]) -> Self:
        """A trailing _ keeps a name apart from those of the trial's helpers."""
        return replace(self, name=method.__name__.rstrip("_"), method=method)


def declared_in(trial: type, options: object) -> list[Step]:
    members = (member for part in trial.__mro__[::-1] for member in vars(part).values())
    return [step for step in members if isinstance(step, Step) and step.when(options)]


def choose(steps: Sequence[Step], only: Iterable[str], without: Iterable[str]) -> list[Step]:
    """Those asked for, by default all, with what they need. None that needs one of `without`."""
    needs = {step.name: step.needs for step in steps}

    def with_needs(name: str) -> set[str]:
        found = [name]
        for one in found:
            found += (need for need in needs[one] if need in needs and need not in found)
        return set(found)

    possible = (group for group in map(with_needs, only or needs) if group.isdisjoint(without))
    chosen = set().union(*possible)
    return [step for step in steps if step.name in chosen]


def cpu(label: str, guard: Guard | None = None, whose: str = "") -> Metric:
    return Metric(
        label=f"{whose}CPU to {label}", unit="ms", guard=guard or _CPU_GUARD, per_work=True
    )


def growth(label: str, guard: Guard) -> Metric:
    """A leak in one step would vanish in the switch's peak."""
    return Metric(label=f"memory gained to {label}", unit="MB", guard=guard)


def metrics_of(steps: Sequence[Step]) -> dict[str, Metric]:
    """A step's duration also shows waiting, which its CPU time does not."""
    timed = [step for step in steps if step.timed]
    duration = Metric(label="", unit="ms", guard=_TIME_GUARD, per_work=True)
    return {
        **{f"{s.name}_cpu_ms": cpu(s.label, s.guard) for s in timed},
        **{
            f"{s.name}_ms": duration.model_copy(update={"label": f"time to {s.label}"})
            for s in timed
        },
        **{f"{s.name}_growth_mb": growth(s.label, s.growth) for s in timed if s.growth},
        **{name: metric for step in steps for name, metric in step.metrics.items()},
    }
