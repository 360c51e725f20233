"""Measures a range of commits, and reports where the metric changed."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ovslab.builds.options import BuildOptions
from ovslab.commands.history_suite import SuiteWatch
from ovslab.commands.options import Options
from ovslab.progress import SILENT, Progress
from ovslab.results import store
from ovslab.results.history import History
from ovslab.results.suite_search import SuiteHistory
from ovslab.runner.plan import Plan
from ovslab.runner.suite import Suite, load_suite
from ovslab.search.history.selection import Selection
from ovslab.search.history.watch import Watch
from ovslab.stats.sequential import SEARCH_PAIRS


def history(
    experiment: str | Path | Plan,
    repo: str | Path,
    revisions: str,
    *,
    every: int = 1,
    tags: str | None = None,
    reference: str | None = None,
    bisect: bool = False,
    settings: Sequence[str] = (),
    metric: str | Sequence[str] | None = None,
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
    deliver: Callable[[Any], object] | None = None,
) -> History | SuiteHistory:
    """`revisions` is OLD..NEW. `tags` is a pattern, such as "*", of the tags to measure instead.

    `out` is the store too: a call adds only what it lacks, and calls a change `new` only once.
    After Ctrl-C the result is `interrupted`, and nothing counts as reported. Nor does it if
    `deliver`, which gets the result first, raises.
    """
    options = Options.among(locals())
    loaded = load_suite(experiment, settings) or options.one_point(experiment)
    if isinstance(loaded, Suite):
        options.require_use(loaded.plans, is_suite=True)
    for plan in loaded.plans if isinstance(loaded, Suite) else [loaded]:
        options.criteria(plan)  # Bad flags fail before the repository is read.
    builder = options.builder(repo)
    selection = Selection.read(builder.repository, revisions, every, tags)
    folder = out or Path("results", store.folder_name(f"history-{loaded.name}"))

    def watch_of(plan: Plan, place: Path) -> Watch:
        parts = options.one_point(plan), options.criteria(plan), selection, builder
        return Watch(*parts, place, reference, bisect, max_pairs)

    if isinstance(loaded, Suite):
        result = SuiteHistory(
            name=loaded.name,
            description=loaded.description,
            command=options.command,
            repo=builder.repository.location,
            range=selection.text,
        )
        oldest = None if scheduler else builder.build(reference or selection.line[0]).installation
        return SuiteWatch(loaded, options, result, folder, oldest, watch_of).run(deliver)
    watch = watch_of(loaded, folder)
    with options.executor(builder, watch.plan, watch.commits_needed()) as executor:
        return watch.run(executor, options.deadline, progress, options.command, deliver)
