"""What a history keeps between calls. No file of it depends on where its folder is.

result.json, report.html     the latest call
series-KEY/journal.jsonl     every build and trial of one experiment and recipe
series-KEY/ledger.json       the reference, the changes, and which of them were reported
series-KEY/change-*/         each change's own result
"""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from ovslab.builds.builder import Builder
from ovslab.errors import InputError
from ovslab.files import locked_folder, write_file
from ovslab.measure import format_1
from ovslab.measure.keys import criteria_name, series_name
from ovslab.results import store
from ovslab.results.criterion import Criteria
from ovslab.results.history import Change
from ovslab.results.model import Record
from ovslab.suite.plan import Plan

FILE = "ledger.json"
# Raise this when a key changes its meaning or goes away.
#   1: the first format.
FORMAT = 1


class Finding(Record):
    change: Change
    inside: int  # Measured commits between its ends. With more, it is looked for anew.


class Account(Record):
    """What was found by one metric, statistic and threshold."""

    findings: list[Finding] = []
    reported: dict[str, list[str]] = {}  # By verdict, the candidates of all that were reported.

    def is_new(self, change: Change) -> bool:
        return set(self.reported.get(change.verdict, [])).isdisjoint(change.candidates)

    def mark_reported(self, change: Change) -> None:
        before = self.reported.get(change.verdict, [])
        self.reported[change.verdict] = list(dict.fromkeys([*before, *change.candidates]))


class Ledger(Record):
    format: int = FORMAT
    series: str = ""
    reference: str = ""
    accounts: dict[str, Account] = {}

    @classmethod
    def read(cls, folder: Path) -> "Ledger":
        if not (path := folder / FILE).exists():
            return cls()
        try:
            data = json.loads(path.read_bytes())
            if data["format"] > FORMAT:
                raise InputError(f"{path}: written by a newer ovslab. Upgrade this one.")
            return cls.model_validate(data)
        except (ValidationError, ValueError, KeyError, TypeError, RecursionError):
            raise InputError(
                f"{path}: damaged. Restore it, or delete it: the trials are kept, "
                "and every change is reported once more."
            ) from None

    def save(self, folder: Path) -> None:
        write_file(folder / FILE, self.model_dump_json() + "\n")

    def account(self, criteria: Criteria) -> Account:
        return self.accounts.setdefault(criteria_name(criteria), Account())


def series_folder(store_folder: Path, plan: Plan, builder: Builder) -> Path:
    """An earlier release's series keeps its folder. Its ledger notes today's name on first use."""
    name = series_name(plan.fingerprint, builder)
    earlier = format_1.earlier_series(store_folder, plan, builder)
    for folder, then in earlier:
        noted = Ledger.read(folder).series
        if noted == name or (noted in ("", then) and format_1.is_current(folder, plan)):
            return folder
    return store_folder / name


@contextlib.contextmanager
def claimed(folder: Path, kind: str = "history") -> Iterator[None]:
    """Keep a second history out of the folder, and this one away from others' files."""
    found = None
    with contextlib.suppress(InputError):
        found = store.read_document(folder)["kind"]
    if found not in (None, kind):
        raise InputError(f'{folder}: holds a result of kind "{found}". Give another --out.')
    # In a store, a damaged result is simply written again.
    if not found and not any(folder.glob("series-*" if kind == "history" else "*/series-*")):
        for file in (folder / name for name in ("result.json", "report.html")):
            if os.path.lexists(file):
                raise InputError(
                    f"{file}: is there already, and is no history's. Give another --out."
                )
    with locked_folder(folder, "another history is running there. Wait, or give another --out."):
        yield
