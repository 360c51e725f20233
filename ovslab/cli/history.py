"""`ovslab history`."""

from pathlib import Path
from typing import Annotated

import typer

from ovslab.builds.options import BuildOptions
from ovslab.cli import ci, output
from ovslab.cli.build_options import with_build_options
from ovslab.cli.cluster import Scheduler, Tls
from ovslab.cli.common import ExperimentName, Json, Pox, Settings, command_line
from ovslab.cli.judging import Budget, MaxPairs, MetricName, Stat, Threshold, budget_seconds
from ovslab.stats.verdict import SEARCH_PAIRS


@with_build_options
def command(
    experiment: ExperimentName,
    revisions: Annotated[str, typer.Argument(metavar="RANGE", help="Such as v3.1.0..main.")],
    repo: Annotated[str, typer.Option(metavar="DIR", help="A clone of OVS, or its URL.")],
    bisect: Annotated[
        bool, typer.Option("--bisect", help="Narrow each change to its commit, and explain it.")
    ] = False,
    every: Annotated[int, typer.Option(metavar="N", help="Measure every Nth commit.")] = 1,
    tags: Annotated[bool, typer.Option("--tags", help="Measure only tags and the ends.")] = False,
    match: Annotated[
        str | None, typer.Option(metavar="GLOB", help="As --tags, for those named like 'v*.0'.")
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Measured beside each commit. Default: the first ever."),
    ] = None,
    settings: Settings = None,
    metric: MetricName = None,
    stat: Stat = None,
    threshold: Threshold = None,
    max_pairs: MaxPairs = SEARCH_PAIRS,
    budget: Budget = None,
    scheduler: Scheduler = None,
    tls: Tls = None,
    pox: Pox = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            file_okay=False,
            help="The store and its page; keep it between calls. Default: results/history-NAME.",
        ),
    ] = None,
    junit: ci.Junit = None,
    markdown: ci.Markdown = None,
    as_json: Json = False,
    *,
    build_options: BuildOptions,
) -> None:
    """Watch a range of commits for changes. Run it again to add the new ones."""
    from ovslab.render.history_text import describe
    from ovslab.search.history.api import history

    with output.progress() as progress:
        result = history(
            experiment,
            repo,
            revisions,
            every=every,
            tags=match or ("*" if tags else None),
            reference=reference,
            bisect=bisect,
            settings=settings or [],
            metric=metric,
            stat=stat,
            threshold=threshold,
            max_pairs=max_pairs,
            budget_s=budget_seconds(budget),
            build=build_options,
            pox=pox,
            scheduler=scheduler,
            tls=tls,
            out=out,
            progress=progress,
            command=command_line(),
        )
    ci.write(result, junit, markdown)
    output.finish(result, describe(result), as_json, result.exit_code)
