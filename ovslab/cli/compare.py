"""`ovslab compare`."""

from typing import Annotated, Literal

import typer

from ovslab.cli import ci, output
from ovslab.cli.common import Json, Out, command_line
from ovslab.cli.judging import MetricName, Stat, Threshold
from ovslab.errors import MeasureError

_SIDE = "A saved result, a ping log or FILE.csv:COLUMN."


def command(
    base: Annotated[str, typer.Argument(metavar="BASE", help=_SIDE)],
    head: Annotated[str, typer.Argument(metavar="HEAD", help=_SIDE)],
    metric: MetricName = None,
    stat: Stat = None,
    threshold: Threshold = None,
    skip: Annotated[
        int, typer.Option(metavar="N", help="Drop a warm-up: the first rows, pings or trials.")
    ] = 0,
    better: Annotated[
        Literal["lower", "higher"] | None,
        typer.Option(case_sensitive=False, help="Which way is better, for a CSV column."),
    ] = None,
    out: Out = None,
    junit: ci.Junit = None,
    markdown: ci.Markdown = None,
    as_json: Json = False,
) -> None:
    """Judge two things that were measured before."""
    from ovslab.render.verdict_terminal import describe
    from ovslab.results import store
    from ovslab.results.compare import compare

    result = compare(
        base, head, metric=metric, stat=stat, threshold=threshold, skip=skip, better=better
    )
    result.command = command_line()
    try:
        store.save(result, store.new_folder("compare", out))
    except MeasureError as error:
        if out:
            raise
        result.path = None  # The verdict is worth more than its page.
        result.warn(f"No report was saved. {error}")
    ci.write(result, junit, markdown)
    output.finish(result, describe(result), as_json, result.exit_code)
