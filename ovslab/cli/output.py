"""What commands print: the answer on standard output; progress and faults on standard error."""

import contextlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ovslab.errors import Exit
from ovslab.progress import Progress

if TYPE_CHECKING:
    import rich.progress

    from ovslab.results.model import Result

# A commit message or a node's name must not be able to drive the terminal.
_CONTROLS = dict.fromkeys({*range(32), *range(127, 160)} - {9, 10}, "\N{REPLACEMENT CHARACTER}")


def show(text: str, to_stderr: bool = False) -> None:
    stream = sys.stderr if to_stderr else sys.stdout
    encoding = stream.encoding or "utf-8"
    text = text.translate(_CONTROLS).encode(encoding, "replace").decode(encoding)
    try:
        print(text, file=stream, flush=True)
    except BrokenPipeError:  # `| head` must neither stop the report nor change the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def show_json(kind: str, **keys: Any) -> None:
    from ovslab.results.model import FORMAT

    show(json.dumps({"format": FORMAT, "kind": kind, "warnings": [], **keys}, indent=1))


def fail(message: str, code: Exit) -> NoReturn:
    show(message, to_stderr=True)
    if "--json" in sys.argv:
        show_json("error", error=message)
    sys.exit(code)


def finish(result: "Result", text: str, as_json: bool, code: Exit = Exit.OK) -> NoReturn:
    """End a command: its answer, its warnings, its page if it was saved, and its exit code."""
    from ovslab.render.html import write_report
    from ovslab.results.store import document

    show(text, to_stderr=as_json)
    for warning in result.warnings:
        show(f"warning: {warning}", to_stderr=True)
    if result.path:
        show(f"report: {short_path(write_report(Path(result.path)))}", to_stderr=as_json)
    if as_json:
        show_json(**document(result))
    sys.exit(code)


def short_path(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


class _Lines(Progress):
    """For a log file or a pipe."""

    last = ""

    def say(self, line: str) -> None:
        show(line, to_stderr=True)

    def status(self, text: str, done: float | None = None, total: float | None = None) -> None:
        if text != self.last:
            self.last = text
            self.say(text)


class _Bar(Progress):
    def __init__(self, bar: "rich.progress.Progress") -> None:
        self.bar = bar
        self.task = bar.add_task("starting", total=None)

    def say(self, line: str) -> None:
        self.bar.console.print(
            line.translate(_CONTROLS), markup=False, highlight=False, emoji=False
        )

    def status(self, text: str, done: float | None = None, total: float | None = None) -> None:
        text = text.translate(_CONTROLS)
        self.bar.update(self.task, description=text, completed=done, total=total, refresh=True)


@contextlib.contextmanager
def progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Lines()
        return
    from rich.console import Console
    from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as RichProgress

    columns = (BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    # Drawing costs CPU time that the trial beside it would notice, so draw seldom.
    with RichProgress(
        *columns, console=Console(stderr=True), transient=True, refresh_per_second=1
    ) as bar:
        yield _Bar(bar)
