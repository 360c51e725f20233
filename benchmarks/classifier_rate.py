"""The classifier's rate must lie within 5 % of the same switch set up by hand.

It also checks the expected order: the 7-rule table beats the larger two, and the exact-match cache
speeds up the largest. Needs root and an ovs-vswitchd with DPDK. Usage: [ROUNDS]
"""

import math
import re
import statistics
import subprocess
import sys
import tempfile

from scipy import stats

from benchmarks.targets import Targets, valid_trial
from ovslab import catalog, quiet
from ovslab.drivers import frames
from ovslab.lab.installation import Installation
from ovslab.progress import SILENT
from ovslab.runner.side import Side
from ovslab.suite.plan import load_plan
from ovslab.workloads.classifier import load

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


def side(rules: int, *settings: str) -> Side:
    table = catalog.shipped("experiments") / f"rules/{rules}.flows"
    given = [f"workload.rules={table}", "workload.ports=dpdk", "workload.churn=0", *settings]
    return Side(load_plan("classifier", given), Installation.find())


def ours(side: Side) -> float:
    return statistics.fmean(valid_trial(side).values("throughput_mpps"))


def by_hand(side: Side) -> float:
    workload = side.plan.workload
    with tempfile.NamedTemporaryFile() as pcap, quiet.measuring(SILENT):
        pcap.writelines(frames.as_pcap(load.prepare(workload).loop))
        pcap.flush()
        vswitchd = side.installation.programs["ovs-vswitchd"]
        cpus = side.config.ovs.other_config["pmd-cpu-mask"]
        apart = ["unshare", "--net", "--mount", "--pid", "--fork", "--mount-proc", "--kill-child"]
        argv = [*apart, "bash", "-c", BY_HAND, "by-hand", vswitchd, workload.rules, pcap.name, cpus]
        text = subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout
    (first, start), (last, end) = re.findall(r"tx pkts=(\d+).*?duration=([\d.]+)", text, re.S)
    return (int(last) - int(first)) / (float(end) - float(start)) / 1e6


def main(rounds: int) -> None:
    targets, largest = Targets(), side(67)
    rates: dict[object, list[float]] = {by_hand: [], ours: []}
    for turn in range(rounds):
        for way in list(rates)[:: -1 if turn % 2 else 1]:
            rates[way].append(way(largest))
    changes = [math.log(a / b) for a, b in zip(rates[ours], rates[by_hand], strict=True)]
    low, high = map(math.exp, stats.ttest_1samp(changes, 0).confidence_interval())
    ratio, rate = math.exp(statistics.fmean(changes)), statistics.median(rates[ours])
    what = f"67 rules at {rate:.2f} Mpps, ×{ratio:.3f} of by hand (95 %: {low:.3f} to {high:.3f})"
    targets.check(what, abs(ratio - 1) <= TOLERANCE)
    seven, seventeen, cached = (
        statistics.median(ours(other) for _ in range(3))
        for other in (side(7), side(17), side(67, "workload.emc=on"))
    )
    targets.check(f"7 rules: {seven:.2f} Mpps; 17: {seventeen:.2f}", seven > max(seventeen, rate))
    targets.check(f"67 rules with the cache: {cached:.2f} Mpps", cached > rate)
    targets.exit()


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
