"""Arguments and flags that several commands share."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from ovslab import catalog


def _experiment_names(incomplete: str) -> list[str]:
    return [name for name in catalog.entries("experiments") if name.startswith(incomplete)]


ExperimentName = Annotated[
    str,
    typer.Argument(
        metavar="EXPERIMENT",
        help="A name from `ovslab list`, or a path.",
        autocompletion=_experiment_names,
    ),
]
Ovs = Annotated[
    str,
    typer.Option(
        "--ovs",
        metavar="BUILD",
        help="system, a built tree or install prefix, REPO@REV or REPO@WORKTREE.",
    ),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override a key by its path: workload.interval=1s."
    ),
]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="DIR", help="The result's folder; by default one in results/."),
]
Pox = Annotated[
    Path | None,
    typer.Option("--pox", metavar="DIR", help="A POX checkout; by default $POX_HOME or ~/pox."),
]
Explain = Annotated[
    bool, typer.Option("--explain", help="Split each ping's time by stage and hop.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document on standard output.")]


def command_line() -> str:
    """The command that repeats this one."""
    return shlex.join(["ovslab", *sys.argv[1:]])
