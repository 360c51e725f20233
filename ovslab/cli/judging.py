"""Flags of the commands that give a verdict."""

from typing import Annotated

import typer

from ovslab.errors import InputError
from ovslab.units import parse_duration

MetricName = Annotated[
    str | None,
    typer.Option(
        "--metric", metavar="NAME", help="Such as loss_pct; by default the workload's first."
    ),
]
Stat = Annotated[
    str | None,
    typer.Option(
        "--stat",
        metavar="median|mean|p95|p99",
        help="Of each trial. Default: median; of loss, mean.",
    ),
]
Threshold = Annotated[
    str | None,
    typer.Option(
        "--threshold", metavar="PERCENT", help="The smallest change that matters. Default: 5%."
    ),
]
MaxPairs = Annotated[
    int,
    typer.Option("--max-pairs", metavar="N", help="The most pairs of trials in one comparison."),
]
Budget = Annotated[
    str | None,
    typer.Option("--budget", metavar="TIME", help="Start nothing new after this long: 10min."),
]


def budget_seconds(budget: str | None) -> float | None:
    try:
        return None if budget is None else parse_duration(budget)
    except ValueError as error:
        raise InputError(f"--budget: {error}") from None
