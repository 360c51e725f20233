"""Names the commits that changed an experiment's result."""

import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ovslab.builds.cache import fingerprint
from ovslab.builds.options import BuildOptions
from ovslab.commands.bisect_suite import SuiteBisector
from ovslab.commands.options import Options
from ovslab.errors import InputError, suggest
from ovslab.measure import journal
from ovslab.progress import SILENT, Progress
from ovslab.results.bisection import Bisection, Sought
from ovslab.results.suite_search import SuiteBisection
from ovslab.runner.plan import Plan
from ovslab.runner.suite import load_suite
from ovslab.search.bisect.bisector import Bisector
from ovslab.search.bisect.commit_range import CommitRange
from ovslab.stats.sequential import SEARCH_PAIRS


def bisect(
    experiment: str | Path | Plan,
    repo: str | Path,
    good: str,
    bad: str,
    *,
    find: Sought = "regression",
    settings: Sequence[str] = (),
    metric: str | Sequence[str] | None = None,
    stat: str | None = None,
    threshold: str | None = None,
    first_parent: bool = False,
    paths: Sequence[str] = (),
    profile: bool | None = None,
    max_pairs: int = SEARCH_PAIRS,
    budget_s: float | None = None,
    build: BuildOptions | None = None,
    pox: Path | None = None,
    scheduler: str | None = None,
    tls: Path | None = None,
    out: Path | None = None,
    fresh: bool = False,
    progress: Progress = SILENT,
    command: str = "",
) -> Bisection | SuiteBisection:
    """`good` is the older end, also when the search is for an improvement.

    Each culprit gets a brief profile; with `profile` a thorough one, and with False none.

    After Ctrl-C the result is `interrupted`. Then, or when the budget ended it, the same call
    goes on from where this one stopped, unless it is `fresh`.
    """
    options = Options.among(locals())
    if find not in (known := ("regression", "improvement")):
        raise InputError(f'--find: cannot find "{find}". {suggest(find, known)}')
    if suite := load_suite(experiment, settings):
        options.require_use(suite.plans, is_suite=True)
        builder = options.builder(repo)
        commits = CommitRange.read(builder.repository, good, bad, first_parent, paths)
        where: dict[str, Any] = {"find": find, "first_parent": first_parent, "paths": paths}
        where |= {"profile": profile}
        search: Any = functools.partial(bisect, repo=repo, good=good, bad=bad, **where)
        return SuiteBisector(suite, options, commits, str(repo), builder, find, search).run()
    plan = options.one_point(experiment)
    plan.control()  # A twin that does not load is better known now.
    criteria, builder = options.criteria(plan), options.builder(repo)
    commits = CommitRange.read(builder.repository, good, bad, first_parent, paths)
    with options.executor(builder, plan, commits.graph.commits) as executor:
        job = Bisector(
            plan, criteria, commits, builder, executor, find, max_pairs, progress, profile
        )
        place = pox or os.environ.get("POX_HOME"), executor.one_machine
        keys = [fingerprint(key, *place) for key in job.keys]
        folder = journal.folder_for(f"bisect-{plan.name}", keys, out, fresh)
        return job.run(folder, options.deadline, options.command, keys)
