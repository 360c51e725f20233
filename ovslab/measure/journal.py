"""Keeps every finished build and trial in a file, and finds the folder that a command resumes."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError, model_validator

from ovslab.errors import InputError, MeasureError
from ovslab.files import append_line, locked_folder, text_or_nothing, write_file
from ovslab.measure import format_1
from ovslab.measure.executor import Built
from ovslab.measure.keys import TrialKey
from ovslab.results import store
from ovslab.results.model import Record, Trial

FILE = store.JOURNAL
_KEY = "journal.key"  # A copy of the key in result.json, so that the trials outlive that file.


class Measured(Record):
    key: TrialKey
    number: int  # Of its order.
    commits: list[str]  # All that the order was to measure.
    commit: str
    machine: str = ""
    trial: Trial

    @model_validator(mode="before")
    @classmethod
    def _translated(cls, data: Any) -> Any:
        return format_1.measured(data) if isinstance(data, dict) and "question" in data else data


class Skip(Record):
    commit: str
    state: Literal["does not build", "does not run"]
    reason: str


class _Line(Record):
    built: Built | None = None
    measured: Measured | None = None
    skip: Skip | None = None


class Journal:
    """Without a folder, it lives in memory only. `remedy` is for a user whose file is damaged."""

    def __init__(
        self,
        folder: Path | None = None,
        logs: Literal["all", "of failures", "left to the caller"] = "all",
        remedy: str = "Start again with --fresh.",
    ) -> None:
        self.folder, self._logs, self._remedy = folder, logs, remedy
        self.builds: list[Built] = []
        self.trials: list[Measured] = []
        self.skips: dict[str, Skip] = {}
        if folder and (folder / FILE).exists():
            self._read(folder / FILE)

    def add(self, entry: Built | Measured | Skip) -> None:
        if self.folder:
            self._write(self.folder, entry)
        self._keep(entry)

    def _keep(self, entry: Built | Measured | Skip) -> None:
        if isinstance(entry, Built):
            self.builds.append(entry)
            skip = self.skips.get(entry.commit)
            if skip and skip.state == "does not build" and not entry.failure:
                del self.skips[entry.commit]  # It was tried again.
        elif isinstance(entry, Measured):
            self.trials.append(entry)
        else:
            self.skips[entry.commit] = entry

    def _write(self, folder: Path, entry: Built | Measured | Skip) -> None:
        if self._logs == "of failures" and isinstance(entry, Built) and not entry.failure:
            entry.log = ""
        if self._logs == "of failures" and isinstance(entry, Measured) and entry.trial.valid:
            entry.trial.logs = {}
        line = _Line.model_validate({type(entry).__name__.lower(): entry})
        try:
            append_line(folder / FILE, line.model_dump_json(exclude_none=True))
        except MeasureError as error:
            raise MeasureError(f"{error} The same command resumes.") from None
        if isinstance(entry, Built) and entry.log:
            write_file(folder / "logs" / f"build-{entry.commit[:12]}.log", entry.log)
        if isinstance(entry, Measured) and self._logs != "left to the caller":
            for name, text in entry.trial.logs.items():
                write_file(folder / "logs" / f"trial-{len(self.trials) + 1}" / name, text)
            entry.trial.logs = {}

    def _read(self, path: Path) -> None:
        *lines, torn = path.read_bytes().split(b"\n")
        if torn:  # The search was killed, or the disk filled, in the middle of a line.
            write_file(path, b"".join(line + b"\n" for line in lines))
        for number, text in enumerate(lines, 1):
            try:
                line = _Line.model_validate_json(text)
            except (ValidationError, LookupError, TypeError):
                raise InputError(f"{path}:{number}: damaged. {self._remedy}") from None
            if entry := line.built or line.measured or line.skip:
                self._keep(entry)


def folder_for(
    name: str, keys: Sequence[str], out: Path | None, fresh: bool = False, is_part: bool = False
) -> Path:
    """`keys` are the work's, in each format. Finished work is measured again, unless it `is_part`
    of a larger one that goes on."""
    parent, kind = out or Path("results"), name.partition("-")[0]
    for folder in [] if fresh else [parent, *sorted(parent.glob(f"{kind}-*"), reverse=True)]:
        saved = _saved(folder)
        if saved.get("key") in keys and (is_part or not saved.get("finished")):
            return folder.resolve()
    return store.new_folder(name, out)


def _saved(folder: Path) -> dict[str, Any]:
    try:
        return store.read_document(folder)
    except InputError:
        return {"key": text_or_nothing(folder / _KEY).strip()}


@contextlib.contextmanager
def claimed(folder: Path, keys: Sequence[str]) -> Iterator[None]:
    """Keep a second command out of the folder, and another one's journal out of this one."""
    with locked_folder(folder, "the same command is running there now. Wait, or add --fresh."):
        if (folder / FILE).exists() and (key := _saved(folder).get("key")) not in keys:
            what = "another search" if key else "the trials of a search whose result.json is lost"
            raise InputError(f"{folder}: holds {what}. Choose another folder, or delete this one.")
        write_file(folder / _KEY, f"{keys[0]}\n")
        yield
