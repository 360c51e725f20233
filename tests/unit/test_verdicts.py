"""Estimates, verdicts and their error rates."""

import math
import random
from collections import Counter
from collections.abc import Callable

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ovslab.stats.estimate import trimmed_mean
from ovslab.stats.graph import CommitGraph
from ovslab.stats.posterior import MOST_ODDS, Posterior
from ovslab.stats.sequential import looks
from ovslab.stats.verdict import Rule, is_settled, judge_groups, judge_look, judge_pairs

quick = settings(derandomize=True, max_examples=60, deadline=None)
figures = st.lists(st.just(0.0) | st.floats(1e-3, 1e6), min_size=3, max_size=12)
OPPOSITE = {"regression": "improvement", "improvement": "regression"}


def sequential(noise: Callable[[], float], factor: float) -> str:
    base: list[float] = []
    head: list[float] = []
    for count in looks(20):
        while len(base) < count:
            base.append(noise())
            head.append(noise() * factor)
        judgement = judge_look(base, head, Rule())
        if is_settled(judgement, count):
            break
    return judgement.verdict


def test_the_interval_is_yuens() -> None:
    source = random.Random(1)
    base, head = ([source.gauss(0, spread) for _ in range(n)] for spread, n in [(1, 11), (3, 17)])
    expected = stats.ttest_ind(head, base, equal_var=False, trim=0.2).confidence_interval(0.99)
    assert (trimmed_mean(head) - trimmed_mean(base)).bounds(0.99) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("head", "verdict"),
    [
        ([120, 121, 119], "regression"),
        ([80, 81, 79], "improvement"),
        ([101, 100, 100.5], "same"),
        ([100, 160, 130], "inconclusive"),
        ([104.5, 104, 105], "inconclusive"),
    ],
)
def test_verdicts(head: list[float], verdict: str) -> None:
    assert judge_groups([100, 101, 99.5], head, Rule()).verdict == verdict


@quick
@given(figures, figures)
def test_swapping_sides_or_direction_mirrors_the_verdict(a: list[float], b: list[float]) -> None:
    verdict = judge_groups(a, b, Rule()).verdict
    assert judge_groups(b, a, Rule()).verdict == OPPOSITE.get(verdict, verdict)
    assert judge_groups(a, b, Rule(higher_is_better=True)).verdict == OPPOSITE.get(verdict, verdict)


@quick
@given(figures, figures)
def test_the_unit_does_not_matter(a: list[float], b: list[float]) -> None:
    scaled = judge_groups([1024 * x for x in a], [1024 * x for x in b], Rule())
    assert scaled.change.centre == pytest.approx(judge_groups(a, b, Rule()).change.centre, abs=1e-9)


@quick
@given(figures)
def test_nothing_differs_from_itself(values: list[float]) -> None:
    assert judge_groups(values, values, Rule()).verdict in ("same", "inconclusive")
    assert judge_pairs(values, values, Rule()).verdict == "same"


def test_zeros_have_a_verdict() -> None:
    rate = Rule(higher_is_better=True)
    fallen = judge_groups([900, 910, 905], [0, 0, 0], rate)
    assert (fallen.verdict, fallen.scale.ratio(fallen.change.centre)) == ("regression", 0)
    risen = judge_groups([0, 0, 0], [900, 910, 905], rate)
    assert (risen.verdict, risen.scale.ratio(risen.change.centre)) == ("improvement", math.inf)
    assert judge_groups([0, 1, 0], [1, 0, 2], rate).verdict == "inconclusive"


def test_many_comparisons_each_need_more_evidence() -> None:
    base, head = [100, 102, 98, 101], [110, 112, 108, 111]
    assert judge_groups(base, head, Rule()).verdict == "regression"
    assert judge_groups(base, head, Rule(comparisons=50)).verdict == "inconclusive"


def test_pairs_cancel_drift() -> None:
    base = [10.0, 15, 22, 30, 41, 60]
    head = [1.2 * value for value in base]
    assert judge_pairs(base, head, Rule()).verdict == "regression"
    assert judge_groups(base, head, Rule()).verdict == "inconclusive"


@pytest.mark.parametrize("kind", ["outliers", "two speeds"])
def test_repeated_looks_keep_the_error_rate(kind: str) -> None:
    source = random.Random(2)

    def noise() -> float:
        odd = source.random() < (0.05 if kind == "outliers" else 0.5)
        return source.lognormvariate(0, 0.02) * (
            1 if not odd else 3 if kind == "outliers" else 1.15
        )

    assert Counter(sequential(noise, 1) for _ in range(1000))["regression"] <= 10
    assert Counter(sequential(noise, 1.3) for _ in range(200))["regression"] >= 190


def test_one_trial_cannot_outweigh_the_cap() -> None:
    posterior = Posterior(CommitGraph.line(["a", "b"]), np.ones(2), noise=0)
    posterior.observe("a", [1000])
    a, b = posterior.probabilities()
    assert a / b == pytest.approx(MOST_ODDS)


@quick
@given(st.lists(st.lists(st.integers(0, 99), max_size=3), min_size=1, max_size=25))
def test_sums_over_ancestors_count_each_once(picks: list[list[int]]) -> None:
    parents = {str(n): sorted({str(p % n) for p in those if n}) for n, those in enumerate(picks)}
    graph = CommitGraph(parents)

    def reach(commit: str) -> set[str]:
        return {commit}.union(*map(reach, parents[commit]))

    expected = [sum(2.0 ** int(other) for other in reach(commit)) for commit in parents]
    assert graph.sum_over_ancestors(2.0 ** np.arange(len(graph))).tolist() == expected
