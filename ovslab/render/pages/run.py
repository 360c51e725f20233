"""Makes the page of a run, and of a sweep."""

import contextlib
import math
from pathlib import Path
from typing import Any, Literal

from ovslab.errors import InputError
from ovslab.render.charts import NO_MARKS, Marks, sweep_chart
from ovslab.render.drawing import as_probed
from ovslab.render.html import Page
from ovslab.render.run_text import event_rows, headline, point_rows, table_rows
from ovslab.results import store
from ovslab.results.metrics import OF_EVERY_RUN
from ovslab.results.model import LOST_PROBE, Chart, Run, Summary, Trial
from ovslab.results.sweep import Sweep

_MOST_TRIAL_ROWS, _MOST_CURVES = 200, 12


def standing(result: Run | Sweep) -> tuple[str, Literal["good", "bad", "unsure", "plain"]]:
    if result.problems:
        return "invalid trials", "bad"
    if result.interrupted:
        return "interrupted", "unsure"
    if not result.expectations:
        return "", "bad" if result.unrecovered else "plain"
    met = all(expectation.met for expectation in result.expectations)
    return ("as expected", "good") if met else ("expectation failed", "bad")


def single(folder: Path) -> Page:
    run = store.load(folder, Run)
    metric = run.metric_info[run.main_metric]
    trials = [
        (trial, Summary.of(trial.values(run.main_metric), metric.unit))
        for trial in run.trials[:_MOST_TRIAL_ROWS]
    ]
    context = {"metric": metric, "trials": trials, **_in_order(run)}
    context["table"] = table_rows(run.valid_trials[-1]) if run.valid_trials else []
    context["own_charts"] = _own_charts(run.valid_trials[-1]) if run.valid_trials else []
    context |= {"events": event_rows(run), "logs": _logs(run, folder), "network": as_probed(run)}
    return Page("run.html.j2", run, headline(run), *standing(run), context=context)


def _logs(run: Run, folder: Path) -> dict[int, list[str]]:
    """The names of each trial's files."""
    return {
        trial.number: sorted(f.name for f in folder.glob(f"logs/trial-{trial.number}/*"))
        for trial in run.trials[:_MOST_TRIAL_ROWS]
    }


def _in_order(run: Run) -> dict[str, Any]:
    """The main metric's samples by series, and what happened, with the trials laid end to end."""
    by_trial = [
        (trial, [s for s in trial.samples if s.metric == run.main_metric and s.values])
        for trial in run.valid_trials
    ]
    timed = all(samples.times_s for _, own in by_trial for samples in own)
    series: dict[str, tuple[list[float], list[float]]] = {}
    marks, dividers, start = Marks(), [], 0.0
    for trial, own in by_trial:
        end = start
        for samples in own:
            offsets = samples.times_s if timed else range(1, len(samples.values) + 1)
            xs, ys = series.setdefault(samples.series, ([], []))
            xs += (round(start + offset, 6) for offset in offsets)
            ys += samples.values
            end = max(end, xs[-1])
        if own:
            end = _mark(marks, trial, start, end, bool(run.floor_ms)) if timed else end
            gap = (end - start) / len(own[0].values)
            dividers.append(end + gap / 2)
            start = end + gap if timed else end
    return {
        "over_time": series,
        "distributions": {name: ys for name, (_, ys) in series.items()},
        "dividers": dividers[:-1],
        "marks": marks,
        "time_label": "seconds of sampling" if timed else "sample",
    }


def _mark(marks: Marks, trial: Trial, start: float, end: float, has_floor: bool) -> float:
    """Add a trial that is drawn from `start`. Returns its end, which a mark may move."""
    lost = [round(start + t, 6) for s in trial.samples if s.metric == LOST_PROBE for t in s.times_s]
    marks.lost += lost
    times = [round(start + event.at_s, 6) for event in trial.events]
    for event, time in zip(trial.events, times, strict=True):
        marks.events.setdefault(event.text, []).append(time)
    end = max([end, *lost, *times])
    if has_floor and any(event.floor_ms != event.floor_before_ms for event in trial.events):
        floors = [trial.events[0].floor_before_ms, *(event.floor_ms for event in trial.events)]
        steps = zip([start, *times, end], [*floors, floors[-1]], strict=True)
        marks.floors += [(time, floor or 0) for time, floor in steps]
    return end


def _own_charts(trial: Trial) -> list[tuple[Chart, Marks]]:
    """A workload's, with the events marked on those that run along the time of sampling."""
    marks = Marks()
    for event in trial.events:
        marks.events.setdefault(event.text, []).append(event.at_s)
    return [(chart, marks if chart.over_time else NO_MARKS) for chart in trial.charts]


def sweep(folder: Path) -> Page:
    result = store.load(folder, Sweep)
    values = [point.values for point in result.points]
    charts = []
    for index, (name, metric) in enumerate(result.metric_info.items()):
        tail = index == 0 and len(values[0]) == 1 and metric.better == "lower"
        series = {
            statistic: [getattr(p.metrics.get(name), statistic, None) for p in result.points]
            for statistic in (["median", "p95"] if tail else ["median"])
        }
        is_minor = name in OF_EVERY_RUN and not metric.guard and name not in result.featured
        if index == 0 or (any(series["median"]) and not is_minor):
            charts.append(sweep_chart(values, series, metric))
    parts = [folder / Path(point.folder).name for point in result.points]
    context = {
        "charts": charts,
        "by_point": lambda: _by_point(result),  # Only a page that is drawn reads the samples.
        "name": next(iter(result.metric_info)),
        "table": point_rows(result),
    }
    return Page("sweep.html.j2", result, headline(result), *standing(result), context, parts)


def _by_point(result: Sweep) -> dict[str, list[float]]:
    """The main metric's samples. Of many points, some that are evenly spread."""
    name, curves = next(iter(result.metric_info)), {}
    measured = [point for point in result.points if name in point.metrics and point.metrics[name].n]
    for point in measured[:: math.ceil(len(measured) / _MOST_CURVES) or 1]:
        with contextlib.suppress(InputError):  # The page names a damaged point anyway.
            run = store.load(Path(str(result.path), Path(point.folder).name), Run)
            curves[point.label] = run.values(name)
    return curves
