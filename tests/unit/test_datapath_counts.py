import pytest

from ovslab.observers.switch_counters import upcalls_in
from ovslab.workloads.pipeline.datapath import count_actions, count_lookups


@pytest.mark.parametrize(
    ("actions", "count"),
    [
        ("2", 1),
        ("set(eth(src=02:00:00:00:00:01,dst=02:00:00:00:00:02)),ct_clear,2,3", 4),
        ("ct(commit,zone=7,nat(src=192.0.2.1)),recirc(0x1)", 2),
        ("clone(tnl_push(tnl_port(4),header(size=42,gre((flags=0x2000),key=0x1))),2),3", 4),
        ("check_pkt_len(size=1400,gt(drop),le(meter(1),2))", 4),
        ("sample(sample=2.0%,actions(userspace(pid=0,ipfix(output_port=2)))),2", 3),
    ],
)
def test_actions_count_and_their_arguments_do_not(actions, count):
    flow = f"in_port(1),eth_type(0x0800), packets:3, bytes:180, used:0.1s, actions:{actions}\n"
    assert count_actions(f"flow-dump from the main thread:\n{flow}{flow}") == 2 * count


@pytest.mark.parametrize(
    "thread",
    [
        "  smc hits: 7\n  megaflow hits: 200\n  avg. subtable lookups per megaflow hit: 1.50\n",
        "  - SMC hits:   7  (  3.4 %)\n  - Megaflow hits: 200  ( 96.6 %, 1.50 subtbl lookups/hit)",
    ],
    ids=["until 3.7", "from 4.0"],
)
def test_lookups_are_counted_for_each_thread(thread):
    assert count_lookups(f"main thread:\n{thread}\npmd thread:\n{thread}") == [300, 300]


@pytest.mark.parametrize(
    ("datapath", "release", "count"),
    [("kernel", (3, 1), 100), ("netdev", (2, 8), 100), ("netdev", (2, 9), 130)],
)
def test_a_lost_upcall_counts_once(datapath, release, count):
    assert upcalls_in({"missed": 100, "lost": 30}, datapath, release) == count
