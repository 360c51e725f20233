"""Turns the values of a sweep into a chart's x axis and lines."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

from ovslab import units
from ovslab.render.figure import wants_log
from ovslab.results.model import Chart, Line, Metric

_READERS: list[tuple[Any, float, str]] = [
    (float, 1, ""),
    (units.parse_duration, 1e3, " (ms)"),
    (units.parse_rate, 1e-6, " (Mbit/s)"),
    (units.parse_percent, 1, " (%)"),
]


def _numbers(values: Sequence[Any]) -> tuple[list[Any], str]:
    """Amounts and their unit, if every value is one; else the values as text."""
    for read, scale, unit in _READERS:
        with contextlib.suppress(ValueError):
            return [read(str(value)) * scale for value in values], unit
    return [str(value) for value in values], ""


def sweep_chart(
    points: Sequence[Mapping[str, Any]],
    series: Mapping[str, Sequence[float | None]],
    metric: Metric,
) -> Chart:
    """The first swept key runs along x. Each series, and each value of other keys, is a line."""
    key, *others = points[0]
    xs, unit = _numbers([point[key] for point in points])
    lines: dict[str, list[tuple[Any, float]]] = {}
    for name, ys in series.items():
        for point, x, y in zip(points, xs, ys, strict=True):
            rest = [f"{other.rpartition('.')[2]}={point[other]}" for other in others]
            if y is not None:
                lines.setdefault(", ".join(filter(None, [name, *rest])), []).append((x, y))
    numeric = not isinstance(xs[0], str)
    ordered = {label: sorted(xy) if numeric else xy for label, xy in lines.items()}
    return Chart(
        title=f"{metric.label} over {key}",
        x_label=key + unit,
        y_label=metric.axis_label,
        lines=[
            Line(label=n, x=[x for x, _ in xy], y=[y for _, y in xy]) for n, xy in ordered.items()
        ],
        log_x=numeric and wants_log(xs),
        log_y=numeric and wants_log(y for xy in lines.values() for _, y in xy),
    )
