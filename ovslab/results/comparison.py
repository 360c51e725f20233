"""The stored form of a verdict, and of a table of verdicts."""

from typing import Any, Literal

from ovslab.errors import Exit, name_list
from ovslab.results.criterion import Criterion
from ovslab.results.model import Record, Result, Summary
from ovslab.results.profile import Profile
from ovslab.stats.verdict import CONFIDENCE, Verdict

Interval = tuple[float | None, float | None]  # None where the data give no bound.


class SideFigures(Record):
    label: str
    figures: list[float] = []  # One for each trial that entered the verdict.
    broken: int = 0  # Trials that did not.
    typical: float | None = None  # The trimmed mean of the figures, geometric where it can be.
    samples: Summary | None = None
    quantiles: list[float] = []  # Of all samples, evenly spaced, for the drawing.
    loss_pct: float | None = None
    breakdown_ms: dict[str, float] | None = None
    environment: dict[str, Any] = {}


class CounterMove(Record):
    """One of the switch's own counters, as a mean per trial."""

    name: str
    base: float
    head: float


class Explanation(Record):
    sentence: str = ""
    stage: str | None = None  # The one that took most of the change.
    counters: list[CounterMove] = []


class MetricVerdict(Record):
    """One criterion of a comparison. A guard passes if it is not `doubtful` or a regression."""

    metric: str
    stat: str
    verdict: Verdict
    guard: bool
    doubtful: bool
    label: str
    unit: str
    better: Literal["lower", "higher"] = "lower"
    threshold_pct: float
    base: float  # The typical figures.
    head: float
    ratio: float | None = None
    ratio_ci: Interval | None = None
    difference: float | None = None
    difference_ci: Interval | None = None


class Comparison(Result):
    """Two sides and a verdict. `kind` is "compare" or "ab"."""

    kind: str = "compare"
    metric: str
    verdict: Verdict = "inconclusive"
    ratio: float | None = None  # Head over base. None for points, and over a base of zero.
    ratio_ci: Interval | None = None
    difference: float | None = None  # Head minus base, in the metric's unit.
    difference_ci: Interval | None = None
    confidence: float = CONFIDENCE
    criterion: Criterion
    judged: list[MetricVerdict] = []  # Every criterion, the one above included.
    base: SideFigures
    head: SideFigures
    paired: bool = False
    notes: list[str] = []  # What the verdict means, and what to do next.
    cautions: list[str] = []  # Those of the notes that qualify the verdict.
    differences: list[str] = []  # In the sides' experiments and machines.
    explanation: Explanation = Explanation()
    profile: Profile | None = None
    network: dict[str, Any] = {}
    failure: str | None = None  # Why a side could not be measured.
    interrupted: bool = False
    finished: bool = True  # If not, the same `ab` goes on from here.
    key: str = ""  # Equal for commands that may share their journal.
    # As a row of a table:
    experiment: str = ""
    point: dict[str, Any] = {}
    commit: str | None = None
    subject: str = ""
    skipped: str | None = None  # Why it was not run. If its programs are the same, so is `verdict`.

    @property
    def is_identical(self) -> bool:
        """Whether it was not run because both sides have the same programs."""
        return self.verdict == "same" and not self.base.figures

    @property
    def needs_attention(self) -> bool:
        return bool(self.cautions) or self.verdict not in ("same", "not-worse")

    @property
    def exit_code(self) -> Exit:
        if self.failure:
            return Exit.CANNOT_MEASURE
        if self.skipped:
            return Exit.OK
        codes = {"regression": Exit.REGRESSION, "inconclusive": Exit.INCONCLUSIVE}
        return codes.get(self.verdict, Exit.OK)

    @property
    def severity(self) -> int:
        order = ("same", "not-worse", "improvement", "inconclusive", "failure", "regression")
        if self.skipped or self.is_identical:
            return -2 if self.is_identical else -1
        return order.index("failure" if self.failure else self.verdict)


class ComparisonTable(Result):
    """Several experiments, points or commits. The figures at the top are the worst row's."""

    kind: str = "ab_table"
    metric: str = ""
    verdict: Verdict = "inconclusive"
    ratio: float | None = None
    ratio_ci: Interval | None = None
    base: str
    head: str
    interrupted: bool = False
    finished: bool = True  # If not, the same `ab` goes on from here.
    key: str = ""  # Equal for commands that may share their journal.
    suite: bool = False
    comparisons: list[Comparison] = []

    @property
    def in_order(self) -> list[tuple[int, Comparison]]:
        """With their indexes. A suite has the worst first."""
        return sorted(enumerate(self.comparisons), key=lambda row: -row[1].severity * self.suite)

    @property
    def worst(self) -> Comparison:
        return max(self.comparisons, key=lambda comparison: comparison.severity)

    @property
    def exit_code(self) -> Exit:
        return Exit.CANNOT_MEASURE if self.is_unmeasured else self.worst.exit_code

    @property
    def is_unmeasured(self) -> bool:
        """Whether programs differ, and yet no row was run."""
        return bool(self.worst.skipped) and not self.worst.is_identical

    @staticmethod
    def folder_of(index: int) -> str:
        """Where a row is saved with its two runs, within the table's folder."""
        return f"comparison-{index + 1}"

    def sum_up(self) -> None:
        worst = self.worst
        self.metric, self.verdict = worst.metric, worst.verdict
        self.ratio, self.ratio_ci = worst.ratio, worst.ratio_ci
        for warning in dict.fromkeys(w for row in self.comparisons for w in row.warnings):
            names = [row.name for row in self.comparisons if warning in row.warnings]
            is_of_some = self.suite and len(names) < len(self.comparisons)
            self.warn(f"{name_list(names)}: {warning}" if is_of_some else warning)
