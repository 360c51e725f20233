"""The stored form of a search with a suite. Each experiment's own search lies in a folder."""

from ovslab.errors import Exit
from ovslab.results.bisection import Culprit, End, Outcome, Sought
from ovslab.results.comparison import ComparisonTable
from ovslab.results.history import Change, History
from ovslab.results.model import Record, Result


class Part(Record):
    experiment: str
    folder: str | None = None  # Of its search, within the suite's.
    remark: str = ""  # Why it has none.
    exit_code: Exit = Exit.OK


class SuiteSearch(Result):
    description: str = ""
    repo: str
    parts: list[Part] = []
    builds: int = 0
    trials: int = 0
    finished: bool = False  # If not, the same command goes on from here.
    interrupted: bool = False


class SuiteBisection(SuiteSearch):
    kind: str = "bisect_suite"
    outcome: Outcome = "inconclusive"
    culprits: list[Culprit] = []  # Each one's comparison names its experiment.
    key: str = ""  # Equal for searches that may share their folder.
    find: Sought = "regression"
    good: End
    bad: End
    ends: ComparisonTable | None = None  # For an improvement, its base is the bad end.
    ends_folder: str = "ends"

    @property
    def exit_code(self) -> Exit:
        return Exit.INCONCLUSIVE if self.outcome == "inconclusive" else Exit.OK


class SuiteHistory(SuiteSearch):
    kind: str = "history_suite"
    range: str
    changes: list[Change] = []  # Each one's comparison names its experiment.
    doubts: list[Change] = []

    def add(self, part: History, folder: str) -> None:
        self.parts.append(Part(experiment=part.name, folder=folder, exit_code=part.exit_code))
        for ours, theirs in ((self.changes, part.changes), (self.doubts, part.doubts)):
            ours += (c.model_copy(update={"report": f"{folder}/{c.report}"}) for c in theirs)
        self.builds, self.trials = self.builds + part.builds, self.trials + part.trials
        self.finished &= part.finished
        self.warn(*part.warnings)

    @property
    def exit_code(self) -> Exit:
        if self.interrupted:
            return Exit.INTERRUPTED
        codes = {part.exit_code for part in self.parts}
        if not any(part.folder for part in self.parts):
            codes.add(Exit.CANNOT_MEASURE)
        worst_first = (Exit.REGRESSION, Exit.CANNOT_MEASURE, Exit.INCONCLUSIVE)
        return next((code for code in worst_first if code in codes), Exit.OK)
