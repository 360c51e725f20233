"""`ovslab bisect`."""

from typing import Annotated, Literal

import typer

from ovslab.builds.options import BuildOptions
from ovslab.cli import output
from ovslab.cli.build_options import with_build_options
from ovslab.cli.cluster import Scheduler, Tls
from ovslab.cli.common import ExperimentName, Json, Out, Pox, Settings, command_line
from ovslab.cli.judging import Budget, MaxPairs, MetricName, Stat, Threshold, budget_seconds
from ovslab.errors import Exit
from ovslab.stats.verdict import SEARCH_PAIRS


@with_build_options
def command(
    experiment: ExperimentName,
    repo: Annotated[str, typer.Option(metavar="DIR", help="A clone of OVS, or its URL.")],
    good: Annotated[str, typer.Option(metavar="REV", help="The end before the change.")],
    bad: Annotated[str, typer.Option(metavar="REV", help="The end after the change.")],
    find: Annotated[
        Literal["regression", "improvement"],
        typer.Option(case_sensitive=False, help="The kind of change to look for."),
    ] = "regression",
    first_parent: Annotated[
        bool, typer.Option("--first-parent", help="Take each merge as one commit.")
    ] = False,
    paths: Annotated[
        list[str] | None,
        typer.Option("--path", metavar="PATH", help="Suspect only commits that touch this."),
    ] = None,
    settings: Settings = None,
    metric: MetricName = None,
    stat: Stat = None,
    threshold: Threshold = None,
    max_pairs: MaxPairs = SEARCH_PAIRS,
    budget: Budget = None,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Start again instead of resuming. Builds stay cached.")
    ] = False,
    scheduler: Scheduler = None,
    tls: Tls = None,
    pox: Pox = None,
    out: Out = None,
    as_json: Json = False,
    *,
    build_options: BuildOptions,
) -> None:
    """Name the commits that changed an experiment's result. Run it again to resume."""
    from ovslab.render.bisect_terminal import describe
    from ovslab.search.bisect import bisect

    with output.progress() as progress:
        result = bisect(
            experiment,
            repo,
            good,
            bad,
            find=find,
            settings=settings or [],
            metric=metric,
            stat=stat,
            threshold=threshold,
            first_parent=first_parent,
            paths=paths or [],
            max_pairs=max_pairs,
            budget_s=budget_seconds(budget),
            build=build_options,
            pox=pox,
            scheduler=scheduler,
            tls=tls,
            out=out,
            fresh=fresh,
            progress=progress,
            command=command_line(),
        )
    code = Exit.INTERRUPTED if result.interrupted else result.exit_code
    output.finish(result, describe(result), as_json, code)
