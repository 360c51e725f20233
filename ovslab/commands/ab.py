"""Compares two builds, or two settings, on pairs of trials."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ovslab.builds.cache import fingerprint
from ovslab.builds.options import BuildOptions
from ovslab.commands import ab_builds
from ovslab.commands.options import Options
from ovslab.commands.profiling import profile_rows
from ovslab.comparison.table import Row, Table
from ovslab.errors import InputError
from ovslab.lab.abilities import abilities
from ovslab.measure import journal
from ovslab.measure.journal import Journal
from ovslab.measure.keys import TrialKey, criteria_name
from ovslab.measure.local import LocalExecutor, Side
from ovslab.measure.session import Session
from ovslab.observers import capturing
from ovslab.progress import SILENT, Progress
from ovslab.redaction import redacted
from ovslab.results.comparison import Comparison, ComparisonTable
from ovslab.runner.bench import RunOptions, describe
from ovslab.runner.plan import Plan, load_plan
from ovslab.runner.suite import Suite, load_suite, why_skipped
from ovslab.stats.sequential import AB_PAIRS


def ab(
    experiments: str | Path | Suite | Sequence[str | Path],
    base: str = "system",
    head: str = "system",
    *,
    settings: Sequence[str] = (),
    base_settings: Sequence[str] = (),
    head_settings: Sequence[str] = (),
    metric: str | Sequence[str] | None = None,
    stat: str | None = None,
    threshold: str | None = None,
    one_sided: bool = False,
    fail_fast: bool = False,
    each: bool = False,
    base_name: str | None = None,
    head_name: str | None = None,
    explain: bool = False,
    profile: bool = False,
    max_pairs: int = AB_PAIRS,
    budget_s: float | None = None,
    build: BuildOptions | None = None,
    pox: Path | None = None,
    out: Path | None = None,
    fresh: bool = False,
    progress: Progress = SILENT,
    command: str = "",
) -> Comparison | ComparisonTable:
    """A suite, several experiments, a sweep or `each` give a table, with one error rate.

    Ctrl-C ends the trials early: the result is then `interrupted`. Then, or when the budget ended
    them, the same call goes on from where this one stopped, unless it is `fresh`.
    """
    options = Options.among(locals())
    if each and (base_settings or head_settings):
        raise InputError(
            "--each compares commits, so both sides need the same settings. Use --set."
        )
    given = (
        [experiments] if isinstance(experiments, str | Path | Suite) else dict.fromkeys(experiments)
    )
    if not given:
        raise InputError("Name an experiment. `ovslab list` shows them.")
    loaded = [load_suite(one, settings) or load_plan(str(one), settings) for one in given]
    plans = [plan for one in loaded for plan in (one.plans if isinstance(one, Suite) else [one])]
    is_suite = any(isinstance(one, Suite) for one in loaded)
    options.one_sided |= is_suite
    points = [
        (point, replace(ours, pox=pox), replace(theirs, pox=pox), options.criteria(ours, theirs))
        for plan in plans
        for point, ours, theirs in _points(plan, base_settings, head_settings)
    ]
    options.require_use([plan for _, *sides, _ in points for plan in sides], is_suite)
    abilities()  # Fail before the first build, not after it.

    def labels(base: str, head: str) -> tuple[str, str]:
        base = base_name or " ".join([redacted(base), *base_settings])
        head = head_name or " ".join([redacted(head), *head_settings])
        return (f"{base} (base)", f"{head} (head)") if base == head else (base, head)

    if each:
        chosen = ab_builds.each_commit(base, head, options)
    else:
        chosen = ab_builds.as_given(base, head, options, [*base_settings] != [*head_settings])
    rows: list[Row] = []
    for builds, (point, ours, theirs, criteria) in itertools.product(chosen, points):
        number = f" {len(rows) + 1}" * (len(chosen) * len(points) > 1)
        first, second = labels(builds.base.title, builds.head.title)
        sides = Side(first, ours, builds.base), Side(second, theirs, builds.head)
        about = {"experiment": ours.name, "point": point, **builds.about}
        key = TrialKey("ab", f"base{number}", f"head{number}")
        row = Row(key, sides, criteria, about, builds.warnings, builds.failure, builds.twins())
        row.untested = builds.untested if ours.fingerprint == theirs.fingerprint else None
        rows.append(in_a_suite(row, builds, options) if is_suite else row)

    session = session_of(rows, RunOptions(pox, capturing(explain)), options)
    name, named = "+".join(dict.fromkeys(one.name for one in loaded)), labels(base, head)
    heading = ComparisonTable(
        name=name, base=named[0], head=named[1], command=options.command, suite=is_suite
    )
    if any(run.environment["datapath"] == "kernel" for row in rows for run in row.runs):
        heading.warn(*ab_builds.unmeasured_module(base, head, options))
    heading.key = fingerprint("ab", [_key(row) for row in rows], explain)
    folder = journal.folder_for(f"ab-{name}", [heading.key], out, fresh)
    with journal.claimed(folder, [heading.key]):
        session.resume(Journal(folder, logs="left to the caller"))
        result = Table(rows, heading, each or is_suite, folder, fail_fast).run(session, max_pairs)
        if profile and not result.interrupted:
            profile_rows(result, rows, (base, head), options)
        return result


def in_a_suite(row: Row, builds: ab_builds.Builds, options: Options) -> Row:
    """Leaves it out if its sides are alike, or its base is too old. A head may not be."""
    ours, theirs = (side.plan for side in row.sides)
    if ours.fingerprint == theirs.fingerprint:
        row.twins = builds.twins(ours.programs)
    if row.is_open:
        row.skipped = options.leaves_out(theirs) or why_skipped(ours, builds.base)
    if row.is_open and (lack := why_skipped(theirs, builds.head)):
        row.failure = f"The base can run it, and the head cannot: {lack}"
    return row


def session_of(rows: Sequence[Row], run_options: RunOptions, options: Options) -> Session:
    """Gives each row its runs, so that what cannot run here fails before the first trial."""
    executor = LocalExecutor(options=run_options, progress=options.progress)
    session = Session(executor, Journal(), rows[0].criteria, [], options.progress)
    for row in rows:
        names = row.key.base, row.key.head
        executor.sides.update(zip(names, row.sides, strict=True))
        session.build(names)
        row.runs = session.new_runs(names, row.key.variant) if row.is_open else []
    for line in dict.fromkeys(
        describe(run.environment) for run in next((row.runs for row in rows if row.runs), [])
    ):
        options.progress.say(line)
    session.deadline = options.deadline
    return session


def _key(row: Row) -> list[object]:
    """Equal for rows whose trials may be mixed."""
    sides = [(side.plan.fingerprint, side.installation.stamp) for side in row.sides]
    return [sides, [run.environment for run in row.runs], criteria_name(row.criteria)]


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
    if any(
        ours.workload.metrics().keys() != theirs.workload.metrics().keys()
        for _, ours, theirs in points
    ):
        raise InputError(f"{plan.name}: the sides have different metrics. Give both one workload.")
    return points
