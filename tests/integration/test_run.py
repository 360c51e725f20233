"""`run`, `shell` and `doctor`, as a user types them."""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

import ovslab as api
from ovslab.lab.installation import PROGRAMS, which
from tests.support.cli import ROOT, ovslab, ovslab_json, sets
from tests.support.lab import QUICK, ping_trial, trial_of


def test_without_flows_each_ping_makes_six_controller_trips():
    result = ovslab_json("run", "rtt_noflows", *sets(*QUICK, "trials=2"))
    assert result["valid"]
    assert (result["counters"]["packet_in"], result["counters"]["flow_mod"]) == (6 * 20, 0)
    assert result["metrics"]["rtt_ms"]["n"] == 20
    assert result["metrics"]["rtt_ms"]["min"] >= result["floor_ms"] == 40
    assert result["environment"]["controller"] == "builtin"
    folder = Path(result["path"])
    assert json.loads((folder / "result.json").read_text()) == result
    assert (folder / "logs/trial-2/ovs-vswitchd.log").exists()
    assert api.load(folder / "experiment.yaml").spec == result["spec"]


@pytest.mark.parametrize("protocol", ["OpenFlow10", "OpenFlow13"])
def test_with_flows_no_packet_visits_the_controller(protocol):
    trial = ping_trial("rtt_flows", f"ovs.protocols={protocol}")
    assert (trial.counters["packet_in"], trial.counters["received"]) == (0, 10)
    assert min(trial.values("rtt_ms")) >= 40
    assert trial.values("first_packet_ms")[0] >= 40


def test_a_failed_expectation_sets_the_exit_code():
    done = ovslab("run", "rtt_flows", *sets(*QUICK, "expect.rtt_ms.median=39ms"), code=1)
    assert "FAILED: rtt_ms.median is" in done.stdout
    assert "█" in done.stdout


def test_our_rtts_agree_with_iputils_on_the_same_network():
    with api.open_lab("rtt_flows") as lab:
        lab.ping("h1", "h9", count=5, interval=0.1)
        ours, theirs = [], []
        for _ in range(3):
            ours += lab.ping("h1", "h9", count=10, interval=0.05)
            log = lab.run("h1", ["ping", "-c10", "-i0.05", lab.address("h9")]).stdout
            theirs += map(float, re.findall(r"time=([\d.]+)", log))
    assert len(ours) == len(theirs) == 30
    assert min(ours) == pytest.approx(min(theirs), abs=1)
    assert statistics.median(ours) == pytest.approx(statistics.median(theirs), rel=0.1)


def test_tcp_crosses_the_lab_at_the_links_bandwidth():
    with api.open_lab("rtt_flows") as lab:
        lab.start("h9", ["iperf3", "-s"])
        while ":5201" not in lab.run("h9", ["ss", "-ltn"]).stdout:
            pass
        report = json.loads(lab.run("h1", ["iperf3", "-Jc", lab.address("h9"), "-t2"]).stdout)
    assert 3e6 < report["end"]["sum_received"]["bits_per_second"] < 10.5e6


def test_several_pairs_poisson_spacing_and_fragments():
    trial = ping_trial(
        "rtt_flows",
        "workload.pairs=[[h1, h2], [h1, h9], [h4, h7]]",
        "workload.spacing=poisson",
        "workload.size=3000",
    )
    rtts = {samples.series: samples for samples in trial.samples if samples.metric == "rtt_ms"}
    assert sorted(rtts) == ["h1 → h2", "h1 → h9", "h4 → h7"]
    assert 20 <= min(rtts["h1 → h2"].values) < 40 <= min(rtts["h1 → h9"].values)
    times = rtts["h1 → h9"].times_s
    assert statistics.pstdev(b - a for a, b in itertools.pairwise(times)) > 0.003


def test_loss_and_jitter():
    trial = ping_trial(
        "rtt_flows",
        "topology={template: single, vars: {delay: 5ms, jitter: 4ms, loss: 5%}}",
        "controller=none",
        "workload={count: 400, interval: 2ms, timeout: 500ms}",
    )
    assert 8 < trial.values("loss_pct")[0] < 30  # 18.5 % after four crossings.
    assert 4 <= min(trial.values("rtt_ms")) < 17


def test_duplicates_and_late_replies_are_counted():
    flows = ["in_port=1,actions=output:2,output:2", "in_port=2,actions=output:1"]
    trial = ping_trial(
        "upcall_latency",
        "topology={template: single, vars: {bandwidth: 1Mbit}}",
        "controller=none",
        f"ovs.flows={json.dumps(flows)}",
        "workload={count: 60, interval: 10ms, size: 1400, timeout: 300ms}",
    )
    assert trial.counters["duplicates"] >= trial.counters["received"] - 1 > 30
    assert trial.counters["late"] > 0


def test_every_probe_of_datapath_miss_misses():
    trial = ping_trial("datapath_miss")
    assert trial.switch_counters["datapath_misses"] >= 20
    assert trial.switch_counters["rss_mb"] > 0
    cached = trial_of("datapath_miss", *QUICK, "ovs.flows=[actions=normal]")
    assert "missed the datapath's cache" in cached.problems[0]


def test_a_sweep():
    result = ovslab_json(
        "run", "rtt_over_switches", *sets(*QUICK, "matrix.topology.vars.switches=[1, 3]")
    )
    assert [point["values"] for point in result["points"]] == [
        {"topology.vars.switches": 1},
        {"topology.vars.switches": 3},
    ]
    assert result["counters"]["packet_in"] == 10 * 2 * (1 + 3)
    assert "metrics" not in result
    assert Path(result["path"], "point-2/report.html").exists()


def test_pinning():
    cpu = max(os.sched_getaffinity(0))
    with api.open_lab("upcall_latency", settings=[f"lab.pin.switch={cpu}"]) as lab:
        pid = lab.run("s1", ["cat", "/run/openvswitch/ovs-vswitchd.pid"]).stdout.strip()
        assert (
            f"Cpus_allowed_list:\t{cpu}\n" in lab.run("s1", ["cat", f"/proc/{pid}/status"]).stdout
        )
    assert "no CPU 9999" in ovslab("run", "rtt_flows", *sets("lab.pin.prober=9999"), code=3).stderr


def test_shell_is_mininets_prompt():
    done = ovslab("shell", "rtt_flows", input="h1 ping -c1 h9\ndpctl dump-flows\nexit\n")
    assert "1 received" in done.stdout + done.stderr
    assert "actions=output" in done.stdout + done.stderr


def test_doctor_says_what_change_it_can_detect():
    result = ovslab_json("doctor")
    assert result["ready"]
    noise = result["noise"]
    assert noise["detectable_pct"] > noise["pair_spread_pct"] / 2 > 0 and noise["seconds"] > 0


@pytest.mark.skipif(os.geteuid() != 0, reason="hides programs in a mount namespace, as root")
def test_without_ovs_the_user_gets_one_line():
    hide = 'mount --bind /dev/null "$0" && exec "$@"'
    start = ["unshare", "-m", "sh", "-c", hide, which(next(iter(PROGRAMS))), sys.executable]
    for command in (["run", "rtt_flows"], ["doctor"]):
        done = subprocess.run(
            [*start, "-m", "experiments", *command], capture_output=True, text=True, cwd=ROOT
        )
        assert done.returncode == 3
        assert "apt-get install openvswitch-switch" in done.stdout + done.stderr
        assert done.stderr.count("\n") <= 1
