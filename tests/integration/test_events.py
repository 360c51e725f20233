"""Links that fail or change, daemons that restart, and controllers as people run them."""

import csv
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ovslab
from ovslab.results.model import LOST_PROBE
from ovslab.runner.pairs import lone_trial
from tests.support import cli
from tests.support.browser import in_browser
from tests.support.lab import QUICK, ping_trial, side_of, trial_of


def events(*written):
    return f"events=[{', '.join(written)}]"


def valid_trial(experiment, *settings, **options):
    trial = trial_of(experiment, *settings, **options)
    assert trial.valid, (trial.problems, trial.logs.get("crash.log"))
    return trial


def rtts(trial, start=0, end=1e9):
    """Of the probes that were sent between these times."""
    (samples,) = (samples for samples in trial.samples if samples.metric == "rtt_ms")
    return [v for t, v in zip(samples.times_s, samples.values, strict=True) if start <= t < end]


def test_fast_failover_from_the_command_line_to_the_figures():
    # So often that one is always on the link when it fails.
    dense = cli.sets("trials=1", "workload.interval=2ms", "workload.count=300")
    said = cli.ovslab("run", "failover_groups", *dense, "--explain", "--out", "r").stdout
    assert re.search(r"^Outage \S+ ms; .*; \d+ of 300 probes lost", said)
    run = ovslab.load_result("r")
    (trial,), lost = run.trials, run.samples(LOST_PROBE)["time_s"]
    (event,) = trial.events
    assert (event.floor_before_ms, event.floor_ms) == (12, 20)
    assert 0.3 <= event.at_s <= event.done_s
    assert len(lost) == run.counters["lost"] > 0
    assert min(rtts(trial, start=lost.max())) >= 20  # They came back, the long way round.

    for page in in_browser(Path("r/report.html")):
        chart = page.locator("svg.chart").nth(1).text_content()
        assert "s1 – s2 down" in chart and "lost" in chart
        assert page.locator(".network line.probed").count() == 6  # Both ways, and two hosts.
        log = page.get_by_role("link", name="ovs-vswitchd").get_attribute("href")
        assert "bridge s1" in Path("r", log).read_text()

    files = cli.ovslab_json("report", "r", "--figures", "paper")["figures"]
    assert len(files) == 9
    assert Path("paper/where-the-time-went.pdf").read_bytes().startswith(b"%PDF")
    assert "var(" not in Path("paper/cumulative-distribution-of-rtt-ms.svg").read_text()
    with Path("paper/rtt-ms-over-seconds-of-sampling.csv").open() as table:
        rows = list(csv.reader(table))
    assert [float(y) for name, _, y in rows if name == "h1 → h2"] == run.values("rtt_ms")
    assert [float(x) for name, x, _ in rows if name == "lost"] == list(lost)


def test_os_ken_reroutes_over_a_delayed_control_channel():
    trial = valid_trial("failover_controller", "controller.delay=25ms", "controller.settle=1s")
    assert trial.values("outage_ms")[0] >= 50  # The news goes up, and the flows come down.
    assert trial.counters["flow_mod"] > 0
    assert min(rtts(trial, start=trial.events[0].done_s)) >= 20


def test_changes_show_in_the_very_next_probe():
    trial = valid_trial(
        "rtt_flows",
        "topology=single",
        "workload={count: 40, interval: 20ms, size: 1000, timeout: 300ms}",
        events(
            "{at: 210ms, link: [h1, s1], delay: 30ms}",
            "{at: 410ms, link: [s1, h1], delay: 0, one_way: true, bandwidth: 10Mbit}",
            "{at: 610ms, link: [h2, s1], loss: 100%}",
            "{at: 620ms, node: h1, run: 'tc class show dev h1-eth0'}",
            "{at: 620ms, node: s1, run: 'tc class show dev s1-eth1'}",
        ),
    )
    slower, one_way, lossy, *_ = trial.events
    assert min(rtts(trial, end=slower.at_s)) < 30
    assert min(rtts(trial, slower.done_s, one_way.at_s - 0.04)) >= 60
    assert 30 <= min(rtts(trial, one_way.done_s)) < 60
    assert rtts(trial, lossy.done_s) == []
    assert "only a lower bound" in trial.warnings[-1]
    assert "event_4.log" not in trial.logs
    assert "rate 10Mbit" in trial.logs["event_5.log"]


@pytest.mark.parametrize("restore", [True, False])
def test_a_restarted_switch_is_still_counted(restore):
    trial = valid_trial(
        "restart_outage",
        "workload={count: 250, interval: 10ms, timeout: 100ms}",
        "topology.vars.bandwidth=10Mbit",
        "lab.datapath=netdev",
        events(
            "{at: 50ms, restart: ovsdb-server}",
            f"{{at: 100ms, restart: ovs-vswitchd, restore_flows: {restore}}}",
            "{at: 100ms, run: ovs-ofctl dump-aggregate s1}",
            "{at: 100ms, run: sh -c 'cat /proc/$(cat $OVS_RUNDIR/ovs-vswitchd.pid)/schedstat'}",
        ),
    )
    assert f"flow_count={1000 * restore}" in trial.logs["event_3.log"]
    assert bool(rtts(trial, trial.events[1].done_s)) == restore
    assert trial.counters["lost"] > 0
    # The warm-up filled the old one's cache, so these are the new one's.
    assert trial.values("upcalls")[0] >= 1
    since_its_start_ms = int(trial.logs["event_4.log"].split()[0]) / 1e6
    assert trial.values("switch_cpu_ms")[0] > trial.values("main_cpu_ms")[0] > since_its_start_ms
    assert trial.values("db_cpu_ms")[0] > 0


def test_a_stop_is_planned_but_a_death_or_a_failing_command_is_not():
    quick = [*QUICK, "workload.timeout=100ms", "lab.datapath=netdev"]
    stops = events("{at: 90ms, stop: controller}", "{at: 150ms, stop: ovs-vswitchd}")
    trial = valid_trial("upcall_latency", *quick, stops)
    assert rtts(trial, trial.events[0].done_s) == []
    assert min(trial.values("switch_cpu_ms") + trial.values("controller_cpu_ms")) > 0
    for command, problem in (
        ("ovs-appctl exit", "ovs-vswitchd died"),
        ("ovs-ofctl del-flows s9", '("ovs-ofctl del-flows s9") failed with exit status 1'),
    ):
        failing = events(f"{{at: 0, run: {command}}}")
        assert problem in trial_of("upcall_latency", *quick, failing).problems[0]


def test_events_with_another_workload_which_must_outlast_them():
    sleep = "workload={kind: command, command: sleep 0.3, count: 1, warmup: 0}"
    trial = valid_trial("upcall_latency", sleep, events("{at: 100ms, restart: controller}"))
    assert trial.events[0].done_s > trial.events[0].at_s >= 0.1
    late = trial_of("upcall_latency", sleep, events("{at: 1h, restart: controller}"))
    assert 'sampling ended before the event "restart controller"' in late.problems[0]


def test_ab_judges_the_outage():
    cut = events(
        "{at: 50ms, link: [h1, s1], state: down}", "{at: 100ms, link: [h1, s1], state: up}"
    )
    result = ovslab.ab(
        "rtt_flows",
        "system",
        "system",
        settings=["topology=single", cut, "workload={count: 120, interval: 5ms, timeout: 20ms}"],
        head_settings=["events.1.at=500ms"],
        metric="outage_ms",
    )
    assert (result.verdict, result.metric) == ("regression", "outage_ms")


def test_a_live_lab_is_changed_while_other_threads_ping():
    settings = ["topology.vars.delay=0", "events="]
    with ovslab.open_lab("failover_groups", settings=settings) as lab, ThreadPoolExecutor() as pool:
        pings = [pool.submit(lab.ping, "h1", "h2", count, 0.01) for count in (30, 40)]
        assert [lab.run("h1", ["echo", str(n)]).stdout for n in range(5)] == [
            f"{n}\n" for n in range(5)
        ]
        assert [len(ping.result()) for ping in pings] == [30, 40]

        lab.link("s1", "s2", delay="25ms")
        assert min(lab.ping("h1", "h2")) >= 50
        lab.run("s1", ["ip", "link", "set", "s1-eth1", "down"])
        deadline = time.monotonic() + 30
        while "NO-CARRIER" not in lab.run("s2", ["ip", "link", "show", "s2-eth2"]).stdout:
            assert time.monotonic() < deadline, "the far end of a relayed link stayed up"
        lab.restart("ovs-vswitchd")
        assert min(lab.ping("h1", "h2")) < 50
        with pytest.raises(ovslab.InputError, match="needs a unit"):
            lab.link("s1", "s2", delay=5)
    with pytest.raises(ovslab.MeasureError, match="the lab has ended"):
        lab.ping("h1", "h2")


def test_the_prompt_changes_links():
    ping = "h1 ping -c1 -W1 h2"
    script = ["link h1 s1 delay=20ms", ping, "py h2.intf().config(delay='100ms')", ping]
    script += ["link h1 s9 down", "link h1 s1 down", ping]
    done = cli.ovslab("shell", "upcall_latency", input="\n".join(script))
    said = done.stdout + done.stderr
    first, second = map(float, re.findall(r"time=(\S+) ms", said))
    assert first >= 40 and second >= 140
    assert 'no host or switch "s9"' in said
    assert "100% packet loss" in said


FAULTY_APP = """
from os_ken.base import app_manager
from os_ken.controller import handler, ofp_event

class Faulty(app_manager.OSKenApp):
    OFP_VERSIONS = [4]

    @handler.set_ev_cls(ofp_event.EventOFPSwitchFeatures, handler.CONFIG_DISPATCHER)
    def on_features(self, event):
        switch = event.msg.datapath
        parser = switch.ofproto_parser
        switch.send_msg(parser.OFPFlowMod(switch, match=parser.OFPMatch(tcp_dst=80)))
        raise KeyError("no such table")
"""
ROUND_AND_ROUND = "ovs.flows=['in_port=2,actions=1', 'in_port=3,actions=1']"


@pytest.mark.parametrize(
    ("settings", "phrases"),
    [
        (
            ["controller=none", "ovs.flows=['in_port=1,actions=2']"],
            ["The reply is dropped", "The reply went h2 → s1, and did not leave s1"],
        ),
        (
            ["controller=none", "ovs.flows=['ip,actions=normal']", "lab.arp=dynamic"],
            ["No answer came to its ARP request"],
        ),
        (["topology=ring", "controller=none", ROUND_AND_ROUND], ["Packets circle in the loop s"]),
        (
            ["controller={kind: osken, component: faulty.py}"],
            ["controller logged an error", "OFPBMC_BAD_PREREQ ×1", "KeyError: 'no such table'"],
        ),
    ],
)
def test_why_there_is_no_reply(settings, phrases):
    Path("faulty.py").write_text(FAULTY_APP)
    (problem,) = trial_of("upcall_latency", "workload.timeout=50ms", *settings).problems
    assert [phrase for phrase in phrases if phrase not in problem] == [], problem


def test_l3_learning_needs_dynamic_arp_and_we_say_so(pox_home):
    pox, l3 = Path(pox_home), "controller={kind: pox, components: [forwarding.l3_learning]}"
    static = side_of("upcall_latency", l3, "workload.timeout=200ms", pox=pox)
    assert "lab.arp: dynamic" in lone_trial(static).first_problem
    assert ping_trial("upcall_latency", l3, "lab.arp=dynamic", pox=pox).counters["lost"] == 0
    commit = subprocess.run(["git", "-C", pox, "rev-parse", "HEAD"], capture_output=True, text=True)
    assert static.environment["pox_commit"] == (commit.stdout.strip() or "unknown")


def test_a_sweep_has_one_table_of_samples_and_names_every_controller():
    kinds = json.dumps(["builtin", "none"])
    sweep = ovslab.run("upcall_latency", settings=[*QUICK, f"matrix.controller={kinds}"], out="s")
    assert sweep.environment["controller"] == "builtin / none"
    table = ovslab.load_result("s").samples()
    assert table.groupby("controller")["value"].count().to_dict() == {"builtin": 10, "none": 10}
    with Path("s/samples.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == "rtt_ms"]
    assert [(row["controller"], float(row["value"])) for row in rows] == list(
        zip(table["controller"], table["value"], strict=True)
    )
    assert "Cumulative distribution" in Path("s/report.html").read_text()
