"""The raw path of flow_add beside `ovs-ofctl add-flows`, on one switch and in turns.

    python -m benchmarks.flow_add [--rounds N]

Both program the same flows over OpenFlow 1.3 into an empty table, which is checked afterwards.
ovs-ofctl is timed as users see it, from its start to its exit, with its file in memory.
"""

import argparse
import statistics
import sys
import time
from dataclasses import replace
from ipaddress import IPv4Address

from ovslab.errors import MeasureError
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Lab
from ovslab.lab.sandbox.processes import SCRATCH
from ovslab.openflow import flows
from ovslab.openflow.session import Session
from ovslab.results.model import Measurement, Samples
from ovslab.runner.pairs import lone_trial
from ovslab.runner.side import Side
from ovslab.suite.plan import load_plan
from ovslab.workloads.flow_add.workload import FlowAdd

SIZES = (5000, 50_000)
LEAST_SPEEDUP = {False: 3.0, True: 1.0}  # By whether both bundle.
FLOW_FILE = SCRATCH / "benchmark.flows"


class BesideOfctl(FlowAdd):
    def measure(self, lab: Lab) -> Measurement:
        FLOW_FILE.write_text(
            "".join(
                f"priority={flows.PRIORITY},ip,nw_src={IPv4Address(flow.source)},"
                f"nw_dst={IPv4Address(flow.target)},actions=output:{flow.out_port}\n"
                for flow in flows.numbered_flows(0, self.flows, out_port=2)
            )
        )
        session = self.connect(lab)
        rounds = [
            (self.run_once(session).duration_ms, self.run_ofctl(lab, session))
            for _ in range(self.runs)
        ]
        ours, theirs = map(list, zip(*rounds[self.warmup :], strict=True))
        samples = [Samples(metric="raw", values=ours), Samples(metric="ofctl", values=theirs)]
        return Measurement(samples=samples)

    def run_ofctl(self, lab: Lab, session: Session) -> float:
        session.send_and_confirm(flows.delete_ours(session.version))
        time.sleep(self.pause)
        start = time.perf_counter()
        bundle = ["--bundle"] if self.bundle else []
        lab.ovs.ofctl(*bundle, "add-flows", "s1", str(FLOW_FILE), seconds=self.timeout)
        milliseconds = (time.perf_counter() - start) * 1e3
        if (found := session.count_flows()) != self.flows:
            raise MeasureError(f"ovs-ofctl left {found} flows.")
        return milliseconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5, help="at the larger size")
    rounds = parser.parse_args().rounds
    plan, missed = load_plan("flow_add", ["ovs.protocols=OpenFlow13"]), False
    print(
        f"{'flows':>7} {'bundled':>8} {'raw, ms':>9} {'ovs-ofctl, ms':>14} {'speed-up':>9}  target"
    )
    for size in SIZES:
        for bundle, least in LEAST_SPEEDUP.items():
            runs = 1 + rounds * (1 if size == max(SIZES) else 3)
            # The pause lets the switch free the flows of the run before.
            workload = BesideOfctl(
                kind="flow_add", flows=size, bundle=bundle, runs=runs, pause="100ms"
            )
            trial = lone_trial(Side(replace(plan, workload=workload), Installation.find()))
            if not trial.valid:
                sys.exit("\n".join(trial.problems))
            ours, theirs = (statistics.median(trial.values(name)) for name in ("raw", "ofctl"))
            met = theirs / ours >= least
            missed |= not met
            print(
                f"{size:7,} {'yes' if bundle else 'no':>8} {ours:9.1f} {theirs:14.1f} "
                f"{theirs / ours:8.2f}×  {least:g}× {'met' if met else 'MISSED'}"
            )
    return int(missed)


if __name__ == "__main__":
    from benchmarks import flow_add  # The lab finds the workload by its module's real name.

    sys.exit(flow_add.main())
