"""One step of git's own bisection: the commit under test against the first good one."""

import re
from pathlib import Path
from typing import Literal

from ovslab.commands.ab_builds import Builds
from ovslab.commands.ab_table import Given, table_of
from ovslab.commands.request import Request
from ovslab.errors import InputError, MeasureError
from ovslab.render.verdict_text import headline
from ovslab.results.comparison import ComparisonTable

Mark = Literal["good", "bad", "skip"]


def judge_commit(checkout: Path, experiment: str, request: Request) -> tuple[Mark, str]:
    """The mark and its reason. What is not this commit's fault is raised."""
    suite, builder = request.suite(experiment), request.builder(checkout)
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
    given = Given(base.commit, name=base.commit[:9]), Given(head.commit, name=head.commit[:9])
    rows = table_of(suite, given, [Builds(base.installation, head.installation)], request)
    rows.always_table = rows.fail_fast = True
    table = rows.run()
    assert isinstance(table, ComparisonTable)
    if table.interrupted:
        raise KeyboardInterrupt
    comparison = table.worst
    row = rows.rows[table.comparisons.index(comparison)]
    if row.failure and row.runs and not row.runs[0].trials[-1].valid:
        raise MeasureError(f"the good end does not run: {row.runs[0].trials[-1].first_problem}")
    marks: dict[str, Mark] = {"regression": "bad", "inconclusive": "skip"}
    name = "" if suite.implicit else f"{comparison.name}: "
    return marks.get(comparison.verdict, "good"), name + headline(comparison)
