"""No all-clear while a guard looks worse, and no regression before fresh pairs confirm it."""

import itertools
import math
import random
from collections import Counter

import pytest

import ovslab
from ovslab.errors import Exit
from ovslab.results.model import Run
from ovslab.stats.sequential import looks
from ovslab.stats.verdict import Rule, judge_look
from tests.support.made_up import criteria_in_a_suite, paired_test
from tests.support.simulated import trial_of

PLAN = ovslab.load("megaflows_tunnels")
ROW = criteria_in_a_suite(PLAN, rows=49)


def only(name, base, head):
    """All is steady but one metric, whose figures come from these."""
    sides = iter(base), iter(head)
    return lambda metric, is_head: next(sides[is_head]) if metric == name else 1


def test_a_noisy_step_past_its_threshold_does_not_pass():
    def verdict(source):
        base, head = ([k * source.lognormvariate(0, 0.15) for _ in range(99)] for k in (1, 1.6))
        return paired_test(ROW, only("hit_cpu_ms", base, head)).verdicts.verdict

    verdicts = Counter(verdict(random.Random(seed)) for seed in range(200))
    assert verdicts["not-worse"] <= 2 and verdicts["regression"] >= 160


def test_a_guard_that_looks_worse_without_proof_is_inconclusive():
    test = paired_test(ROW, only("hit_cpu_ms", itertools.repeat(1), itertools.cycle([0.9, 3])))
    assert test.verdicts.verdict == "inconclusive"
    assert "CPU to pass all microflows may be worse" in test.verdicts.notes[0]


@pytest.mark.parametrize("name", ["miss_latency_ms", "miss_cpu_ms"])
def test_first_pairs_that_fall_one_way_on_two_levels_are_no_regression(name):
    source = random.Random(0)
    base, head = ([level] * 4 + source.choices([0.4, 0.7], k=60) for level in (0.4, 0.7))
    assert not paired_test(ROW, only(name, base, head)).differs


def test_a_regression_is_measured_by_its_fresh_pairs_alone():
    head = itertools.chain([9] * 3, itertools.repeat(2))
    test = paired_test(ROW, only("hit_cpu_ms", itertools.repeat(1), head))
    assert test.differs and len(test.verdicts.lead.head) == test.count - 3
    assert test.judgement.head / test.judgement.base == pytest.approx(2)


def test_the_stated_error_rate_holds_over_all_looks():
    source, runs = random.Random(0), 4000

    def is_cleared():
        head = [source.lognormvariate(math.log(1.05), 0.03) for _ in range(20)]
        return any(judge_look([1] * n, head[:n], Rule()).rules_out_regression for n in looks(20))

    assert sum(is_cleared() for _ in range(runs)) <= 0.005 * runs + 2 * math.sqrt(0.005 * runs)


def run_with(cpu_ms, metrics=None):
    run = Run(name="made up", metric_info=metrics or ovslab.load("upcall_latency").metrics)
    for figure in cpu_ms:
        run.add(trial := trial_of(*[1] * 20, loss=0))
        if figure:
            run.trials[-1].samples = trial.samples
            run.trials[-1].record(switch_cpu_ms=figure)
    return run


def test_compare_is_inconclusive_while_a_guard_looks_worse():
    result = ovslab.compare(run_with([30] * 3), run_with([30, 90, 45]))
    assert (result.verdict, result.exit_code) == ("inconclusive", Exit.INCONCLUSIVE)


@pytest.mark.parametrize("declared", [True, False])
def test_compare_is_inconclusive_if_the_head_lacks_a_guard(declared):
    base = run_with([30] * 3)
    metrics = {k: v for k, v in base.metric_info.items() if declared or k != "switch_cpu_ms"}
    head = run_with([None] * 3, metrics)
    result = ovslab.compare(base, head)
    assert result.verdict == "inconclusive" and "switch CPU" in result.notes[0]
    assert ovslab.compare(head, base).verdict == "same"
    assert ovslab.compare(base, head, metric="rtt").verdict == "same"


def test_only_the_heads_own_complaints_are_shown():
    base, head = run_with([30] * 3), run_with([30] * 3)
    for ours, theirs in zip(base.trials, head.trials, strict=True):
        ours.complaints = {"old|WARN|usual": 1}
        theirs.complaints = {"old|WARN|usual": 1, "bridge|ERR|new": 2}
    (said,) = ovslab.compare(base, head).cautions
    assert said == "Only the head logged, in 3 of 3 trials: bridge|ERR|new"


def test_a_leak_that_takes_the_place_of_another_is_no_all_clear():
    plan = ovslab.load("ovsdb_sets", ["ovs.find_leaks=true"])
    base, head = (Run(metric_info=plan.metrics, spec=plan.spec) for _ in range(2))
    for run, site in ((base, "mended < main"), (head, "added < main")):
        trial = trial_of(1, metric="leak_sites").model_copy(update={"leaks": {site: 1}})
        run.add(trial, trial, trial)
    assert ovslab.compare(base, base).verdict == "same"
    result = ovslab.compare(base, head)
    assert result.verdict == "inconclusive" and "added" in result.notes[0]


@pytest.mark.parametrize(("limited", "verdict"), [(False, "same"), (True, "inconclusive")])
def test_rates_that_our_generator_set_are_not_the_same(limited, verdict):
    run, trial = (
        Run(metric_info=ovslab.load("upcall_rate").metrics),
        trial_of(9, metric="packet_ins_per_s"),
    )
    trial.facts["generator_limited"] = limited
    run.add(trial, trial, trial)
    assert ovslab.compare(run, run).verdict == verdict
