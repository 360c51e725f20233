"""An experiment's `expect:` limits, and whether a run met them."""

from dataclasses import dataclass

from ovslab import units
from ovslab.errors import suggest
from ovslab.results.criterion import OUTAGE
from ovslab.results.model import Expectation, Metric, Run
from ovslab.schema.experiment import Limit
from ovslab.schema.model import Invalid, fold
from ovslab.stats.estimate import STATISTICS

_COUNTER = Metric(label="", unit="")


@dataclass(frozen=True)
class Bound:
    group: str  # A metric, or "counters".
    figure: str
    value: float
    upper: bool
    unit: str

    def judge(self, run: Run) -> Expectation:
        found: float | None
        if self.group == "counters":
            found = run.counters.get(self.figure)
        else:
            found = getattr(run.metrics.get(self.group), self.figure, None)
        met = found is not None and (found <= self.value if self.upper else found >= self.value)
        shown = "not measured" if found is None else f"{found:.6g} {self.unit}".strip()
        if self.group == OUTAGE and self.upper and run.unrecovered:
            met, shown = False, "without end"
        side, limit = "most" if self.upper else "least", f"{self.value:g} {self.unit}".strip()
        text = f"{self.group}.{self.figure} is {shown}; expected at {side} {limit}"
        return Expectation(text=text, met=met)


def read_bounds(expect: dict[str, dict[str, Limit]], metrics: dict[str, Metric]) -> list[Bound]:
    bounds = []
    for group, figures in expect.items():
        metric = {**metrics, "counters": _COUNTER}.get(fold(group))
        if not metric:
            raise Invalid(f"no such metric. {suggest(group, [*metrics, 'counters'])}", group)
        for figure, limit in figures.items():
            if metric is not _COUNTER and fold(figure) not in STATISTICS:
                raise Invalid(f"no such figure. {suggest(figure, STATISTICS)}", group, figure)
            sides = ((limit.min, False), (limit.max, True), (limit.worst, metric.better == "lower"))
            try:
                bounds += [
                    Bound(fold(group), fold(figure), amount(text, metric.unit), upper, metric.unit)
                    for text, upper in sides
                    if text is not None
                ]
            except ValueError:
                message = f"write a number{f' of {metric.unit}' * bool(metric.unit)}"
                raise Invalid(f"{message}, or {{min: 40, max: 50}}.", group, figure) from None
    return bounds


def amount(text: str, unit: str) -> float:
    try:
        return float(text.removesuffix(unit))
    except ValueError:
        if unit != "ms":
            raise
        return units.parse_duration(text) * 1000
