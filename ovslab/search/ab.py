"""Compares two builds, or two settings, on interleaved trials."""

import itertools
import math
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ovslab.builds.options import BuildOptions
from ovslab.errors import InputError
from ovslab.lab.abilities import abilities
from ovslab.progress import SILENT, Progress
from ovslab.results.comparison import Comparison, ComparisonTable
from ovslab.results.criterion import Criterion
from ovslab.runner.ab import check_most_pairs
from ovslab.runner.bench import RunOptions
from ovslab.runner.plan import Plan, load_plan
from ovslab.search import matchups
from ovslab.search.board import Board, Case, Row
from ovslab.stats.verdict import AB_PAIRS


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
    cases = [
        Case(point, ours, theirs, Criterion.choose(ours.metrics, metric, stat, threshold))
        for plan in plans
        for point, ours, theirs in _points(plan, base_settings, head_settings)
    ]
    abilities()  # Fail before the first build, not after it.
    options = build or BuildOptions()
    pairings = (matchups.each_commit if each else matchups.as_given)(base, head, options, progress)
    rows = [Row(*parts) for parts in itertools.product(pairings, cases)]
    board = Board(rows, (base, head), (base_settings, head_settings), each, command)
    benches = board.set_up(RunOptions(pox=pox, explain=explain), progress)
    if any(bench.environment["datapath"] == "kernel" for bench in benches):
        board.warnings += matchups.unmeasured_module(base, head, options, progress)
    for line in dict.fromkeys(bench.describe() for bench in benches[:2]):
        progress.say(line)
    return board.run(out, max_pairs, deadline, progress)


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
