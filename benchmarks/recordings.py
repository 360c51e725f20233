"""Writes the figures of real trials to a file, and replays them on a simulated machine."""

import csv
import itertools
import random
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ovslab.measure.executor import Order, Reading
from ovslab.results.criterion import LOSS, Criteria, Criterion
from ovslab.results.model import Trial
from ovslab.suite.plan import load_plan
from tests.support.simulated import BY_RTT, SimulatedMachine, trial_of

FOLDER = Path(__file__).parent
# One lab after the other, with only each trial's median.
APART = FOLDER / "noise.csv"
# Pairs that were measured together, with the figure of every guard.
PAIRS, PAIRS_OVERLOADED = FOLDER / "pairs.csv", FOLDER / "pairs_overloaded.csv"

_CRITERIA = Criteria.choose(load_plan("upcall_latency").metrics)
_GUARDED = [guard for guard in _CRITERIA.guards if guard.metric == LOSS or guard.info.guard]
_TAIL = Criterion(metric="rtt_ms", info=BY_RTT.info, stat="p95")
_ABREAST = 6
Row = dict[str, float]


def write_pairs(path: Path, pairs: Sequence[tuple[Trial, Trial]]) -> None:
    columns = {"median_ms": BY_RTT, "p95_ms": _TAIL} | {g.metric: g for g in _GUARDED}
    with path.open("w", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["pair", *columns, "load_average"])
        for number, pair in enumerate(pairs, 1):
            for trial in pair:
                figures = (f"{criterion.figure(trial):.4g}" for criterion in columns.values())
                rows.writerow([number, *figures, trial.machine["load_average"]])


def read(path: Path) -> list[list[Row]]:
    """Its pairs, or its lone trials."""
    with path.open() as file:
        rows = [{name: float(text) for name, text in row.items()} for row in csv.DictReader(file)]
    size = 2 if "pair" in rows[0] else 1
    return [rows[start : start + size] for start in range(0, len(rows), size)]


@dataclass
class Replaying(SimulatedMachine):
    """Trials take the recording's figures in turn, from a random start and in a random direction.

    So outliers and drift come as they came. The two trials of an order get a recorded pair.
    """

    recording: Sequence[list[Row]] = ()
    source: random.Random = field(default_factory=random.Random)

    def __post_init__(self) -> None:
        start = self.source.randrange(len(self.recording))
        turned = [*self.recording[start:], *self.recording[:start]]
        self._groups = itertools.cycle(turned[:: self.source.choice([1, -1])])
        self._rows: list[Row] = []
        self._paired = len(self.recording[0]) == 2
        self.level = 1 / statistics.median(group[0]["median_ms"] for group in self.recording)
        self.noise = lambda: next(self._groups)[0]["median_ms"]

    @property
    def criteria(self) -> Criteria:
        return _CRITERIA if self._paired else super().criteria

    def at_once(self, order: Order) -> int:
        return (_ABREAST if self.trials else _ABREAST // 2) if self._paired else 1

    def measure(self, orders: Sequence[Order]) -> Iterator[Reading]:
        for order in orders:
            self._rows = []
            yield from super().measure([order])

    def trial(self, commit: str, order: Order) -> Trial:
        self._rows = self._rows or list(next(self._groups))
        row, factor = self._rows.pop(0), self.value(commit)
        if not self._paired:
            return trial_of(factor * row["median_ms"])
        trial = trial_of(*[factor * row["median_ms"]] * 19, *[factor * row["p95_ms"]] * 2)
        trial.record(**{guard.metric: row[guard.metric] for guard in _GUARDED})
        return trial
