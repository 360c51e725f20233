"""`ovslab-step`: judges one commit for `git bisect run`, in git's exit codes."""

import subprocess
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ovslab import interrupts
from ovslab.cli import output
from ovslab.cli.options import (
    ExperimentName,
    building,
    experimenting,
    gating,
    judging,
    pairing,
    taking,
    varying,
)
from ovslab.errors import MeasureError, OvslabError

CODES = {"good": 0, "bad": 1, "skip": 125}
ABORT = 128  # Git takes any lower code for a verdict.
# Those of the step inside sudo, which itself exits with 1 when it fails.
_INNER_CODES = {"good": 100, "bad": 101, "skip": 102}
_SUDO = "--sudo"


def main(codes: Mapping[str, int] = CODES) -> None:
    interrupts.install()
    marks = []

    @taking(experimenting, judging, gating, pairing, building, varying)
    def command(
        experiment: ExperimentName,
        sudo: Annotated[bool, typer.Option(_SUDO, help="Measure as root, through sudo.")] = False,
        **options: Any,
    ) -> None:
        """Compare the commit under test with the good end.

        git bisect run ovslab-step --sudo rtt_noflows
        """
        if sudo:
            marks.append(_mark_through_sudo())
            return
        from ovslab.commands.git_step import judge_commit
        from ovslab.commands.request import Request

        with output.progress() as progress:
            mark, reason = judge_commit(Path(), experiment, Request(progress=progress, **options))
        output.show(f"{mark}: {reason}")
        marks.append(mark)

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(command)
    try:
        app(prog_name="ovslab-step")
    except SystemExit as ending:
        if marks:
            sys.exit(codes[marks[0]])
        if not ending.code:  # --help
            raise
    except OvslabError as error:
        output.show(str(error), to_stderr=True)
    except Exception:
        traceback.print_exc()
    sys.exit(ABORT)


def _mark_through_sudo() -> str:
    words = [word for word in sys.argv[1:] if word != _SUDO]
    try:
        done = subprocess.run(["sudo", "--", sys.executable, "-P", "-m", __name__, *words])
    except OSError as error:
        raise MeasureError(f"cannot run sudo: {error.strerror}. Leave out {_SUDO}.") from None
    for mark, code in _INNER_CODES.items():
        if done.returncode == code:
            return mark
    raise MeasureError(f"The step gave no verdict under sudo (exit status {done.returncode}).")


if __name__ == "__main__":
    main(_INNER_CODES)
