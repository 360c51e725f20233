"""Delays planted in each part must land in that part's stage."""

import subprocess
from pathlib import Path

import pytest

from ovslab.lab.installation import SCHEMA, Installation
from tests.support.cli import ROOT, ovslab_json, sets
from tests.support.lab import QUICK, as_controller, ping_trial, plain_controller, trial_of

PLANTED_MS = 160  # In all, per ping; large, so that a busy machine's hiccups are no tenth of it.
SLOW = ["workload.count=6", "workload.interval=220ms", "lab.datapath=netdev"]


def stalling_switch(before_packet_in=0, before_frame=0):
    """The system's OVS with sleeps planted in ovs-vswitchd."""
    system, folder = Installation.find(), Path("stalled").resolve()
    folder.mkdir()
    defines = [f"-DBEFORE_PACKET_IN_MS={before_packet_in}", f"-DBEFORE_FRAME_MS={before_frame}"]
    source = ROOT / "tests/support/stall.c"
    subprocess.run(
        ["cc", "-shared", "-fPIC", *defines, source, "-o", folder / "stall.so"], check=True
    )
    for name, path in {**system.programs, SCHEMA: system.schema}.items():
        if name != "ovs-vswitchd":
            (folder / name).symlink_to(path)
    wrapper = folder / "ovs-vswitchd"
    real = system.programs["ovs-vswitchd"]
    wrapper.write_text(f'#!/bin/sh\nLD_PRELOAD="{folder}/stall.so" exec {real} "$@"\n')
    wrapper.chmod(0o755)
    return folder


def assert_lands_in(stage, *settings, ovs="system"):
    trial = ping_trial("upcall_latency", *SLOW, *settings, ovs=ovs, explain=True)
    rtts, stages = trial.values("rtt_ms"), dict(trial.breakdown_ms)
    assert sum(stages.values()) == pytest.approx(sum(rtts) / len(rtts), abs=0.01)
    assert abs(stages["unexplained"]) < 0.05 * sum(stages.values())
    assert stages.pop(stage) == pytest.approx(PLANTED_MS, rel=0.1)
    assert all(abs(ms) < 0.1 * PLANTED_MS for ms in stages.values()), stages
    return trial


def test_a_slow_controller():
    assert_lands_in("controller", as_controller(plain_controller(pause=PLANTED_MS / 2000)))


def test_a_slow_link_is_found_at_its_hop():
    links = f"[[h1, s1], {{ends: [s1, h2], delay: {PLANTED_MS / 2}ms}}]"
    trial = assert_lands_in(
        "links", f"topology={{hosts: [h1, h2], switches: [s1], links: {links}}}"
    )
    assert [hop.place for hop in trial.hops] == [
        "h1 → s1",
        "s1",
        "s1 → h2",
        "h2 → s1",
        "s1",
        "s1 → h1",
    ]
    assert [hop.stages_ms.get("links", 0) > 70 for hop in trial.hops] == [0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize("protocol", ["OpenFlow10", "OpenFlow13"])
def test_a_switch_that_is_slow_to_ask(protocol):
    ovs = stalling_switch(before_packet_in=PLANTED_MS // 2)
    assert_lands_in("switch_to_controller", f"ovs.protocols={protocol}", ovs=ovs)


@pytest.mark.parametrize(
    ("flows", "stage"), [(False, "controller_to_switch"), (True, "forwarding")]
)
def test_a_switch_that_is_slow_to_send(flows, stage):
    ovs = stalling_switch(before_frame=PLANTED_MS // 2)
    assert_lands_in(stage, f"controller.install_flows={flows}", ovs=ovs)


def test_wireshark_reads_the_capture():
    result = ovslab_json("run", "rtt_noflows", "--pcap", *sets(*QUICK))
    assert result["breakdown_ms"]["links"] >= 40
    assert result["breakdown_ms"]["unexplained"] < 0.05 * result["metrics"]["rtt_ms"]["mean"]
    capture = Path(result["path"], "logs/trial-1/capture.pcapng")

    def count(wanted):
        command = ["tshark", "-nr", capture, "-d", "tcp.port==6653-6655,openflow", "-Y", wanted]
        return len(subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines())

    assert count('icmp.type == 8 && frame.interface_name == "s1-eth1"') == 10
    assert count("openflow_1_0.type == 10") >= 50


def warnings_of(*settings):
    trial = trial_of("upcall_latency", *settings)
    assert trial.valid, trial.problems
    return " ".join(trial.warnings)


def test_nagle_stalls_are_called_out():
    quick = ["workload.count=100", "workload.interval=5ms"]
    flood = ["topology={template: linear, vars: {delay: 0}}", *quick]
    assert "TCP_NODELAY" not in warnings_of(*flood)
    assert "TCP_NODELAY" in warnings_of(*flood, as_controller(plain_controller(pause=0.001)))


def test_expiring_flows_are_called_out():
    command = ["ovs-testcontroller", "ptcp:{port}:127.0.0.1", "-O", "OpenFlow10", "--max-idle=1"]
    slow = ["workload.count=2", "workload.interval=2.5s"]
    assert "flows expire (after 1 s)" in warnings_of(as_controller(command), *slow)
