"""How `ab` spends its trials, with real sides whose trials are scripted."""

import itertools
from pathlib import Path

import pytest

import ovslab
from ovslab.errors import InputError
from tests.support.planted import PlantedExecutor
from tests.support.simulated import steady_noise, trial_of


def at(level, spread=0.003, loss=0):
    noise = steady_noise(int(level), spread)
    return lambda: trial_of(level * noise(), loss=loss)


@pytest.fixture
def ab(monkeypatch):
    """`ovslab.ab`, given what makes each side's trials. It notes their order in `ab.order`."""

    def run(base, head, **options):
        class Scripted(PlantedExecutor):
            def trial(self, side):
                is_head = side.plan.workload.size == 57
                trial = (head if is_head else base)()
                run.order.append(is_head)
                return trial

        monkeypatch.setattr("ovslab.commands.ab_table.LocalExecutor", Scripted)
        monkeypatch.setattr("ovslab.commands.ab_table.abilities", lambda: None)
        sides = {"head_settings": ["workload.size=57"], "out": Path("out")}
        return ovslab.ab("upcall_latency", **sides, **options)

    run.order = []
    return run


@pytest.mark.parametrize(
    ("head", "verdict", "pairs"),
    [
        (at(500), "regression", 11),
        (at(120), "regression", 11),
        (at(80), "improvement", 11),
        (at(100), "same", 3),
        (at(101, spread=0.2), "inconclusive", 20),
        (at(10, loss=90), "regression", 11),
    ],
)
def test_stops_as_soon_as_it_may(ab, head, verdict, pairs):
    """A change has three pairs before those that are counted here."""
    result = ab(at(100), head)
    assert (result.verdict, len(result.head.figures)) == (verdict, pairs)


def test_each_pair_has_its_own_order(ab):
    ab(at(100), at(101, spread=0.4), max_pairs=30)
    assert set(zip(ab.order[::2], ab.order[1::2], strict=True)) == {(False, True), (True, False)}


def test_stopped_early_it_claims_nothing_and_then_resumes(ab):
    trials, slower = itertools.count(1), at(120)

    def head():
        if next(trials) == 5:
            raise KeyboardInterrupt
        return slower()

    stopped = ab(at(100), head)
    assert (stopped.verdict, stopped.interrupted, stopped.finished) == ("inconclusive", True, False)
    done = ab(at(100), head)
    assert (done.verdict, done.path, len(ab.order)) == ("regression", stopped.path, 28)
    assert done.head.figures[0] == stopped.head.figures[3]
    assert ab(at(100), head).path != done.path


def test_broken_trials_are_replaced_and_kept_as_evidence(ab):
    broken = trial_of(9000).model_copy(update={"valid": False, "problems": ["relay died"]})
    makers = itertools.cycle([lambda: broken, at(100)])
    result = ab(lambda: next(makers)(), at(100))
    assert (result.verdict, len(result.base.figures), result.base.broken) == ("same", 6, 6)
    assert "relay died" in result.warnings[0]
    assert len(ovslab.load_result("out/base").trials) == 12


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"each": True, "head_settings": ["trials=1"]}, "same settings"),
        ({"head_settings": ["workload.interval=1s"]}, "different sweeps"),
        ({"metric": "flows_per_s"}, "no metric"),
        ({"max_pairs": 1}, "fewer than 3"),
    ],
)
def test_bad_input_is_refused_before_any_work(options, message):
    with pytest.raises(InputError, match=message):
        ovslab.ab("rtt_over_interval", **options)
