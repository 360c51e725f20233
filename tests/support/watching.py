"""Histories: of generated repositories with planted values, and of simulated machines."""

import time
from pathlib import Path
from unittest import mock

from ovslab.commands.history import history
from ovslab.comparison.paired import PairedTest
from ovslab.measure.journal import Journal
from ovslab.measure.session import Session
from ovslab.search.history.detection import Detector
from ovslab.search.history.series import Series
from ovslab.stats.sequential import SEARCH_PAIRS
from tests.support.planted import PlantedExecutor
from tests.support.repos import GitFolder, quick_options
from tests.support.simulated import SimulatedMachine


def watch(
    repo: GitFolder,
    revisions: str,
    out: Path = Path("out"),
    executor: type[PlantedExecutor] = PlantedExecutor,
    settings: tuple[str, ...] = (),
    deadline: float = float("inf"),
    **options,
):
    """One call of `history`, whose trials read planted values."""
    shared = {"settings": settings, "build": quick_options(repo.path.parent / "cache"), "out": out}
    budget_s = deadline - time.monotonic()
    with mock.patch.multiple("ovslab.commands.request", LocalExecutor=executor, abilities=dict):
        return history("rtt_noflows", repo.path, revisions, budget_s=budget_s, **shared, **options)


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
