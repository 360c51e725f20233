"""The comparisons of one `ab`: a row for each pair of builds on each case, saved as they go."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ovslab.progress import Progress
from ovslab.results import store
from ovslab.results.comparison import Comparison, ComparisonTable, Side
from ovslab.results.criterion import Criterion
from ovslab.runner.ab import Duel, run_duels
from ovslab.runner.bench import Bench, RunOptions
from ovslab.runner.plan import Plan
from ovslab.search.matchups import Matchup


@dataclass(frozen=True)
class Case:
    """One experiment, or one point of a sweep, as each side runs it."""

    point: dict[str, Any]
    base: Plan
    head: Plan
    criterion: Criterion


@dataclass
class Row:
    matchup: Matchup
    case: Case
    benches: tuple[Bench, Bench] | None = None
    duel: Duel | None = None

    @property
    def title(self) -> str:
        point = [f"{key}={value}" for key, value in self.case.point.items()]
        return " ".join([(self.matchup.commit or "")[:9], self.case.base.name, *point]).strip()

    def comparison(self) -> Comparison:
        matchup, case = self.matchup, self.case
        result = self.duel.comparison() if self.duel else self._without_trials()
        result.name = result.experiment = case.base.name
        result.point, result.commit, result.subject = (
            case.point,
            matchup.commit,
            matchup.subject,
        )
        result.warn(*matchup.warnings)
        return result

    def _without_trials(self) -> Comparison:
        matchup, criterion = self.matchup, self.case.criterion
        return Comparison(
            kind="ab",
            metric=criterion.metric,
            criterion=criterion,
            base=Side(label=matchup.base.label),
            head=Side(label=matchup.head.label),
            verdict="inconclusive" if matchup.failure else "same",
            failure=matchup.failure,
            notes=[] if matchup.failure else ["builds into the same programs as its parent"],
        )


@dataclass
class Board:
    rows: list[Row]
    builds: tuple[str, str]  # As the user named them.
    settings: tuple[Sequence[str], Sequence[str]]  # Each side's own.
    each: bool
    command: str
    warnings: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "+".join(dict.fromkeys(row.case.base.name for row in self.rows))

    @property
    def is_table(self) -> bool:
        return self.each or len(self.rows) > 1

    def set_up(self, options: RunOptions, progress: Progress) -> list[Bench]:
        """Every row's benches, so that what cannot run here fails before the first trial."""
        for row in self.rows:
            builds = row.matchup.base, row.matchup.head
            base = Bench(row.case.base.suited_to(*builds), builds[0], options, progress)
            head = Bench(row.case.head.suited_to(*builds), builds[1], options, progress)
            row.benches = base, head
        return [bench for row in self.rows for bench in row.benches or ()]

    def run(
        self, out: Path | None, most_pairs: int, deadline: float, progress: Progress
    ) -> Comparison | ComparisonTable:
        folder = store.new_folder(f"ab-{self.name}", out)
        count = sum(row.matchup.needs_trials for row in self.rows)
        for index, row in enumerate(self.rows):
            if row.benches and row.matchup.needs_trials:
                labels = self._labels(row.matchup.base.label, row.matchup.head.label)
                place = self._place(folder, index)
                row.duel = Duel(row.benches, labels, row.case.criterion, place, most_pairs, count)
        duels = [(row.title if self.is_table else "", row.duel) for row in self.rows if row.duel]
        self._save(folder)
        with contextlib.suppress(KeyboardInterrupt):
            run_duels(duels, lambda: self._save(folder), deadline, progress)
            return self._save(folder, interrupted=False)
        return self._save(folder)

    def _save(self, folder: Path, interrupted: bool = True) -> Comparison | ComparisonTable:
        comparisons = [row.comparison() for row in self.rows]
        for index, comparison in enumerate(comparisons):
            comparison.command, comparison.interrupted = self.command, interrupted
            comparison.warn(*self.warnings)
            store.save(comparison, self._place(folder, index))
        if not self.is_table:
            return comparisons[0]
        base, head = self._labels(*self.builds)
        table = ComparisonTable(name=self.name, base=base, head=head, command=self.command)
        table.comparisons, table.interrupted = comparisons, interrupted
        table.sum_up()
        store.save(table, folder)
        return table

    def _place(self, folder: Path, index: int) -> Path:
        return folder / ComparisonTable.folder_of(index) if self.is_table else folder

    def _labels(self, base: str, head: str) -> tuple[str, str]:
        base, head = " ".join([base, *self.settings[0]]), " ".join([head, *self.settings[1]])
        return (f"{base} (base)", f"{head} (head)") if base == head else (base, head)
