"""The classifier workload on a real switch. Counters are asserted, never speeds."""

from pathlib import Path

import pytest

from ovslab import open_lab
from ovslab.lab.installation import Installation
from ovslab.results.metrics import OF_EVERY_RUN
from ovslab.runner.pairs import lone_trial
from tests.support.browser import in_browser
from tests.support.cli import ovslab_json, sets
from tests.support.lab import side_of

BRIEF = ["trials=1", "workload.warmup=0", "workload.duration=300ms", "workload.churn=0"]
VETH = "workload.ports=veth"


@pytest.fixture
def dpdk():
    if not Installation.find().with_dpdk().dpdk:
        pytest.skip("needs openvswitch-switch-dpdk")


def trial_of(rules, *settings):
    Path("table.flows").write_text(rules)
    return lone_trial(side_of("classifier", *BRIEF, "workload.rules=table.flows", *settings))


def valid(trial):
    assert trial.valid, (trial.problems, trial.logs.get("crash.log"))
    return trial


def test_the_reference_tables_run_on_dpdk_ports_with_the_caches_off(dpdk):
    sweep = ovslab_json("run", "classifier_cases", *sets(*BRIEF, "workload.churn=20"))
    assert sweep["valid"] and "ovs-vswitchd-dpdk" in sweep["environment"]["ovs"]
    assert sweep["counters"]["emc_hits"] == sweep["counters"]["smc_hits"] == 0
    medians = [{k: v["median"] for k, v in p["metrics"].items()} for p in sweep["points"]]
    assert all(point[name] > 0 for point in medians for name in point.keys() - OF_EVERY_RUN.keys())
    assert [point["megaflows"] for point in medians] == [7, 17, 67]
    small, *larger = (point["lookups_per_hit"] for point in medians)
    assert small < min(larger)
    for page in in_browser(Path(sweep["path"]) / "report.html"):
        assert "67.flows" in page.locator("svg").first.text_content()


@pytest.mark.parametrize("cache", ["emc", "smc"])
def test_a_cache_that_is_on_takes_the_packets(dpdk, cache):
    run = side_of("classifier", *BRIEF, "workload.generate.rules=100", f"workload.{cache}=on")
    trial = valid(lone_trial(run))
    assert trial.counters[f"{cache}_hits"] > 10 * trial.counters["megaflow_hits"]
    assert trial.facts["ovs_vswitchd"] == str(run.installation.programs["ovs-vswitchd"])
    assert (trial.facts["ports"], trial.facts["rules_hit"]) == ("dpdk", 100)


def test_made_traffic_hits_every_kind_of_match_over_veth():
    matches = [
        "dl_src=02:aa:00:00:00:00/ff:ff:00:00:00:00", "dl_dst=ff:ff:ff:ff:ff:ff", "dl_type=0x88cc",
        "dl_vlan=7,dl_vlan_pcp=3", "vlan_tci=0x1009/0x1fff", "mpls,mpls_label=99,mpls_tc=2",
        "arp,arp_op=2,arp_tpa=10.0.0.0/8,arp_sha=02:00:00:00:00:07", "ip,nw_proto=47",
        "ip,nw_src=10.1.0.0/255.255.0.255,nw_dst=010.0.0.1", "ip,nw_tos=32",
        "ip,ip_dscp=9,nw_ecn=1",
        "ip,nw_ttl=3", "icmp,icmp_type=3,icmp_code=4", "tcp,tcp_flags=+syn-ack", "sctp,tp_dst=9",
        "tcp,tcp_flags=fin|ack", "udp,tp_src=0x1000/0xf000,tp_dst=010", "ipv6,ipv6_label=5",
        "tcp6,ipv6_dst=2001:db8::/32,tp_dst=443", "icmp6,icmp_type=129", "udp6,tp_dst=53",
        "in_port=eth0,ip,nw_dst=10.2.0.1,reg0=0,ct_state=-trk",
    ]  # fmt: skip
    trial = valid(trial_of("".join(f"{match},actions=output:9\n" for match in matches), VETH))
    assert trial.facts["rules_hit"] == len(matches) and trial.facts["matched_pct"] == 100
    assert trial.values("throughput_mpps")[0] > 0 and not trial.values("cycles_per_packet")


def test_traffic_finds_its_way_through_a_pipeline():
    first = [f"table=0,ip,nw_src=10.0.0.{n},actions=goto_table:1" for n in range(3)]
    second = [f"table=1,tcp,tp_dst={n},actions=output:2" for n in range(5)]
    trial = valid(trial_of("\n".join(first + second), VETH, "workload.churn=10"))
    assert trial.facts["rules_hit"] == 8 and trial.facts["rules_replaced_per_s"] > 0


def test_a_trace_that_misses_the_table_is_invalid():
    Path("trace").write_text("1 2 3 80 6\n1 2 3 81 6\n1 2 3 82 6\n1 2 3 83 6\n")
    trial = trial_of("tcp,tp_dst=80,actions=2", VETH, "workload.trace=trace")
    assert not trial.valid and "of the packets hit a rule" in trial.problems[0]


def test_a_table_that_drops_all_is_invalid_until_it_forwards():
    rules = "tcp,tp_dst=80,actions=drop"
    assert "no packet reached the output port" in trial_of(rules, VETH).problems[0]
    valid(trial_of(rules, VETH, "workload.actions=forward"))


def test_a_rule_that_only_the_switch_refuses_is_reported_with_its_line():
    rules = [f"tcp,tp_dst={port},actions=2" for port in range(9)]
    too_long = ",".join(f"load:1->NXM_NX_TUN_METADATA{n}[990]" for n in range(3))
    rules[6] = f"udp,actions={too_long},output:2"
    (problem,) = trial_of("\n".join(rules), VETH).problems
    assert "table.flows:7: OVS" in problem and "TLV" in problem


def test_a_dump_that_needs_named_tables_tunnel_options_and_a_meter_runs():
    trial = trial_of(
        "table=In, in_port=9 actions=move:NXM_NX_TUN_METADATA0[16..30]->NXM_NX_REG14[0..14]\n"
        "table=In, in_port=1,udp actions=meter:256,goto_table:Out\n"
        "table=Out, udp actions=load:0x2->NXM_NX_TUN_METADATA1[32..47],output:2\n",
        VETH,
    )
    assert valid(trial).facts["rules"] == 3 and min(trial.values("throughput_mpps")) > 0


def test_dpdks_memory_is_set_in_the_one_way_that_every_release_takes(dpdk):
    """Unless dpdk-alloc-mem is set, OVS up to 2.16 adds a --socket-mem that DPDK refuses."""
    with open_lab("classifier") as lab:
        config = lab.run("s1", ["ovs-vsctl", "get", "Open_vSwitch", ".", "other_config"]).stdout
    assert "dpdk-alloc-mem=" in config and " -m " not in config
