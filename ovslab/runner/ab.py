"""Interleaves the trials of two benches until there is a verdict."""

import math
import random
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from ovslab.errors import InputError
from ovslab.progress import SILENT, Progress
from ovslab.results import store
from ovslab.results.comparison import Comparison, Explanation
from ovslab.results.criterion import Criterion
from ovslab.results.judging import compare_runs, first_problem
from ovslab.results.model import Trial
from ovslab.results.ruling import rule_on
from ovslab.runner.bench import Bench
from ovslab.runner.plan import Plan
from ovslab.stats.verdict import AB_PAIRS, FEWEST_PAIRS, is_settled, looks, too_many_breaks
from ovslab.units import format_quantity

SIDES = ("base", "head")


def check_most_pairs(most_pairs: int) -> None:
    if most_pairs < FEWEST_PAIRS:
        raise InputError(f"--max-pairs: no verdict rests on fewer than {FEWEST_PAIRS}. Allow more.")


def check_one_point(plan: Plan) -> None:
    if plan.is_sweep:
        key, values = next(iter(plan.experiment.matrix.items()))
        raise InputError(
            f"{plan.name} is a sweep, and a search follows one figure. "
            f"Choose a point, as in --set {key}={values[0]}."
        )


class Duel:
    """One comparison. Its two runs are saved in `folder`, if given, as base/ and head/."""

    def __init__(
        self,
        benches: tuple[Bench, Bench],
        labels: tuple[str, str],
        criterion: Criterion,
        folder: Path | None,
        most_pairs: int = AB_PAIRS,
        comparisons: int = 1,
    ) -> None:
        self.benches, self.labels, self.criterion = benches, labels, criterion
        self.folder, self.most_pairs, self.comparisons = folder, most_pairs, comparisons
        self.runs = [bench.new_run() for bench in benches]
        self.pairs: list[tuple[Trial, Trial]] = []
        self.done = False
        self.failure: str | None = None
        self.failed_side: str | None = None
        self._breaks = [0, 0]

    def run_pair(self) -> str:
        """Returns a line about it. A pair with a broken trial is dropped whole."""
        trials: dict[int, Trial] = {}
        for side in random.sample(range(2), 2):
            trials[side] = trial = self.benches[side].trial()
            self.runs[side].add(trial)
            if self.folder:
                store.save(self.runs[side], self.folder / SIDES[side])
            self._breaks[side] = 0 if trial.valid else self._breaks[side] + 1
            if too_many_breaks(self._breaks[side], len(self.runs[side].valid_trials)):
                self.failure = f"{self.labels[side]} does not run: {'; '.join(trial.problems)}"
                self.failed_side, self.done = SIDES[side], True
            if not trial.valid:
                return f"broken trial of {self.labels[side]}: {first_problem(trial)}"
        self.pairs.append((trials[0], trials[1]))
        count = len(self.pairs)
        self.done = count == self.most_pairs or (
            count in looks(self.most_pairs) and self._settled()
        )
        figures = (self.criterion.figure(trial) for trial in self.pairs[-1])
        texts = (format_quantity(figure, self.criterion.info.unit) for figure in figures)
        return f"pair {count}: {' → '.join(texts)}"

    def comparison(self) -> Comparison:
        base, head = self.runs
        result = compare_runs(base, head, self.criterion, self.labels, self.pairs, self.comparisons)
        result.kind, result.failure = "ab", self.failure
        if self.failure or not (self.done or self._settled()):
            result.verdict, result.notes = "inconclusive", []
            result.explanation = Explanation()
        if result.verdict == "inconclusive" and not self.failure:
            more = "--max-pairs" if self.done else "time"
            result.notes.append(f"Allow more {more}, take longer trials, or quieten the machine.")
        return result

    def _settled(self) -> bool:
        base, head = [pair[0] for pair in self.pairs], [pair[1] for pair in self.pairs]
        ruling = rule_on(base, head, self.criterion, True, self.comparisons)
        if not ruling.judgement or ruling.verdict == "inconclusive":
            return False
        return is_settled(ruling.judgement, len(ruling.base))


def run_duels(
    duels: Sequence[tuple[str, Duel]],
    after_round: Callable[[], object] = lambda: None,
    deadline: float = math.inf,
    progress: Progress = SILENT,
) -> None:
    """The duels, each with a title, take turns, so that a budget is shared fairly."""
    while open_duels := [(title, duel) for title, duel in duels if not duel.done]:
        for title, duel in open_duels:
            if time.monotonic() >= deadline:
                return
            left = sum(other.most_pairs - len(other.pairs) for _, other in duels if not other.done)
            most = sum(other.most_pairs for _, other in duels)
            progress.status(f"at most {left} more pairs of trials", most - left, most)
            progress.say(f"{title}  {duel.run_pair()}".strip())
        after_round()
