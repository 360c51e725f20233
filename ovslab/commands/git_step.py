"""One step of git's own bisection: the commit under test against the first good one."""

import re
from pathlib import Path
from typing import Literal

from ovslab.commands.ab import in_a_suite, session_of
from ovslab.commands.ab_builds import Builds
from ovslab.commands.options import Options
from ovslab.comparison.table import Row, Table
from ovslab.errors import InputError, MeasureError
from ovslab.measure.keys import TrialKey
from ovslab.measure.local import Side
from ovslab.render.verdict_text import headline
from ovslab.results.comparison import ComparisonTable
from ovslab.runner.bench import RunOptions
from ovslab.runner.suite import load_suite

Mark = Literal["good", "bad", "skip"]


def judge_commit(checkout: Path, experiment: str, options: Options) -> tuple[Mark, str]:
    """The mark and its reason. What is not this commit's fault is raised."""
    suite = load_suite(experiment, options.settings)
    options.one_sided |= bool(suite)
    plans = suite.plans if suite else [options.one_point(experiment)]
    options.require_use(plans, bool(suite))
    criteria, builder = list(map(options.criteria, plans)), options.builder(checkout)
    git = builder.repository.git
    if not (good := re.search(r"^# good: \[(\w+)\]", git.attempt("bisect", "log") or "", re.M)):
        raise InputError("No bisection is under way here. Begin with `git bisect start BAD GOOD`.")
    # With --no-checkout, git leaves HEAD alone and moves BISECT_HEAD.
    tested = git.attempt("rev-parse", "--quiet", "--verify", "BISECT_HEAD") or "HEAD"
    builder.repository.check_submodules([good[1], builder.repository.resolve(tested)])
    base, head = builder.build(good[1]), builder.build(tested)
    if not base.installation:
        raise MeasureError(f"the good end does not build: {base.failure}\nThe log is {base.log}.")
    if not head.installation:
        return "skip", f"it does not build: {head.failure}"
    if head.digest == base.digest:
        return "good", "it builds into the same programs as the good end"
    builds, rows = Builds(base.installation, head.installation), []
    for number, plan in enumerate(plans):
        sides = Side(base.commit[:9], plan, builds.base), Side(head.commit[:9], plan, builds.head)
        key = TrialKey("ab", f"base {number + 1}", f"head {number + 1}")
        row = Row(key, sides, criteria[number], {"experiment": plan.name})
        rows.append(in_a_suite(row, builds, options) if suite else row)
    session = session_of(rows, RunOptions(options.pox), options)
    heading = ComparisonTable(base="", head="")
    table = Table(rows, heading, always_table=True, fail_fast=True).run(session, options.max_pairs)
    assert isinstance(table, ComparisonTable)
    if table.interrupted:
        raise KeyboardInterrupt
    comparison = table.worst
    row = rows[table.comparisons.index(comparison)]
    if row.failure and row.runs and not row.runs[0].trials[-1].valid:
        raise MeasureError(f"the good end does not run: {row.runs[0].trials[-1].first_problem}")
    marks: dict[str, Mark] = {"regression": "bad", "inconclusive": "skip"}
    return marks.get(comparison.verdict, "good"), f"{comparison.name}: " * bool(suite) + headline(
        comparison
    )
