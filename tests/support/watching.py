"""Histories: of generated repositories with planted values, and of simulated machines."""

from pathlib import Path

from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.results.criterion import Criterion
from ovslab.runner.plan import load_plan
from ovslab.search.check import Check
from ovslab.search.evidence import Evidence
from ovslab.search.history.detection import Detector
from ovslab.search.history.selection import Selection
from ovslab.search.history.series import Series
from ovslab.search.history.watch import Watch
from ovslab.search.journal import Journal
from ovslab.stats.verdict import SEARCH_PAIRS
from tests.support.planted import PlantedExecutor
from tests.support.repos import GitFolder, quick_options
from tests.support.simulated import SimulatedMachine


def watch(
    repo: GitFolder,
    revisions: str,
    out: Path = Path("out"),
    every: int = 1,
    tags: str | None = None,
    executor: type[PlantedExecutor] = PlantedExecutor,
    settings: tuple[str, ...] = (),
    deadline: float = float("inf"),
    **options,
):
    """One call of `history`, whose trials read planted values."""
    plan, build = load_plan("rtt_noflows", settings), quick_options(repo.path.parent / "cache")
    repository = Repository.open(repo.path, build)
    builder = Builder(repository, build)
    selection = Selection.read(repository, revisions, every, tags)
    job = Watch(plan, Criterion.choose(plan.metrics), selection, builder, out, **options)
    return job.run(executor(builder, plan), deadline)


class SimulatedWatch:
    """The real series and detector on a simulated machine. Each `call` is one night's."""

    def __init__(self, machine: SimulatedMachine, seed: int = 0) -> None:
        self.commits = machine.graph.commits
        self.evidence = Evidence(machine, Journal(), machine.criterion, self.commits[:1], seed=seed)
        self.series = Series(self.evidence, self.commits[0])
        self.changes: list[Check] = []
        self.doubts: list[Check] = []

    def call(self, count: int | None = None) -> list[Check]:
        """The changes that are new, among the first `count` commits."""
        self.series.measure(self.commits[:count])
        known = [(check.low, check.high) for check in self.changes]
        trend = self.series.trend(self.commits[:count])
        detector = Detector(self.evidence, trend, known, SEARCH_PAIRS, dense=True)
        new = list(detector.changes())
        self.changes += new
        self.doubts = detector.doubts
        return new
