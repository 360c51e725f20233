"""How `ab` spends its trials."""

import itertools
from collections.abc import Callable
from pathlib import Path

import pytest

from ovslab.errors import InputError
from ovslab.results import store
from ovslab.results.model import Run, Trial
from ovslab.runner.ab import Duel, run_duels
from ovslab.search.ab import ab
from tests.support.simulated import BY_RTT, run_of, steady_noise, trial_of


class ScriptedBench:
    def __init__(self, make: Callable[[], Trial], order: list["ScriptedBench"]) -> None:
        self.make, self.order = make, order

    def new_run(self) -> Run:
        return run_of([])

    def trial(self) -> Trial:
        self.order.append(self)
        return self.make()


def at(level: float, spread: float = 0.003, loss: float = 0) -> Callable[[], Trial]:
    noise = steady_noise(int(level), spread)
    return lambda: trial_of(level * noise(), loss=loss)


def duel(base: Callable[[], Trial], head: Callable[[], Trial], folder: Path | None = None) -> Duel:
    order: list[ScriptedBench] = []
    benches = ScriptedBench(base, order), ScriptedBench(head, order)
    return Duel(benches, ("base", "head"), BY_RTT, folder)


@pytest.mark.parametrize(
    ("head", "verdict", "pairs"),
    [
        (at(500), "regression", 3),
        (at(120), "regression", 6),
        (at(80), "improvement", 6),
        (at(100), "same", 3),
        (at(101, spread=0.2), "inconclusive", 20),
        (at(10, loss=90), "regression", 3),
    ],
)
def test_stops_as_soon_as_it_may(head: Callable[[], Trial], verdict: str, pairs: int) -> None:
    match = duel(at(100), head)
    run_duels([("", match)])
    assert (match.comparison().verdict, len(match.pairs)) == (verdict, pairs)


def test_each_pair_has_its_own_order() -> None:
    match = duel(at(100), at(101))
    for _ in range(40):
        match.run_pair()
    order = match.benches[0].order
    assert set(zip(order[::2], order[1::2], strict=True)) == {match.benches, match.benches[::-1]}


def test_stopped_early_it_claims_nothing() -> None:
    match = duel(at(100), at(120))
    for _ in range(4):
        match.run_pair()
    assert match.comparison().verdict == "inconclusive"


def test_broken_trials_are_replaced_and_kept_as_evidence(tmp_path: Path) -> None:
    broken = trial_of(9000).model_copy(update={"valid": False, "problems": ["relay died"]})
    makers = itertools.cycle([lambda: broken, at(100)])
    match = duel(at(100), lambda: next(makers)(), tmp_path)
    run_duels([("", match)])
    result = match.comparison()
    assert (result.verdict, len(result.head.figures), result.head.broken) == ("same", 3, 3)
    assert "relay died" in result.warnings[0]
    assert len(store.load(tmp_path / "head", Run).trials) == 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"each": True, "head_settings": ["trials=1"]}, "same settings"),
        ({"head_settings": ["workload.interval=1s"]}, "different sweeps"),
        ({"metric": "flows_per_s"}, "no metric"),
        ({"max_pairs": 1}, "fewer than 3"),
    ],
)
def test_bad_input_is_refused_before_any_work(options: dict[str, object], message: str) -> None:
    with pytest.raises(InputError, match=message):
        ab("rtt_over_interval", **options)
