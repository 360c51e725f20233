"""The observers' figures on a real switch, and the verdicts that rest on them."""

from pathlib import Path

import pytest

import ovslab
from tests.support.browser import in_browser
from tests.support.cli import ovslab as cli
from tests.support.cli import ovslab_json, sets
from tests.support.lab import QUICK, ping_trial, trial_of
from tests.support.planted import faulty_switch
from tests.support.repos import BUILD_COMMAND, History, quick_options

BUILDING = ["--build-command", BUILD_COMMAND, "--cache", "cache"]


@pytest.fixture
def repo(tmp_path):
    history = History(tmp_path / "repo")
    history.commit()
    return history


def run(experiment, *settings, **options):
    build = quick_options(Path("cache")) if "ovs" in options else None
    return ovslab.run(experiment, settings=[*QUICK, *settings], build=build, **options)


def test_a_short_run_has_every_metric_and_exact_counters():
    result = run("upcall_latency", "expect.upcalls.max=0", "expect.switch_peak_mb.min={min: 2}")
    assert [name for name, summary in result.metrics.items() if not summary.n] == []
    assert {"switch_cpu_ms", "db_peak_mb", "controller_cpu_ms", "outage_ms"} < result.metrics.keys()
    assert [limit.met for limit in result.expectations] == [True, True]
    counters = result.trials[0].switch_counters
    assert counters["coverage.ofproto_packet_out"] == 20
    assert counters["coverage.bridge_reconfigure"] == 0, "it ran only at the start"


def test_the_time_of_threads_that_ended_counts(repo, tmp_path):
    repo.commit(files=faulty_switch(tmp_path, "thread"))
    result = run("upcall_latency", "workload.count=4", "workload.interval=100ms", ovs="repo@HEAD")
    assert result.metrics["switch_cpu_ms"].median >= 8 * 20
    assert result.metrics["main_cpu_ms"].median < 8 * 10


def test_a_trial_proves_the_upcalls_that_its_experiment_states():
    assert ping_trial("datapath_miss", "upcalls=2").values("upcalls") == [20]
    (problem,) = trial_of("upcall_latency", *QUICK, "upcalls={min: 1}").problems
    assert "made 0 upcalls" in problem and "at least 1" in problem


def test_a_leak_is_a_regression(repo, tmp_path):
    repo.commit(files=faulty_switch(tmp_path, "leak"))
    sides = ["--base", "repo@HEAD^", "--head", "repo@HEAD", "--threshold", "200%"]
    flags = [*sets("workload.count=120", "workload.interval=3ms"), *BUILDING, "--out", "out"]
    result = ovslab_json("ab", "upcall_latency", *sides, *flags, code=1)
    assert result["metric"] == "switch_peak_mb"
    assert result["difference"] == pytest.approx(240 * 64 / 1024, rel=0.1)
    for page in in_browser(Path("out/report.html")):
        assert "switch peak memory" in page.inner_text("h1")
        assert "switch wake-ups (guard)" in page.inner_text("main")


def test_bisect_finds_a_restless_main_loop_with_no_metric_named(repo, tmp_path):
    culprit, _ = repo.commit(files=faulty_switch(tmp_path, "restless")), repo.commit()
    ends = ["--repo", "repo", "--good", "HEAD~2", "--bad", "HEAD", "--threshold", "50%"]
    brief = sets("workload.count=5", "workload.interval=100ms", "topology.vars.switches=1")
    result = ovslab_json("bisect", "rtt_flows", *ends, *brief, *BUILDING)
    assert [found["commit"] for found in result["culprits"]] == [culprit]
    assert result["criterion"]["metric"] in ("switch_wakeups", "switch_cpu_ms")


def test_programs_in_the_lab_get_the_builds_own_tools(repo):
    repo.commit(files={"src/ovs-ofctl.sh": "echo planted >&2; sleep 0.3"})
    command = "workload={kind: command, command: ovs-ofctl dump-flows s1}"
    build = {"ovs": "repo@HEAD", "build": quick_options(Path("cache"))}
    result = ovslab.run("upcall_latency", settings=["trials=1", command], **build)
    assert result.metrics["duration_ms"].min > 300
    with ovslab.open_lab("upcall_latency", **build) as lab:
        assert "planted" in lab.run("s1", ["ovs-ofctl", "show", "s1"]).stderr
        assert lab.run("s1", ["ovs-appctl", "-t", "ovsdb-server", "version"]).returncode == 0
    said = cli("shell", "upcall_latency", "--ovs", "repo@HEAD", *BUILDING, input="dpctl show\n")
    assert "planted" in said.stdout + said.stderr


def test_a_broadcast_storm_is_invalid_and_names_its_loop():
    links = "[[h1, s1], [h2, s2], [s1, s2], [s2, s3], [s3, s1]]"
    ring = f"hosts: [h1, h2], switches: [s1, s2, s3], links: {links}, loops: allow"
    settings = [f"topology={{{ring}, defaults: {{delay: 1ms}}}}", "workload.warmup=0"]
    trial = trial_of(
        "upcall_latency", *QUICK, *settings, "controller=none", "ovs.flows=actions=flood"
    )
    assert "broadcast storm" in trial.problems[0] and "s3" in trial.problems[0]
    assert not any("relay" in warning for warning in trial.warnings)
