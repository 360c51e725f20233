"""What a history keeps between calls. No file of it depends on where its folder is.

result.json, report.html     the latest call
series-KEY/journal.jsonl     every build and trial of one experiment and recipe
series-KEY/ledger.json       the reference, the changes, and which of them were reported
series-KEY/change-*/         each change's own result
"""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from ovslab.builds.builder import Builder
from ovslab.builds.cache import fingerprint
from ovslab.errors import InputError
from ovslab.files import locked_folder, write_file
from ovslab.results import store
from ovslab.results.criterion import Criterion
from ovslab.results.history import Change
from ovslab.results.model import Record
from ovslab.runner.plan import Plan
from ovslab.search.executor import Built
from ovslab.search.journal import Journal, Measured, Skip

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

    def account(self, criterion: Criterion) -> Account:
        return self.accounts.setdefault(criterion_name(criterion), Account())


class LeanJournal(Journal):
    """Keeps only the logs of what failed, since it grows every night."""

    def __init__(self, folder: Path) -> None:
        try:
            super().__init__(folder)
        except InputError as error:
            place = str(error).rpartition(": damaged")[0]
            raise InputError(f"{place}: damaged. Restore it, or give another --out.") from None

    def add(self, entry: Built | Measured | Skip) -> None:
        if isinstance(entry, Built) and not entry.failure:
            entry.log = ""
        if isinstance(entry, Measured) and entry.trial.valid:
            entry.trial.logs = {}
        super().add(entry)


def criterion_name(criterion: Criterion) -> str:
    return f"{criterion.metric} {criterion.stat} {criterion.threshold_pct:g}%"


def series_name(plan: Plan, builder: Builder) -> str:
    """Leaves out paths and the compiler, which differ from one CI machine to the next.

    A new compiler builds the reference too, and both sides of every test of a step.
    """
    apart = ("description", "trials", "expect", "control")
    spec = json.dumps({k: v for k, v in plan.spec.items() if k not in apart}, sort_keys=True)
    for file in plan.document.files:
        spec = spec.replace(json.dumps(str(file.resolve())), fingerprint(file.read_bytes().hex()))
    return f"series-{fingerprint(spec, builder.recipe.settings())[:12]}"


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keep a second history out of the folder, and this one out of another kind of result."""
    if store.is_result(folder):
        kind = "history"
        with contextlib.suppress(InputError):  # A damaged page is simply written again.
            kind = store.read_document(folder)["kind"]
        if kind != "history":
            raise InputError(f'{folder}: holds a result of kind "{kind}". Give another --out.')
    with locked_folder(folder, "another history is running there. Wait, or give another --out."):
        yield
