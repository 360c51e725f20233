"""Histories: of generated repositories with planted values, and of simulated machines."""

from pathlib import Path

from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.comparison.paired import PairedTest
from ovslab.measure.journal import Journal
from ovslab.measure.session import Session
from ovslab.results.criterion import Criteria
from ovslab.runner.plan import load_plan
from ovslab.search.history.detection import Detector
from ovslab.search.history.selection import Selection
from ovslab.search.history.series import Series
from ovslab.search.history.watch import Watch
from ovslab.stats.sequential import SEARCH_PAIRS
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
    deliver=None,
    **options,
):
    """One call of `history`, whose trials read planted values."""
    plan, build = load_plan("rtt_noflows", settings), quick_options(repo.path.parent / "cache")
    repository = Repository.open(repo.path, build)
    builder = Builder(repository, build)
    selection = Selection.read(repository, revisions, every, tags)
    job = Watch(plan, Criteria.choose(plan.metrics), selection, builder, out, **options)
    return job.run(executor(builder, plan), deadline, deliver=deliver)


class SimulatedWatch:
    """The real series and detector on a simulated machine. Each `call` is one night's."""

    def __init__(self, machine: SimulatedMachine, seed: int = 0) -> None:
        self.commits = machine.graph.commits
        self.session = Session(machine, Journal(), machine.criteria, self.commits[:1], seed=seed)
        self.series = Series(self.session, self.commits[0])
        self.changes: list[PairedTest] = []
        self.doubts: list[PairedTest] = []

    def call(self, count: int | None = None) -> list[PairedTest]:
        """The changes that are new, among the first `count` commits."""
        self.series.measure(self.commits[:count])
        known = [(test.key.base, test.key.head) for test in self.changes]
        trends = [self.series.trend(self.commits[:count], c) for c in self.session.criteria.every]
        detector = Detector(self.session, trends, known, SEARCH_PAIRS, dense=True)
        new = list(detector.changes())
        self.changes += new
        self.doubts = detector.doubts
        return new
