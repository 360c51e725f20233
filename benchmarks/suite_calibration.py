"""How often a suite's verdict is wrong, with the criteria of `standard` on made-up trials.

`benchmarks.calibration` runs this. Every trial's figures are drawn anew, with no drift to cancel.
"""

import functools
import math
import random
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from benchmarks.targets import Targets
from ovslab.results.criterion import Criteria
from ovslab.stats.sequential import SEARCH_PAIRS, looks
from ovslab.stats.verdict import Rule, judge_look
from ovslab.suite.loading import load_suite
from tests.support.made_up import criteria_in_a_suite, paired_test

NOISE, QUIET = 0.15, 0.01  # The deviation of a trial's figure.
STEP, UPPER_LEVEL, TWO_LEVEL_SHARE = 1.6, 1.75, 0.1


@functools.cache
def rows() -> list[Criteria]:
    plans = load_suite("standard").plans
    return [criteria_in_a_suite(plan, len(plans)) for plan in plans]


def with_a_step(seed: int) -> str:
    """The verdict of the row that has it. Its other metrics are quiet and the other rows pass, so
    that nothing else keeps the test going."""
    source = random.Random(seed)
    steps = [(row, g) for row in rows() for g in row.guards if g.threshold_pct == 40]
    row, guard = source.choice(steps)

    def figure(metric: str, is_head: bool) -> float:
        if metric != guard.metric:
            return source.lognormvariate(0, QUIET)
        return source.lognormvariate(0, NOISE) * (STEP if is_head else 1)

    return paired_test(row, figure, at_once=source.choice([1, 2, 3])).verdicts.verdict


def unchanged(seed: int) -> bool:
    """Whether any row is a regression. One metric in ten lands on either of two levels."""
    source = random.Random(seed)

    def regresses(row: Criteria) -> bool:
        two_levels = {c.metric for c in row.every if source.random() < TWO_LEVEL_SHARE}

        def figure(metric: str, is_head: bool) -> float:
            if metric in two_levels:
                return source.choice([1, UPPER_LEVEL]) * source.lognormvariate(0, QUIET)
            return source.lognormvariate(0, NOISE)

        # With as many at_once as pairs, only the looks are judged, which is much quicker.
        return paired_test(row, figure, at_once=6).differs

    return any(map(regresses, rows()))


def is_cleared_at_the_threshold(seed: int) -> bool:
    source, rule = random.Random(seed), Rule()
    level = math.log1p(rule.threshold)
    base = [1.0] * SEARCH_PAIRS
    head = [source.lognormvariate(level, 0.03) for _ in base]
    return any(judge_look(base[:n], head[:n], rule).rules_out_regression for n in looks(len(base)))


def report(runs: int, targets: Targets) -> None:
    print(f"\nstandard: {len(rows())} rows, {sum(len(row.guards) for row in rows()):,} guards")
    with ProcessPoolExecutor() as pool:
        cleared = sum(pool.map(is_cleared_at_the_threshold, range(100 * runs), chunksize=1000))
        targets.at_most("changes at the threshold ruled out at any look, %", cleared / runs, 0.5)
        verdicts = Counter(pool.map(with_a_step, range(4 * runs), chunksize=50))
        print(f"a step of ×{STEP}:", ", ".join(f"{w} {n}" for w, n in verdicts.most_common()))
        targets.at_most("such steps that exit with 0, %", 25 * verdicts["not-worse"] / runs, 1)
        false = sum(pool.map(unchanged, range(runs), chunksize=10))
        targets.at_most(f"regressions in {runs} unchanged suites, %", 100 * false / runs, 0.2)
