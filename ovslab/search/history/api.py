"""Measures a range of commits, and reports where the metric changed."""

import math
import re
import time
from collections.abc import Sequence
from pathlib import Path

from ovslab.builds.builder import Builder
from ovslab.builds.options import BuildOptions
from ovslab.builds.repository import Repository
from ovslab.progress import SILENT, Progress
from ovslab.results.criterion import Criterion
from ovslab.results.history import History
from ovslab.runner.ab import check_most_pairs, check_one_point
from ovslab.runner.plan import load_plan
from ovslab.search.history.selection import Selection
from ovslab.search.history.watch import Watch
from ovslab.search.machines import Machines
from ovslab.stats.verdict import SEARCH_PAIRS


def history(
    experiment: str | Path,
    repo: str | Path,
    revisions: str,
    *,
    every: int = 1,
    tags: str | None = None,
    reference: str | None = None,
    bisect: bool = False,
    settings: Sequence[str] = (),
    metric: str | None = None,
    stat: str | None = None,
    threshold: str | None = None,
    max_pairs: int = SEARCH_PAIRS,
    budget_s: float | None = None,
    build: BuildOptions | None = None,
    pox: Path | None = None,
    scheduler: str | None = None,
    tls: Path | None = None,
    out: Path | None = None,
    progress: Progress = SILENT,
    command: str = "",
) -> History:
    """`revisions` is OLD..NEW. `tags` is a pattern, such as "*", of the tags to measure instead.

    `out` is the store too: a call adds only what it lacks, and calls a change `new` only once.
    After Ctrl-C the result is `interrupted`, and nothing counts as reported.
    """
    deadline = math.inf if budget_s is None else time.monotonic() + budget_s
    machines = Machines.choose(scheduler, tls)
    plan = load_plan(experiment, settings)
    criterion = Criterion.choose(plan.metrics, metric, stat, threshold)
    check_most_pairs(max_pairs)
    check_one_point(plan)
    repository = Repository.open(repo, build, progress)
    builder = Builder(repository, build or BuildOptions(), progress)
    selection = Selection.read(repository, revisions, every, tags)
    folder = out or Path("results", "history-" + re.sub(r"[^\w.+-]+", "_", plan.name))
    watch = Watch(plan, criterion, selection, builder, folder, reference, bisect, max_pairs)
    with machines.executor(builder, plan, watch.commits_needed(), pox, progress) as executor:
        return watch.run(executor, deadline, progress, command)
