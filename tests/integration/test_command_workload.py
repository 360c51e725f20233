"""Real programs on a real network, alone and as load; and an imported topology at work."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.cli import ovslab
from tests.support.lab import QUICK, ping_trial, trial_of

needs_iperf3 = pytest.mark.skipif(not shutil.which("iperf3"), reason="iperf3 is not installed")


def trial(workload):
    Path("mine.yaml").write_text(f"topology: single\nworkload: {{kind: command, {workload}}}\n")
    return trial_of("mine.yaml")


@needs_iperf3
def test_tcp_throughput_is_that_of_the_link():
    brief = "workload.command=iperf3 --client {target} --time 1 --json"
    done = trial_of("tcp_throughput", "topology.vars.bandwidth=10Mbit", brief)
    assert done.valid, done.problems
    assert 1 < done.values("throughput_mbps")[0] < 11


@needs_iperf3
def test_a_load_runs_under_the_ping_and_gives_its_own_metric():
    load = """workload.background=[
        {host: h9, command: iperf3 --server, port: 5201},
        {host: h2, command: "iperf3 --client {h9} --udp --bitrate 2M --time 0 --format m",
         settle: 1s, extract: {load_mbps: '(\\S+) Mbits/sec.*sender'}}]"""
    done = ping_trial("rtt_under_load", load)
    assert done.facts["background_mbps"] > 0.5
    assert 0.5 < done.values("load_mbps")[0] < 3


def test_a_load_that_ends_early_makes_the_trial_invalid():
    idle = ["topology=single", "workload.background=[{command: 'true'}]"]
    done = trial_of("rtt_under_load", *QUICK, *idle)
    assert "ended before the measurement did" in done.problems[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run programs as another user")
def test_a_program_runs_on_its_host_as_who_typed_sudo(monkeypatch):
    monkeypatch.setenv("SUDO_UID", "65534")
    monkeypatch.setenv("SUDO_GID", "65534")
    done = trial(
        """host: h2, count: 2, warmup: 1, command: [sh, -c, "ip -4 address; id; ping -c1 {h1}"],
        extract: {user: {pattern: 'uid=(\\d+)', better: lower}, rtt_ms: 'time=(\\S+)',
                  host: {pattern: 'inet 10.0.0.(\\d+)', better: lower}}"""
    )
    assert (done.values("user"), done.values("host")) == ([65534] * 2, [2] * 2), done.problems
    assert len(done.values("rtt_ms")) == len(done.values("duration_ms")) == 2


@pytest.mark.parametrize(
    ("workload", "problem"),
    [
        ("command: [sh, -c, 'echo why; exit 3']", "failed (exit status 3). Its log ends:\n  why"),
        ("command: sleep 100, timeout: 100ms", "still ran after 0.1 s"),
        ("command: 'true', background: [{command: 'false', port: 80}]", "does not listen on port"),
    ],
    ids=["fails", "hangs", "no server"],
)
def test_a_program_that_goes_wrong_gives_no_samples(workload, problem):
    done = trial(workload)
    assert problem in done.problems[0]
    assert not done.valid and not done.samples


def test_an_imported_topology_with_loops_runs_on_its_spanning_tree():
    ovslab("import", "torus,3,3", "--out", "torus.yaml")
    done = ping_trial("rtt_flows", "topology=torus.yaml")
    assert (done.counters["received"], done.counters["duplicates"]) == (10, 0)
