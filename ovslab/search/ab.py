"""Compares two builds, or two settings, on interleaved trials."""

import contextlib
import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ovslab.builds.options import BuildOptions
from ovslab.errors import InputError
from ovslab.lab.abilities import abilities
from ovslab.progress import SILENT, Progress
from ovslab.results import store
from ovslab.results.comparison import Comparison, ComparisonTable, Side
from ovslab.results.criterion import Criterion
from ovslab.runner.ab import Duel, check_most_pairs, run_duels
from ovslab.runner.bench import Bench, RunOptions
from ovslab.runner.plan import Plan, load_plan
from ovslab.search import matchups
from ovslab.search.matchups import Matchup
from ovslab.stats.verdict import AB_PAIRS


@dataclass(frozen=True)
class _Trialling:
    """One experiment, or one point of a sweep, as each side runs it."""

    point: dict[str, Any]
    base: Plan
    head: Plan
    criterion: Criterion


@dataclass
class _Row:
    matchup: Matchup
    trialling: _Trialling
    duel: Duel | None = None

    @property
    def title(self) -> str:
        point = [f"{key}={value}" for key, value in self.trialling.point.items()]
        return " ".join([(self.matchup.commit or "")[:9], self.trialling.base.name, *point]).strip()

    def comparison(self) -> Comparison:
        matchup, trialling = self.matchup, self.trialling
        result = self.duel.comparison() if self.duel else self._without_trials()
        result.name = result.experiment = trialling.base.name
        result.point, result.commit, result.subject = (
            trialling.point,
            matchup.commit,
            matchup.subject,
        )
        result.warn(*matchup.warnings)
        return result

    def _without_trials(self) -> Comparison:
        matchup, criterion = self.matchup, self.trialling.criterion
        return Comparison(
            kind="ab",
            metric=criterion.metric,
            criterion=criterion,
            base=Side(label=matchup.base.label),
            head=Side(label=matchup.head.label),
            verdict="inconclusive" if matchup.failure else "same",
            failure=matchup.failure,
            notes=[] if matchup.failure else ["builds into the same programs as its parent"],
        )


def ab(
    experiments: str | Path | Sequence[str | Path],
    base: str = "system",
    head: str = "system",
    *,
    settings: Sequence[str] = (),
    base_settings: Sequence[str] = (),
    head_settings: Sequence[str] = (),
    metric: str | None = None,
    stat: str | None = None,
    threshold: str | None = None,
    each: bool = False,
    explain: bool = False,
    max_pairs: int = AB_PAIRS,
    budget_s: float | None = None,
    build: BuildOptions | None = None,
    pox: Path | None = None,
    out: Path | None = None,
    progress: Progress = SILENT,
    command: str = "",
) -> Comparison | ComparisonTable:
    """Several experiments, a sweep or `each` give a table; its rows share the error rate.

    Ctrl-C ends the trials early: the result is then `interrupted`.
    """
    deadline = math.inf if budget_s is None else time.monotonic() + budget_s
    check_most_pairs(max_pairs)
    if each and (base_settings or head_settings):
        raise InputError(
            "--each compares commits, so both sides need the same settings. Use --set."
        )
    names = (
        [experiments] if isinstance(experiments, str | Path) else list(dict.fromkeys(experiments))
    )
    if not names:
        raise InputError("Name an experiment. `ovslab list` shows them.")
    plans = [load_plan(name, settings) for name in names]
    triallings = [
        _Trialling(point, ours, theirs, Criterion.choose(ours.metrics, metric, stat, threshold))
        for plan in plans
        for point, ours, theirs in _points(plan, base_settings, head_settings)
    ]
    abilities()  # Fail before the first build, not after it.
    options = build or BuildOptions()
    pairings = (matchups.each_commit if each else matchups.as_given)(base, head, options, progress)
    rows = [_Row(*parts) for parts in itertools.product(pairings, triallings)]
    is_table = each or len(rows) > 1
    measured = [row for row in rows if row.matchup.needs_trials]
    benches = [_benches(row, RunOptions(pox=pox, explain=explain), progress) for row in measured]
    warnings = []
    if any(bench.environment["datapath"] == "kernel" for bench, _ in benches):
        warnings = matchups.unmeasured_module(base, head, options, progress)
    for line in dict.fromkeys(
        bench.describe() for pair in benches[: 0 if each else 1] for bench in pair
    ):
        progress.say(line)

    name = "+".join(plan.name for plan in plans)
    folder = store.new_folder(f"ab-{name}", out)
    places = (
        [folder / ComparisonTable.folder_of(n) for n in range(len(rows))] if is_table else [folder]
    )
    for row, pair in zip(measured, benches, strict=True):
        labels = _labels(row.matchup, base_settings, head_settings)
        place = next(p for p, other in zip(places, rows, strict=True) if other is row)
        row.duel = Duel(pair, labels, row.trialling.criterion, place, max_pairs, len(measured))

    def save(interrupted: bool = True) -> Comparison | ComparisonTable:
        comparisons = [row.comparison() for row in rows]
        for comparison, place in zip(comparisons, places, strict=True):
            comparison.command, comparison.interrupted = command, interrupted
            comparison.warn(*warnings)
            store.save(comparison, place)
        if not is_table:
            return comparisons[0]
        sides = (" ".join([b, *s]) for b, s in [(base, base_settings), (head, head_settings)])
        table = ComparisonTable(name=name, base=next(sides), head=next(sides), command=command)
        table.comparisons, table.interrupted = comparisons, interrupted
        table.sum_up()
        store.save(table, folder)
        return table

    save()
    with contextlib.suppress(KeyboardInterrupt):
        duels = [(row.title * is_table, row.duel) for row in rows if row.duel]
        run_duels(duels, save, deadline, progress)
        return save(interrupted=False)
    return save()


def _points(
    plan: Plan, base_settings: Sequence[str], head_settings: Sequence[str]
) -> list[tuple[dict[str, Any], Plan, Plan]]:
    base, head = (plan.with_settings(own).points() for own in (base_settings, head_settings))
    if [point for point, _ in base] != [point for point, _ in head]:
        raise InputError(
            f"{plan.name}: --base-set and --head-set leave the sides with different sweeps. "
            "Set a swept key on both sides, or on neither."
        )
    points = [(point, ours, theirs) for (point, ours), (_, theirs) in zip(base, head, strict=True)]
    if any(ours.metrics.keys() != theirs.metrics.keys() for _, ours, theirs in points):
        raise InputError(f"{plan.name}: the sides have different metrics. Give both one workload.")
    return points


def _benches(row: _Row, options: RunOptions, progress: Progress) -> tuple[Bench, Bench]:
    base = Bench(row.trialling.base, row.matchup.base, options, progress)
    return base, Bench(row.trialling.head, row.matchup.head, options, progress)


def _labels(
    matchup: Matchup, base_settings: Sequence[str], head_settings: Sequence[str]
) -> tuple[str, str]:
    base = " ".join([matchup.base.label, *base_settings])
    head = " ".join([matchup.head.label, *head_settings])
    return (f"{base} (base)", f"{head} (head)") if base == head else (base, head)
