import pytest

from ovslab.comparison.explanation import differences
from ovslab.comparison.summary import compare_runs
from ovslab.errors import MeasureError
from ovslab.lab.installation import Installation
from ovslab.observers import leaks
from ovslab.results.criterion import Criteria
from ovslab.results.model import Run, Trial
from ovslab.runner.side import Side
from ovslab.suite.plan import load_plan

REPORT = """==7==Processing thread 5.

Direct leak of 96 byte(s) in 3 object(s) allocated from:
#0 __interceptor_calloc 0x130aa
#1 xzalloc 0x1797be
#2 port_create.isra.0 0x1817e5
#3 bridge_run 0x13d01f

Indirect leak of 8 byte(s) in 2 object(s) allocated from:
#0 __interceptor_malloc 0x13545
#1 xstrdup 0x179862
#2 port_create.part.1 0x1817f9
#3 bridge_run 0x13d01f

Direct leak of 1 byte(s) in 1 object(s) allocated from:
#0 __interceptor_malloc 0x13545
#1 <null> 0xb1482

SUMMARY: LeakSanitizer: 105 byte(s) leaked in 6 allocation(s).
"""


@pytest.fixture
def plan():
    return load_plan("conntrack", ["ovs.find_leaks=true"])


def test_sites_leave_out_wrappers_and_the_compilers_suffixes():
    assert leaks.sites_in(REPORT) == {"port_create < bridge_run": 5, "0xb1482": 1}


def run_with(sites, cpu_ms=1):
    trial = Trial(leaks={f"ovs-vswitchd: {site}": count for site, count in sites.items()})
    trial.record(leak_sites=len(sites), leaked_allocations=sum(sites.values()), new_cpu_ms=cpu_ms)
    return Run(trials=[trial] * 14)


@pytest.mark.parametrize(
    ("head", "verdict", "sentence"),
    [
        (run_with({"old": 500}, cpu_ms=90), "not-worse", ""),
        (run_with({"old": 500, "new < main": 1}), "regression", "allocates in new < main."),
        (run_with({"old": 5000}), "regression", ""),
    ],
)
def test_only_leaks_are_judged_and_a_known_one_hides_no_other(plan, head, verdict, sentence):
    criteria = Criteria.choose(plan.metrics, judge=plan.spec["judge"], one_sided=True)
    comparison = compare_runs(run_with({"old": 500}), head, criteria, ("a", "b"), paired=True)
    assert comparison.verdict == verdict
    said = comparison.explanation.sentence or ""
    assert said.endswith(sentence) and bool(said) == bool(sentence)


def test_a_result_from_before_the_option_differs_only_if_it_is_on():
    def with_ovs(**settings):
        return Run(spec={"ovs": settings}, environment={"datapath": "netdev"})

    assert differences(with_ovs(), with_ovs(find_leaks=False)) == []
    assert differences(with_ovs(), with_ovs(find_leaks=True)) == ["ovs.find_leaks: not set → True"]


def test_without_the_sanitizer_it_says_how_to_get_it(plan, monkeypatch):
    monkeypatch.setattr(leaks, "is_installed", lambda: False)
    assert "apt-get install liblsan0" in plan.why_not_on(Installation.find())
    with pytest.raises(MeasureError, match="needs LeakSanitizer"):
        Side(plan, Installation.find())
