"""Judges two things that were measured apart: saved results, logs or CSV columns."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ovslab.comparison.summary import compare_runs
from ovslab.errors import InputError, name_list
from ovslab.importers.sides import read_side
from ovslab.results import bare_trial
from ovslab.results.comparison import Comparison
from ovslab.results.criterion import Criteria
from ovslab.results.metric_names import Better
from ovslab.results.metrics import OF_EVERY_RUN
from ovslab.results.model import Metric, Run
from ovslab.units import factor_between


def compare(
    base: Run | Path | str,
    head: Run | Path | str,
    *,
    metric: str | Sequence[str] | None = None,
    stat: str | None = None,
    threshold: str | None = None,
    one_sided: bool = False,
    skip: int = 0,
    better: Better | None = None,
) -> Comparison:
    """A side is a run, or the path of a saved result, of a log or FILE.csv:COLUMN.

    `skip` and `better` apply to sides that are read from files. Nothing is saved.
    """
    runs = [s if isinstance(s, Run) else read_side(str(s), skip, better) for s in (base, head)]
    labels = [_label(side, run) for side, run in zip((base, head), runs, strict=True)]
    if labels[0] == labels[1]:
        labels = [f"{labels[0]} (base)", f"{labels[1]} (head)"]
    for run, label in zip(runs, labels, strict=True):
        if not run.valid_trials:
            problem = run.trials[0].first_problem if run.trials else "it has none"
            raise InputError(f"{label}: has no valid trial ({problem}). Run it again.")
    units = [run.metric_info[run.main_metric].unit for run in runs]
    runs = _alike(runs, labels)
    shared = {
        name: info for name, info in runs[0].metric_info.items() if name in runs[1].metric_info
    }
    stated = runs[1].spec.get("judge", [])
    criteria = Criteria.choose(shared, metric, stat, threshold, stated, one_sided)
    if not metric:  # A guard that only the base has is not cleared either.
        own = Criteria.choose(runs[0].metric_info).guards
        lacking = (guard for guard in own if guard.info.guard and guard.metric not in shared)
        criteria = replace(criteria, guards=(*criteria.guards, *lacking))
    if all(
        run.valid and _is_column(run) and len(run.values(run.main_metric)) == len(run.trials)
        for run in runs
    ):
        criteria = replace(criteria, guards=())  # A row cannot break, and has no tail.
    comparison = compare_runs(runs[0], runs[1], criteria, (labels[0], labels[1]))
    comparison.name = f"{labels[0]} vs {labels[1]}"
    if any(units) and not all(units) and not runs[units.index("")].spec:
        comparison.warn(
            f"{labels[units.index('')]} states no unit. It is taken to be {max(units)}."
        )
    _add_cautions(comparison)
    return comparison


def _label(side: Run | Path | str, run: Run) -> str:
    if isinstance(side, Run):
        return Path(run.path).name if run.path else run.name or "run"
    return Path(run.path).name if run.path else run.name


def _is_column(run: Run) -> bool:
    return not run.spec and len(run.metric_info) == 1


def _alike(runs: list[Run], labels: list[str]) -> list[Run]:
    """The runs with a metric in common. A CSV column stands for the other side's main metric."""
    base, head = (run.metric_info for run in runs)
    shared = base.keys() & head.keys()
    # Results of any two workloads share the observers' metrics.
    has_main = any(run.main_metric in shared for run in runs) or shared - OF_EVERY_RUN.keys()
    if has_main and all(base[name].unit == head[name].unit for name in shared):
        return runs
    columns = list(map(_is_column, runs))
    if not any(columns):
        raise InputError(
            f"{labels[0]} measures {name_list(base, most=4)}, but {labels[1]} measures "
            f"{name_list(head, most=4)}. Compare two results of one workload."
        )
    model = runs[1] if columns == [True, False] else runs[0]
    name, info = model.main_metric, model.metric_info[model.main_metric]
    if all(columns) and name not in head:
        info = info.model_copy(update={"label": "value"})
    return [
        _renamed(run, label, name, info) if is_column else run
        for run, label, is_column in zip(runs, labels, columns, strict=True)
    ]


def _renamed(column: Run, label: str, name: str, info: Metric) -> Run:
    own, factor = column.metric_info[column.main_metric], 1.0
    if own.unit and info.unit and own.unit.lower() != info.unit.lower():
        try:
            factor = factor_between(own.unit, info.unit)
        except ValueError:
            raise InputError(
                f'{label}: is in "{own.unit}", but the other side is in "{info.unit}". '
                "Compare like with like."
            ) from None
    if own.better != info.better:
        raise InputError(
            f"{label}: {own.better} seems better here, but {info.better} on the other side. "
            "Say which with --better lower|higher."
        )
    samples = [trial.values(column.main_metric) for trial in column.valid_trials]
    broken = [trial for trial in column.trials if not trial.valid]
    column = column.model_copy(update={"metric_info": {name: info}})
    bare_trial.fill(column, ([factor * value for value in values] for values in samples))
    column.trials += broken
    return column


def _add_cautions(comparison: Comparison) -> None:
    sides = (comparison.base, comparison.head)
    for side in sides:
        if not side.figures and comparison.criterion.metric != "loss_pct":
            comparison.warn(f"{side.label} has no sample of {comparison.metric}.")
    if lone := [side.label for side in sides if len(side.figures) == 1]:
        comparison.warn(
            f"Only one trial in {' and in '.join(lone)}, so its samples were judged. They do not "
            "show how much one trial differs from the next: only a large change can be told."
        )
    if comparison.differences:
        comparison.warn(f"The sides differ in {'; '.join(comparison.differences)}.")
    comparison.warn(
        "The sides were measured apart, so a drift of the machine would look like a change."
    )
    if comparison.verdict == "inconclusive":
        comparison.notes.append("`ovslab ab` measures both sides together, until it can tell.")
