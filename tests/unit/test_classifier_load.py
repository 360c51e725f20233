"""The classifier's table, traffic and counters, without a switch."""

import gzip
import random
import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import dpkt
import pytest

from ovslab.drivers import frames
from ovslab.errors import InputError, MeasureError
from ovslab.importers.rules.matches import parse_match
from ovslab.importers.rules.reading import parse_rules
from ovslab.lab.installation import Installation
from ovslab.suite.plan import load_plan
from ovslab.workloads.classifier import counters, proof, traces
from ovslab.workloads.classifier import options as settings
from ovslab.workloads.classifier.counters import Lookups, RuleHits
from ovslab.workloads.classifier.load import prepare
from ovslab.workloads.classifier.options import Options
from ovslab.workloads.classifier.table import fit
from tests.support.cli import ovslab, ovslab_json

needs_ofctl = pytest.mark.skipif(not shutil.which("ovs-ofctl"), reason="OVS is not installed")


def frame_for(match, length=60):
    return frames.build(parse_match(match).header, length, random.Random(1).getrandbits).whole


def written(text, name="table.flows"):
    Path(name).write_text(text)
    return name


def capture(packets, writer=dpkt.pcap.Writer, **options):
    with Path("capture").open("wb") as file:
        out = writer(file, **options)
        for packet in packets:
            out.writepkt(packet, ts=1)
    return Path("capture")


@pytest.mark.parametrize("protocol", ["tcp", "udp", "icmp", "tcp6", "udp6", "icmp6"])
def test_frames_carry_the_checksums_that_another_library_computes(protocol):
    frame = frame_for(protocol, 201)
    parsed = dpkt.ethernet.Ethernet(frame)
    assert parsed.data.data.sum
    parsed.data.data.sum = 0
    if isinstance(parsed.data, dpkt.ip.IP):
        parsed.data.sum = 0
    assert bytes(parsed) == frame and len(frame) == 201


def test_a_frame_meets_its_match():
    frame = dpkt.ethernet.Ethernet(frame_for("tcp,dl_vlan=7,nw_src=10.9.0.0/16,tp_dst=0x50/0xfffe"))
    assert (frame.vlanid, frame.data.src[:2], frame.data.data.dport | 1) == (7, b"\x0a\x09", 81)


def test_a_table_is_fitted_to_two_ports():
    text = (
        "in_port=wan,ip,actions=dec_ttl,output:7,output:8\nin_port=wan,arp,actions=NORMAL\n"
        "in_port=2,actions=clone(CONTROLLER:128)\nipv6,actions=drop\nudp,actions=resubmit(,1)"
    )
    table = fit(parse_rules(text, "f"))
    assert [(rule.in_port, rule.actions) for rule in table.rules] == [
        ("1", "dec_ttl,output:2"),
        ("1", "output:2"),
        ("3", "clone(output:2)"),
        ("", "drop"),
        ("", "resubmit(,1)"),
    ]
    assert "(lines 1, 2, 3)" in table.notes[0] and "in_port=wan stands" in table.notes[1]
    forwarding = fit(parse_rules(text, "f"), forward_all=True)
    assert [rule.actions for rule in forwarding.rules] == [*["output:2"] * 4, "resubmit(,1)"]


def test_uniform_traffic_is_even_and_zipf_traffic_is_not():
    uniform = Counter(prepare(Options(generate={"rules": 40}, flows=200)).loop)
    assert len(uniform) == 200 and len(set(uniform.values())) == 1
    skewed = prepare(Options(generate={"rules": 1000}, traffic="zipf"))
    (_, first), (_, second) = Counter(skewed.loop).most_common(2)
    assert first / len(skewed.loop) == pytest.approx(1 / 7.485, rel=0.1)  # 1 / H(1000)
    assert first / second == pytest.approx(2, rel=0.2)
    assert skewed.aimed_at == skewed.flows < 1000


def test_traffic_follows_the_seed_and_the_frame_size():
    first, again, other = (prepare(Options(seed=n, frame_size=1518)).loop for n in (1, 1, 2))
    assert first == again != other
    assert {len(frame.whole) for frame in first} == {1514}


def test_a_table_out_of_reach_is_refused():
    with pytest.raises(InputError, match="no frame on port 1 can hit a rule"):
        prepare(Options(rules=written("tun_id=5,actions=2\nreg0=1,actions=2")))


PACKETS = [frame_for("tcp,tp_dst=80", 300), frame_for("udp6", 100), frame_for("arp")]


def replayed(path, length=None):
    return [frame.whole for frame in traces.read_trace(path, length)[0]]


def test_captures_are_replayed_as_they_were_on_the_wire():
    assert replayed(capture(PACKETS)) == PACKETS
    assert replayed(capture(PACKETS, dpkt.pcapng.Writer)) == PACKETS
    assert replayed(capture(packet[:68] for packet in PACKETS)) == PACKETS
    Path("packed").write_bytes(gzip.compress(capture(PACKETS).read_bytes()))
    assert replayed(Path("packed")) == PACKETS
    assert replayed(capture((bytes(14) + p[12:] for p in PACKETS), linktype=113)) == PACKETS
    assert replayed(capture((p[14:] for p in PACKETS[:2]), linktype=101)) == PACKETS[:2]


@pytest.mark.parametrize(("size", "length", "expected"), [(9000, None, 1514), (300, 60, 60)])
def test_a_resized_packet_states_its_new_length(size, length, expected):
    (frame,) = replayed(capture([frame_for("tcp,tp_dst=80", size)]), length)
    ip = dpkt.ethernet.Ethernet(frame).data
    assert (len(frame), ip.len, ip.data.dport) == (expected, expected - 14, 80)
    assert dpkt.in_cksum(frame[14:34]) == 0


def test_a_capture_that_breaks_off_is_used_with_a_note():
    path = capture(PACKETS)
    path.write_bytes(path.read_bytes()[:-65])
    loop, notes = traces.read_trace(path, None)
    assert len(loop) == 2 and "breaks off" in notes[0]


def test_a_classbench_trace_gives_its_packets():
    (frame,) = replayed(Path(written("167772161\t167772162\t1024\t80\t6\t4294967295\t3\n")))
    ip = dpkt.ethernet.Ethernet(frame).data
    assert (ip.src, ip.p, ip.data.sport, ip.data.dport) == (bytes([10, 0, 0, 1]), 6, 1024, 80)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("1 2 3 4 6\n1 2 70000 4 6", ":2: "),
        ("n/a 2 3 4 6", ":1: "),
        ("1,024\t2\t3\t4\t6", ":1: "),
        ("", "no packet"),
    ],
)
def test_a_faulty_trace_is_refused(text, said):
    with pytest.raises(InputError, match=said):
        replayed(Path(written(text)))


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (["workload.rules=table.flows", "workload.generate.rules=5"], "Remove either"),
        (["workload.trace=table.flows", "workload.flows=5"], "`trace` replaces that"),
        (["topology=linear"], "one switch"),
        (["controller=builtin"], "without a controller"),
        (["lab.datapath=kernel"], "userspace datapath"),
        (["ovs.other_config.emc-insert-inv-prob=100"], "workload.emc: contradicts"),
        (["workload.generate.rules=10000000"], "500"),
    ],
)
def test_options_that_cannot_hold_together_are_refused(given, said):
    written("ip,actions=2")
    with pytest.raises(InputError, match=said):
        load_plan("classifier", given)


def build(version, dpdk=False):
    return Installation("tree", {"ovs-vswitchd": Path("ovs-vswitchd")}, Path(), version, dpdk)


@pytest.mark.parametrize(
    ("version", "options", "said"),
    [
        ("2.7.3", {}, "cannot switch its exact-match cache off"),
        ("2.9.0", {"smc": True}, "no signature cache"),
        ("3.1.0", {"ports": "dpdk"}, "built without DPDK"),
    ],
)
def test_a_build_that_cannot_do_is_refused_with_the_reason(version, options, said):
    with pytest.raises(MeasureError, match=said):
        settings.check_build(Options(**options), build(version))


def test_dpdk_ports_are_chosen_only_if_every_build_has_them():
    plan, able = load_plan("classifier"), build("3.1.0", dpdk=True)
    assert plan.suited_to(able, able).workload.ports == "dpdk"
    assert plan.suited_to(able, build("3.1.0")).suited_to(able).workload.ports == "veth"
    assert plan.suited_to(build("2.13.0", dpdk=True)).workload.ports == "veth"


STATS_2_8 = """pmd thread numa_id 0 core_id 1:
\temc hits:10\n\tmegaflow hits:80\n\tavg. subtable lookups per hit:2.50\n\tmiss:7\n\tlost:3
\tidle cycles:5 (0.10%)\n\tprocessing cycles:5000 (99.90%)
"""
STATS_3_1 = """pmd thread numa_id 0 core_id 1:
  packets received: 100\n  packet recirculations: 0\n  avg. datapath passes per packet: 1.00
  simple match hits: 0\n  emc hits: 10\n  smc hits: 0\n  megaflow hits: 60
  avg. subtable lookups per megaflow hit: 3.00
  miss with success upcall: 7\n  miss with failed upcall: 3
  processing cycles: 5000 (99.90%)\n  avg processing cycles per packet: 50.00 (5000/100)
main thread:\n  megaflow hits: 20\n  avg. subtable lookups per megaflow hit: 1.00
"""
PERF = """pmd thread numa_id 0 core_id 1:
  Rx packets:   100  (1 Kpps, 50 cycles/pkt)\n  Datapath passes:   100  (1.00 passes/pkt)
  - Simple Match hits:   0  (  0.0 %)\n  - EMC hits:   10  ( 10.0 %)\n  - SMC hits:   0  (  0.0 %)
  - Megaflow hits:   80  ( 80.0 %, 2.50 subtbl lookups/hit)
  - Upcalls:   7  (  7.0 %, 0.0 us/upcall)\n  - Lost upcalls:   3  (  3.0 %)
"""


@pytest.mark.parametrize("text", [STATS_2_8, STATS_3_1, PERF], ids=["2.8", "3.1", "perf"])
def test_each_releases_statistics_read_alike(text):
    assert counters.parse_lookups(text) == Lookups(0, 10, 0, 80, 7, 3, 0, 2.5, 5000)


def test_megaflows_share_a_mask_whatever_their_values():
    keys = [
        "ipv4(src=10.0.0.1,proto=6),tcp(dst=80)",
        "ipv4(src=10.0.0.2,proto=17),udp(dst=53)",
        "ipv4(src=10.0.0.0/255.0.0.0,proto=6),tcp(dst=80)",
        "ipv4(src=10.0.0.1,proto=6),tcp(src=80)",
    ]
    dump = "".join(f"in_port(3),{key}, packets:9, bytes:540, actions:2\n" for key in keys)
    assert counters.megaflows_and_masks(f"flow-dump from pmd on cpu core: 1\n{dump}") == (4, 3)


def evidence(**lookups):
    options = Options(generate={"rules": 10}, ports="dpdk")
    seen = replace(Lookups(0, 0, 0, 1000, 0, 0, 0, 1.0, 0), **lookups)
    return proof.Evidence(options, prepare(options), seen, RuleHits(10, 10, 1.0), 1000, 1000)


def test_counters_that_belie_the_experiment_make_it_invalid():
    assert [*proof.problems(evidence()), *proof.warnings(evidence())] == []
    assert "cannot switch it off" in next(proof.problems(evidence(emc=5)))
    assert "slow path" in next(proof.problems(evidence(upcalls=50)))
    unused = replace(evidence(), options=Options(smc=True))
    assert "signature cache served no packet" in next(proof.problems(unused))


def test_a_rate_near_the_ceiling_is_put_down_to_io():
    assert proof.limit(evidence(), 5, 20) == ("lookup", [])
    assert proof.limit(evidence(), 18, 20)[0] == "I/O"
    starved = replace(evidence(), options=Options(ports="veth"))
    assert proof.limit(starved, 5, 20)[0] == "I/O"


@needs_ofctl
def test_check_and_import_name_the_line_that_ovs_rejects():
    written("# A table\n\nip,actions=2\nfor i in 1 2; do\nadd-flow b ip,nw_scr=$i,actions=2\ndone")
    for command in (
        ["check", "classifier", "--set=workload.rules=table.flows"],
        ["import", "table.flows"],
    ):
        said = ovslab(*command, code=2).stderr
        assert "table.flows:5: OVS" in said and "unknown keyword nw_scr" in said


def test_import_counts_filters_and_saves_their_expansion():
    written("@10.0.0.0/8\t10.1.2.3/32\t0 : 65535\t1024 : 65535\t0x06/0xFF\t0x0000/0x0200\n", "acl")
    result = ovslab_json("import", "acl")
    assert (result["rules"], result["expanded"]) == (1, 6)
    assert parse_rules(Path(result["path"]).read_text(), "saved").read == 6
    written("@10.0.0.0/8 10.1.2.3/32 0 : 0 0 : 0 0x06/0xFF\n", "acl")
    assert Path(ovslab_json("import", "acl")["path"]).name == "acl_2.flows"
