"""How the paired test spends its trials, and when it speaks of noise."""

import random

import pytest

from ovslab.comparison.paired import PairedTest
from ovslab.measure.journal import Journal
from ovslab.measure.keys import TrialKey
from ovslab.measure.session import Session
from tests.support.simulated import SimulatedMachine, line, steady_noise, trial_of


def paired(machine, journal=None):
    session = Session(machine, journal or Journal(), machine.criteria, ["c0", "c1"], seed=0)
    return PairedTest(session, TrialKey("ab", "c0", "c1"), machine.criteria, 20).run()


def test_pairs_that_run_at_once_are_ordered_together_and_never_again():
    batches = []

    class Abreast(SimulatedMachine):
        def at_once(self, order):
            return 6

        def measure(self, orders):
            batches.append(len(orders))
            return super().measure(orders)

    machine, journal = Abreast(line(1), {}, steady_noise(spread=0.3)), Journal()
    assert paired(machine, journal).count == paired(machine, journal).count == 20
    assert batches == [6, 2, 6, 6]


@pytest.mark.parametrize(("inside", "between", "longer"), [(0.5, 0, True), (0.01, 0.2, False)])
def test_trials_get_more_rounds_only_if_the_noise_is_inside_them(inside, between, longer):
    source, asked = random.Random(1), []

    class SlowToStart(SimulatedMachine):
        def trial(self, commit, order):
            asked.append(order.longer)
            level = source.lognormvariate(0, between)
            trial = trial_of(*(level * source.lognormvariate(0, inside) for _ in range(20)))
            trial.seconds["sampling"] = 1
            return trial

    paired(SlowToStart(line(1), {}))
    assert (any(asked[:6]), any(asked[6:])) == (False, longer)


@pytest.mark.parametrize(("spread", "warnings"), [(0.001, []), (0.3, ["Busy."])])
def test_noise_is_named_only_where_it_cost_the_verdict(spread, warnings):
    class Busy(SimulatedMachine):
        def trial(self, commit, order):
            return super().trial(commit, order).model_copy(update={"noise": ["Busy."]})

    machine = Busy(line(1), {}, steady_noise(spread=spread))
    assert paired(machine).comparison(machine.criteria).warnings == warnings


@pytest.mark.parametrize(("slowdown", "covered"), [(1, []), (3, [4])])
def test_a_thrifty_test_reads_coverage_once_and_only_on_suspicion(slowdown, covered):
    class Counting(SimulatedMachine):
        def trial(self, commit, order):
            trial = trial_of(*[slowdown if commit == "c1" else 1] * 20)
            trial.switch_counters = {"coverage.upcall": 1} if order.coverage else {}
            return trial

    machine = Counting(line(1), {})
    session = Session(machine, Journal(), machine.criteria, ["c0", "c1"])
    test = PairedTest(session, TrialKey("ab", "c0", "c1"), machine.criteria, 20, thrifty=True)
    for _ in range(5):
        test.advance()
    assert [n for n, pair in enumerate(test.pairs, 1) if pair["c1"].switch_counters] == covered
