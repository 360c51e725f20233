"""The real paired test of a real experiment's criteria, on trials whose figures are made up."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from ovslab.comparison.paired import PairedTest
from ovslab.measure.executor import Order
from ovslab.measure.journal import Journal
from ovslab.measure.keys import TrialKey
from ovslab.measure.session import Session
from ovslab.results.criterion import Criteria
from ovslab.results.model import Trial
from ovslab.stats.sequential import AB_PAIRS
from ovslab.suite.plan import Plan
from tests.support.simulated import SimulatedMachine, line

PAIR = line(1)
Figure = Callable[[str, bool], float]  # Of a metric, on the head or the base; usually near 1.


class QuickTrial(Trial):
    """It finds a metric's samples without a search, since a benchmark asks millions of times."""

    figures: dict[str, list[float]] = {}

    def values(self, metric):
        return self.figures.get(metric, [])


@dataclass
class MadeUp(SimulatedMachine):
    levels: Mapping[str, float] = field(default_factory=dict)
    figure: Figure = lambda metric, is_head: 1

    def trial(self, commit: str, order: Order) -> Trial:
        is_head = commit == PAIR.commits[1]
        made = {name: [level * self.figure(name, is_head)] for name, level in self.levels.items()}
        return QuickTrial(figures=made)


def criteria_in_a_suite(plan: Plan, rows: int) -> Criteria:
    criteria = Criteria.choose(plan.metrics, judge=plan.spec["judge"], one_sided=True)
    return replace(criteria, comparisons=rows)


def paired_test(criteria: Criteria, figure: Figure, at_once: int = 2) -> PairedTest:
    """Each metric lies far above the least amount that counts. No probe is lost."""
    levels = {c.metric: 0 if c.in_points else 100 + 40 * c.offset for c in criteria.every}
    machine = MadeUp(PAIR, {}, width=at_once, levels=levels, figure=figure)
    session = Session(machine, Journal(), criteria, PAIR.commits, seed=0)
    return PairedTest(session, TrialKey("ab", *PAIR.commits), criteria, AB_PAIRS).run()
