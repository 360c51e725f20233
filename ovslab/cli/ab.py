"""`ovslab ab`."""

from typing import Annotated, Any

import typer

from ovslab.builds.options import BuildOptions
from ovslab.cli import ci, output
from ovslab.cli.build_options import with_build_options
from ovslab.cli.common import Explain, Json, Out, Pox, Settings, command_line
from ovslab.cli.judging import Budget, MaxPairs, MetricName, Stat, Threshold, budget_seconds
from ovslab.errors import Exit
from ovslab.stats.verdict import AB_PAIRS


def _build(side: str) -> Any:
    kinds = "system, a built tree or install prefix, REPO@REV or REPO@WORKTREE"
    return typer.Option(f"--{side}", metavar="BUILD", help=f"{kinds}.")


def _setting(side: str) -> Any:
    return typer.Option(
        f"--{side}-set", metavar="KEY=VALUE", help=f"As --set, for the {side} only."
    )


@with_build_options
def command(
    experiments: Annotated[
        list[str],
        typer.Argument(metavar="EXPERIMENT...", help="Names from `ovslab list`, or paths."),
    ],
    base: Annotated[str, _build("base")] = "system",
    head: Annotated[str, _build("head")] = "system",
    each: Annotated[
        bool, typer.Option("--each", help="Compare every commit up to the head with its parent.")
    ] = False,
    settings: Settings = None,
    base_settings: Annotated[list[str] | None, _setting("base")] = None,
    head_settings: Annotated[list[str] | None, _setting("head")] = None,
    metric: MetricName = None,
    stat: Stat = None,
    threshold: Threshold = None,
    max_pairs: MaxPairs = AB_PAIRS,
    budget: Budget = None,
    explain: Explain = False,
    pox: Pox = None,
    out: Out = None,
    junit: ci.Junit = None,
    markdown: ci.Markdown = None,
    as_json: Json = False,
    *,
    build_options: BuildOptions,
) -> None:
    """Compare two builds or two settings, adding interleaved trials until it can tell."""
    from ovslab.render.verdict_terminal import describe
    from ovslab.search.ab import ab

    with output.progress() as progress:
        result = ab(
            experiments,
            base,
            head,
            settings=settings or [],
            base_settings=base_settings or [],
            head_settings=head_settings or [],
            metric=metric,
            stat=stat,
            threshold=threshold,
            each=each,
            explain=explain,
            max_pairs=max_pairs,
            budget_s=budget_seconds(budget),
            build=build_options,
            pox=pox,
            out=out,
            progress=progress,
            command=command_line(),
        )
    code = Exit.INTERRUPTED if result.interrupted else result.exit_code
    ci.write(result, junit, markdown)
    output.finish(result, describe(result), as_json, code)
