"""controller_rate against real controllers, and flow_push across a real shaped link."""

import shutil
from pathlib import Path

import pytest

from tests.support.cli import ovslab_json, sets
from tests.support.control_plane import as_controller, get, job_controller
from tests.support.lab import trial_of

BRIEF = ["trials=1", "workload.duration=300ms", "workload.warmup=50ms", "workload.window=50"]
LISTEN = [*BRIEF, "workload.mode=listen", "workload.switches=3"]
TESTCONTROLLER = (
    "controller={kind: command, command: 'ovs-testcontroller --unixctl=none ptcp:{port}'}"
)


def answered(*settings, **options):
    trial = trial_of("controller_rate", *BRIEF, *settings, **options)
    assert trial.valid, (trial.problems, trial.logs)
    assert 0 < trial.counters["responses"] <= trial.counters["packet_in"]
    assert trial.values("loss_pct")[0] < 50 and "generator_limited" in trial.facts
    return trial


def test_a_response_counts_once_though_a_flow_mod_comes_with_it():
    trial = answered("workload.openflow=1.3")
    assert trial.facts["openflow"] == "1.3"
    assert trial.counters["flow_mod"] == trial.counters["packet_out"] == trial.counters["responses"]
    assert trial.table["responses_per_s"] == trial.values("responses_per_s")


@pytest.mark.skipif(not shutil.which("ovs-testcontroller"), reason="needs ovs-testcontroller")
@pytest.mark.parametrize(("version", "mode"), [("1.0", "throughput"), ("1.3", "latency")])
def test_ovs_testcontroller(version, mode):
    trial = answered(TESTCONTROLLER, f"workload.openflow={version}", f"workload.mode={mode}")
    assert trial.facts["openflow"] == version and trial.counters["flow_mod"] > 0
    assert bool(trial.values("latency_ms")) == (mode == "latency")


@pytest.mark.parametrize(("number", "version"), [(1, "1.0"), (4, "1.3")])
def test_os_ken(number, version):
    trial = answered(as_controller("os-ken", "{port}", number))
    assert trial.facts["openflow"] == version and trial.counters["flow_mod"] == 0


def test_pox(pox_home):
    trial = answered("controller.kind=pox", "workload.mode=latency", pox=Path(pox_home))
    assert trial.facts["openflow"] == "1.0" and min(trial.values("latency_ms")) > 0


def test_a_rest_call_starts_a_job_on_a_controller_outside_the_lab():
    with job_controller() as (port, http_port):
        remote = f"controller={{kind: remote, address: '127.0.0.1:{port}'}}"
        job = [remote, "workload.flows=3000", get(f"http://127.0.0.1:{http_port}/1000")]
        result = ovslab_json("run", "controller_rate", *sets(*LISTEN, *job))
        from_the_lab = trial_of("controller_rate", *LISTEN, *job, "workload.trigger_in=lab")
    duration = result["metrics"]["duration_ms"]["median"]
    assert result["counters"]["flow_mod"] == 3000  # Those of the handshake are not the job's.
    assert 0 < result["trials"][0]["facts"]["first_flow_mod_ms"] <= duration
    assert result["metrics"]["flows_per_s"]["median"] == pytest.approx(3e6 / duration, rel=1e-3)
    assert "Connection refused" in from_the_lab.problems[0]


def test_a_job_that_falls_short_says_how_far_it_got():
    job = [as_controller("jobs", "{port}", 8080), get("http://127.0.0.1:8080/10")]
    job += ["workload.trigger_in=lab", "workload.flows=31", "workload.timeout=3s"]
    trial = trial_of("controller_rate", *LISTEN, *job)
    assert "got 30 of 31 flow-mods in 3 s" in trial.problems[0]


def test_passive_switches_send_no_packet_in():
    trial = trial_of("controller_rate", *LISTEN)
    assert trial.valid, trial.problems
    assert trial.values("flows_per_s") == [0] and trial.counters["packet_in"] == 0


def test_only_the_remote_path_without_a_window_collapses():
    """The link carries about 1,200 flows a second."""
    settings = ["topology.vars.bandwidth=1Mbit", "workload.rate=5000", "workload.switches=2"]
    settings += ["workload.duration=3s", "workload.echo_interval=300ms", "workload.echo_misses=2"]

    def push(*more):
        trial = trial_of("flow_push", "matrix=null", *settings, *more)
        assert trial.valid, (trial.problems, trial.logs)
        return trial

    local = push("workload.duration=1s")
    assert local.counters["delivered"] > 3500 and not local.counters["reconnects"]

    remote = push("workload.path=remote")
    assert remote.facts["outcome"] == "collapsed" and not remote.facts["generator_limited"]
    assert remote.counters["missed_echoes"] >= 2 * remote.counters["reconnects"] >= 4
    assert remote.values("backlog_flows")[0] > 5000
    assert remote.counters["delivered"] < remote.counters["flow_mod"]

    windowed = push("workload.path=remote", "workload.window=20", "workload.duration=2s")
    assert windowed.facts["outcome"] == "held back" and not windowed.counters["reconnects"]
    assert windowed.values("backlog_flows")[0] <= 40
    assert 300 < windowed.values("flows_per_s")[0] < 1500
