"""The comparisons of one `ab`. They take turns, share an error rate, and are saved as they go."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ovslab.comparison.paired import PairedTest
from ovslab.comparison.summary import compare_runs
from ovslab.lab.installation import Installation
from ovslab.measure.keys import TrialKey
from ovslab.measure.session import OutOfTime, Session, Unusable
from ovslab.results import store
from ovslab.results.comparison import Comparison, ComparisonTable, Explanation
from ovslab.results.criterion import Criteria
from ovslab.results.model import Run
from ovslab.suite.plan import Plan


@dataclass
class Row:
    """One experiment, or one point of a sweep, on one base and one head."""

    key: TrialKey
    labels: tuple[str, str]
    plans: tuple[Plan, Plan]
    builds: tuple[Installation, Installation]
    criteria: Criteria
    about: dict[str, Any]  # Its experiment, point, commit and subject, as the Comparison has them.
    warnings: Sequence[str] = ()
    failure: str | None = None
    twins: str | None = None  # How the sides come to run the same programs.
    skipped: str | None = None
    untested: str | None = None  # Why no trial could show what has changed.
    runs: list[Run] = field(default_factory=list)
    test: PairedTest | None = None
    _summed_up: tuple[object, Comparison] | None = None

    @property
    def is_open(self) -> bool:
        is_decided = self.failure or self.twins or self.skipped or self.untested
        return not (is_decided or (self.test and self.test.done))

    @property
    def has_regressed(self) -> bool:
        return bool(self.test and self.test.done and self.test.differs)

    @property
    def looks_worse(self) -> bool:
        return bool(self.test and self.test.looks_worse)

    def add_pairs(self) -> None:
        assert self.test
        try:
            self.test.advance()
        except Unusable as error:
            label = self.labels[error.skip.commit == self.key.head]
            self.failure = f"{label} does not run: {error.skip.reason}"

    def comparison(self, folder: Path | None) -> Comparison:
        """Saves its runs there. A suite asks after every round, when most rows have stood still."""
        state = self.test and len(self.test.session.pairs(self.key)), self.is_open, self.failure
        if not self._summed_up or self._summed_up[0] != state:
            result = self._compare()
            for run, name in zip(self.runs, ("base", "head"), strict=False):
                if folder:
                    store.save(run, folder / name)
            self._summed_up = state, result
        return self._summed_up[1].model_copy()

    def _compare(self) -> Comparison:
        test, labels = self.test, self.labels
        if test:
            pairs = test.session.pairs(self.key)
            for run, side in zip(self.runs, (self.key.base, self.key.head), strict=True):
                run.add(*(pair[side] for pair in pairs[len(run.trials) :]))
        base, head = self.runs or (Run(), Run())
        result = compare_runs(base, head, test.criteria if test else self.criteria, labels, True)
        if self.untested and not self.failure:
            result.verdict, result.notes = "inconclusive", [self.untested]
        elif self.twins and not self.failure:
            result.verdict, result.notes, result.skipped = "same", [self.twins], self.twins
        elif self.skipped:
            result.verdict, result.notes, result.skipped = (
                "inconclusive",
                [self.skipped],
                self.skipped,
            )
        elif self.failure or not (test and test.count and (test.done or test.verdicts.settled)):
            result.verdict, result.notes = "inconclusive", []
            result.explanation = Explanation(counters=result.explanation.counters)
        if (
            result.verdict == "inconclusive"
            and test
            and not self.failure
            and (self.is_open or not test.verdicts.settled)
        ):
            more = "time" if self.is_open else "--max-pairs"
            result.notes.append(f"Allow more {more}, take longer trials, or quieten the machine.")
        result.warn(*self.warnings, *(test.session.warnings() if test else ()))
        own = {"name": self.about["experiment"], "failure": self.failure, "paired": bool(test)}
        return result.model_copy(update={**self.about, **own})


@dataclass
class Table:
    rows: list[Row]
    heading: ComparisonTable  # What the result says besides its rows.
    session: Session
    most_pairs: int
    always_table: bool = False
    folder: Path | None = None  # Without one, nothing is saved.
    fail_fast: bool = False  # Whether the first regression ends it.

    def run(self) -> Comparison | ComparisonTable:
        """Ctrl-C ends the trials early: the result is then `interrupted`."""
        session, most_pairs = self.session, self.most_pairs
        tested = [row for row in self.rows if row.is_open]
        for row in tested:
            criteria = replace(row.criteria, comparisons=len(tested))
            own = session.having(criteria, [row.key.base, row.key.head])
            row.test = PairedTest(own, row.key, criteria, most_pairs, thrifty=self.heading.suite)
            row.key = row.test.key
        with contextlib.suppress(KeyboardInterrupt):
            with contextlib.suppress(OutOfTime), contextlib.ExitStack() as stack:
                stack.callback(session.executor.rest)
                while open_rows := self._next_rows():
                    self._save(interrupted=True)
                    left = sum(max(1, most_pairs - r.test.count) for r in open_rows if r.test)
                    most = most_pairs * len(tested)
                    session.progress.status(
                        f"at most {left} more pairs of trials", most - left, most
                    )
                    for row in open_rows:
                        row.add_pairs()
                        while self.fail_fast and row.is_open and row.looks_worse:
                            row.add_pairs()
                        if self._has_failed:
                            break
            return self._save(interrupted=False)
        return self._save(interrupted=True)

    @property
    def _has_failed(self) -> bool:
        return self.fail_fast and any(row.has_regressed for row in self.rows)

    def _next_rows(self) -> list[Row]:
        return [row for row in self.rows if row.is_open and not self._has_failed]

    def _save(self, interrupted: bool) -> Comparison | ComparisonTable:
        table = self.heading.model_copy(update={"interrupted": interrupted})
        table.finished = not any(row.is_open for row in self.rows)
        table.comparisons = []
        is_table = self.always_table or len(self.rows) > 1
        for index, row in enumerate(self.rows):
            place = (
                self.folder / table.folder_of(index) if self.folder and is_table else self.folder
            )
            table.comparisons.append(result := row.comparison(place))
            result.command, result.interrupted = table.command, interrupted
            result.key, result.finished = table.key, not row.is_open
            result.warn(*table.warnings)
            if self._has_failed and row.is_open and result.verdict == "inconclusive":
                result.skipped = "--fail-fast stopped before it had a verdict."
                result.notes = result.cautions = [result.skipped]
            if place:
                store.save(result, place)
        if not is_table:
            return table.comparisons[0]
        table.sum_up()
        if self.folder:
            store.save(table, self.folder)
        return table
