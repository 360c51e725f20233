"""Tunnels as links, on the userspace datapath. test_kernel_datapath.py has the kernel's."""

import pytest

import ovslab
from ovslab.errors import InputError
from tests.support.lab import ping_trial, trial_of


def test_pings_cross_each_kind_and_meet_its_links_delay():
    trial = ping_trial("tunnel_rtt", "topology.vars.delay=2ms", "workload.warmup=0", explain=True)
    assert trial.values("loss_pct") == [0]
    assert min(trial.values("rtt_ms")) >= 12


def test_full_frames_are_really_wrapped():
    with ovslab.open_lab("tunnel_rtt", settings=["topology.vars.delay=1ms"]) as lab:
        assert (
            lab.run(
                "h1", ["ping", "-c", "2", "-i", "0.05", "-s", "1472", "-M", "do", "10.0.0.2"]
            ).returncode
            == 0
        )
        flows = lab.run("s1", ["ovs-appctl", "dpctl/dump-flows"]).stdout
    assert all(f"{kind}(" in flows for kind in ("tnl_push", "tnl_pop", "geneve", "vxlan", "gre"))


def test_tcp_and_a_pipeline_cross_them():
    assert trial_of("tunnel_tcp").values("throughput_mbps")[0] > 1
    trial = trial_of("megaflows_tunnels", "workload.flows=50", "workload.runs=1")
    assert trial.problems == [] and trial.values("megaflows")[0] >= 50


def test_a_host_cannot_end_a_tunnel():
    topology = "{hosts: [h1, h2], switches: [s1], links: [[h1, s1], {ends: [s1, h2], tunnel: gre}]}"
    with pytest.raises(InputError, match="a tunnel joins two switches, and h2 is a host"):
        ovslab.load("tunnel_rtt", [f"topology={topology}"])
