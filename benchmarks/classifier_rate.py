"""The classifier's rate must lie within 5 % of the same switch set up by hand.

It also checks the expected order: the 7-rule table beats the larger two, and the exact-match cache
speeds up the largest. Needs root and an ovs-vswitchd with DPDK. Usage: [ROUNDS]
"""

import re
import statistics
import subprocess
import sys
import tempfile

from ovslab import catalog, quiet
from ovslab.lab.installation import Installation
from ovslab.progress import SILENT
from ovslab.runner.bench import Bench
from ovslab.runner.plan import load_plan
from ovslab.workloads.classifier import frames, load

TOLERANCE = 0.05
# What a developer would type, in namespaces of its own. The rate is from OpenFlow's port counters.
BY_HAND = """
set -eu
vswitchd=$1 rules=$2 pcap=$3 cpus=$4
mount -t tmpfs tmpfs /run && mkdir /run/openvswitch && cd /run/openvswitch
export OVS_RUNDIR=$PWD OVS_LOGDIR=$PWD OVS_DBDIR=$PWD
ovsdb-tool create conf.db
ovsdb-server conf.db --remote=punix:db.sock --detach -vsyslog:off
ovs-vsctl --no-wait init -- set Open_vSwitch . other_config:dpdk-init=true \
    other_config:dpdk-extra='"--no-huge --legacy-mem -m 2048 --no-pci"' \
    other_config:pmd-cpu-mask="$cpus" other_config:emc-insert-inv-prob=0
"$vswitchd" --detach --disable-system -vsyslog:off -vconsole:off
ovs-vsctl add-br br0 -- set Bridge br0 datapath_type=netdev fail_mode=secure
ovs-ofctl add-flows br0 "$rules"
ovs-vsctl add-port br0 out -- set Interface out type=dpdk ofport_request=2 \
    options:dpdk-devargs=net_null0,no-rx=1
ovs-vsctl add-port br0 in -- set Interface in type=dpdk ofport_request=1 \
    options:dpdk-devargs="net_pcap0,rx_pcap=$pcap,infinite_rx=1"
sleep 1.2
ovs-ofctl -O OpenFlow13 dump-ports br0 2
sleep 2
ovs-ofctl -O OpenFlow13 dump-ports br0 2
"""


def bench(rules: int, *settings: str) -> Bench:
    table = catalog.shipped("experiments") / f"rules/{rules}.flows"
    given = [f"workload.rules={table}", "workload.ports=dpdk", "workload.churn=0", *settings]
    return Bench(load_plan("classifier", given), Installation.find())


def ours(bench: Bench) -> float:
    trial = bench.trial()
    assert trial.valid, trial.problems
    return statistics.fmean(trial.values("throughput_mpps"))


def by_hand(bench: Bench) -> float:
    workload = bench.plan.workload
    with tempfile.NamedTemporaryFile() as pcap, quiet.measuring(SILENT):
        pcap.writelines(frames.as_pcap(load.prepare(workload).loop))
        pcap.flush()
        vswitchd = bench.installation.programs["ovs-vswitchd"]
        cpus = bench.blueprint.ovs.other_config["pmd-cpu-mask"]
        apart = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        argv = [*apart, "bash", "-c", BY_HAND, "by-hand", vswitchd, workload.rules, pcap.name, cpus]
        text = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout
    (first, start), (last, end) = re.findall(r"tx pkts=(\d+).*?duration=([\d.]+)", text, re.S)
    return (int(last) - int(first)) / (float(end) - float(start)) / 1e6


def main(rounds: int) -> int:
    largest = bench(67)
    ways = {
        "67 rules, by hand": (by_hand, largest),
        "67 rules": (ours, largest),
        "17 rules": (ours, bench(17)),
        "7 rules": (ours, bench(7)),
        "67 rules, cache on": (ours, bench(67, "workload.emc=on")),
    }
    rates: dict[str, list[float]] = {name: [] for name in ways}
    for turn in range(rounds):
        for name in list(ways)[:: -1 if turn % 2 else 1]:
            measure, subject = ways[name]
            rates[name].append(measure(subject))
    median = {name: statistics.median(values) for name, values in rates.items()}
    for name, values in rates.items():
        print(f"{name:20}{median[name]:6.2f} Mpps  ({min(values):.2f} to {max(values):.2f})")
    ratio = median["67 rules"] / median["67 rules, by hand"]
    targets = {
        f"ours / by hand = {ratio:.3f}, within {TOLERANCE:.0%}": abs(ratio - 1) <= TOLERANCE,
        "7 rules are fastest": median["7 rules"] > max(median["17 rules"], median["67 rules"]),
        "the cache raises the rate": median["67 rules, cache on"] > median["67 rules"],
    }
    for target, met in targets.items():
        print(f"{'met' if met else 'MISSED'}: {target}")
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 7))
