"""A run or a sweep, in words and for the terminal."""

from ovslab.render import text
from ovslab.render.breakdown import STAGES
from ovslab.results.model import Metric, Run, Summary, Sweep
from ovslab.stats.summary import STATISTICS
from ovslab.units import format_number, format_quantity

_HISTOGRAM_FROM = 8


def headline(result: Run | Sweep) -> str:
    name, metric = next(iter(result.metric_info.items()))
    if isinstance(result, Sweep):
        return _sweep_headline(result, name, metric)
    summary = result.metrics.get(name)
    if not summary or not summary.n:
        return "Nothing was measured"
    median, p95 = (format_quantity(v, metric.unit) for v in (summary.median, summary.p95))
    tail = f", p95 {p95}" if metric.better == "lower" and summary.n >= 20 else ""
    floor = f" (floor {result.floor_ms:g} ms)" if result.floor_ms else ""
    return f"Median {metric.label} {median}{tail}{floor}"


def _sweep_headline(sweep: Sweep, name: str, metric: Metric) -> str:
    medians = sorted(
        (median, point.label)
        for point in sweep.points
        if name in point.metrics and (median := point.metrics[name].median) is not None
    )
    if not medians:
        return "Nothing was measured"
    ends = [f"{format_quantity(m, metric.unit)} ({at})" for m, at in (medians[0], medians[-1])]
    return f"Median {metric.label} from {ends[0]} to {ends[1]}"


def describe(result: Run | Sweep) -> str:
    parts = [headline(result)]
    parts += _sweep_figures(result) if isinstance(result, Sweep) else _run_figures(result)
    notes = [f"{'met' if e.met else 'FAILED'}: {e.text}" for e in result.expectations]
    notes += [f"INVALID {problem}" for problem in result.problems]
    if result.interrupted:
        notes.append("Interrupted: the finished trials are saved.")
    return "\n\n".join(filter(None, [*parts, "\n".join(notes)]))


def _row(label: str, summary: Summary) -> list[object]:
    return [label, f"{summary.n:,}", *(format_number(getattr(summary, s)) for s in STATISTICS)]


def _run_figures(run: Run) -> list[str]:
    if not run.valid_trials:
        return []
    rows = [_row(name, summary) for name, summary in run.metrics.items()]
    parts = [text.table([[f"{len(run.valid_trials)} valid trials", "n", *STATISTICS], *rows])]
    values = run.values(run.main_metric)
    if len(values) >= _HISTOGRAM_FROM and min(values) < max(values):
        parts.append(text.histogram(values, run.metric_info[run.main_metric].unit))
    if run.breakdown_ms:
        total = sum(run.breakdown_ms.values())
        stages = [
            [STAGES[stage], f"{ms:.3f}", f"{ms / total:.0%}"]
            for stage, ms in run.breakdown_ms.items()
        ]
        parts.append(text.table([["mean per ping", "ms", "share"], *stages]))
    facts = [f"{name} {count:,}" for name, count in run.counters.items()]
    if firsts := [
        t.facts["first_packet_ms"] for t in run.valid_trials if "first_packet_ms" in t.facts
    ]:
        shown = ", ".join(format_number(float(first or 0)) for first in firsts[:5])
        facts.append(f"\nfirst packet, not in the figures: {shown} ms")
    return [*parts, ", ".join(facts).replace(", \n", "\n")]


def _sweep_figures(sweep: Sweep) -> list[str]:
    name = next(iter(sweep.metric_info))
    rows = [_row(p.label, p.metrics[name]) for p in sweep.points if name in p.metrics]
    return [text.table([[name, "n", *STATISTICS], *rows])] if rows else []
