"""Timed steps, without a lab."""

from ovslab.workloads import rates
from ovslab.workloads.steps import Steps


def limited_in(step):
    timer = Steps(lab=None)
    timer.daemons_cpu = lambda: 0.0
    with timer.timed(step):
        sum(range(10_000))
    return timer.measurement(work=1)


def test_trials_limited_in_different_steps_give_one_warning(monkeypatch):
    monkeypatch.setattr(rates, "BUSY_PCT", 0)
    one, other = limited_in("hit"), limited_in("kept")
    assert len(one.warnings) == 1 and one.warnings == other.warnings
    assert [each.facts["generator_limited_in"] for each in (one, other)] == ["hit", "kept"]
