"""flow_add and upcall_rate on real Open vSwitch."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from ovslab.runner.pairs import lone_trial
from ovslab.runner.side import Side
from tests.support.browser import in_browser
from tests.support.cli import ovslab, ovslab_json, sets
from tests.support.lab import side_of, trial_of
from tests.support.small_table import OnSmallTable

SMALL = ["trials=1", "workload.flows=300", "workload.runs=3"]


def test_each_run_and_the_totals_are_in_the_terminal_the_json_and_the_page():
    done = ovslab("run", "flow_add", *sets(*SMALL), "--json", "--out", "out")
    result = json.loads(done.stdout)
    (trial,) = result["trials"]
    table, facts = trial["table"], trial["facts"]
    assert result["valid"] and result["metrics"]["flows_per_s"]["n"] == 2
    assert result["counters"] == {"flow_mod": 600, "openflow_errors": 0, "packet_in": 0}
    assert table["run"] == [1, 2, 3] and facts["table_size"] == 300
    assert facts["total_ms"] == pytest.approx(
        sum(table["encoding_ms"][1:] + table["switch_ms"][1:])
    )
    for page in in_browser(Path("out/report.html")):
        for shown in (done.stderr, page.inner_text("body")):
            assert all(name in shown for name in [*table, *facts])


@pytest.mark.parametrize(
    ("options", "table_size"),
    [
        ("openflow=1.0 barrier_every=7", 300),
        ("openflow=1.0 operation=modify", 300),
        ("openflow=1.0 operation=delete", 0),
        ("operation=modify bundle=true", 300),
        ("operation=delete barrier_every=1", 0),
    ],
)
def test_each_way_to_program_leaves_the_right_table(options, table_size):
    settings = [f"workload.{option}" for option in options.split()]
    trial = trial_of("flow_add", *SMALL, *settings, "ovs.flows=[actions=normal]")
    assert trial.valid, trial.problems
    assert trial.facts["table_size"] == table_size


def test_the_paths_are_compared_with_encoding_apart():
    points = ovslab_json("run", "flow_add_paths", *sets(*SMALL))["points"]
    encoding = {p["values"]["workload.path"]: p["metrics"]["encoding_ms"]["min"] for p in points}
    assert encoding["raw"] < min(encoding["normal"], encoding["direct"])
    assert all(p["metrics"]["switch_ms"]["n"] == 2 for p in points)
    assert all("generator_limited" in p["facts"] for p in points)


@pytest.mark.parametrize(
    ("bundle", "errors", "held"), [(False, "19,900 × OFPFMFC_TABLE_FULL", 100), (True, "FULL", 0)]
)
def test_refused_flows_are_reported_and_make_the_trial_invalid(bundle, errors, held):
    usual = side_of("flow_add")
    workload = OnSmallTable(kind="flow_add", flows=20_000, bundle=bundle)
    trial = lone_trial(Side(replace(usual.plan, workload=workload), usual.installation))
    (problem,) = trial.problems
    assert errors in problem and "the first for flow 101" in problem
    assert f"holds {held} of our flows, and should hold 20,000" in problem


@pytest.mark.parametrize("version", ["1.0", "1.3"])
def test_a_trickle_of_new_flows_all_become_packet_ins(version):
    settings = ["workload.rates=[100, 200]", "workload.duration=200ms", "workload.timeout=5s"]
    trial = trial_of("upcall_rate", *settings, f"workload.openflow={version}")
    assert trial.valid, trial.problems
    assert trial.table["loss_pct"] == [0, 0]
    assert trial.switch_counters["datapath_misses"] >= trial.counters["sent"] > 10
    assert min(trial.values("latency_ms")) > 0


def test_a_storm_shows_loss():
    settings = ["workload.rates=[100, 5M]", "workload.duration=500ms", "workload.refine=1"]
    trial = trial_of("upcall_rate", *settings)
    assert trial.valid, trial.problems
    assert trial.table["asked_per_s"] == [100, 2_500_050, 5_000_000]
    assert trial.table["loss_pct"][-1] > 5 and not trial.facts["generator_limited"]
    assert 0 < trial.values("loss_free_per_s")[0] <= trial.values("packet_ins_per_s")[0]
