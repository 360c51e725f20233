"""Start to first reply plus tear-down, beside stock Mininet.

Our time includes starting and ending OVS and the controllers, and the link delay. Stock Mininet
finds those running, and has no delay where netem is missing.
"""

import statistics
import time
from multiprocessing.connection import Connection
from pathlib import Path

from benchmarks.targets import Targets, side, valid_trial
from ovslab import quiet
from ovslab.lab.config import LabConfig
from ovslab.lab.lab import Lab
from ovslab.runner.side import Side

ONE_PING = "workload={count: 1, warmup: 0, interval: 10us, timeout: 60s}"


def stock(caller: Connection, config: LabConfig) -> None:
    lab = Lab(config)
    lab.processes.run(["ip", "link", "set", "lo", "up"])
    lab.ovs.start(cpus=[])
    lab.controllers.start()
    lab.controllers.wait_until_listening()
    script = Path(__file__).with_name("stock_mininet.py")
    shape = [str(len(config.network.switches)), config.datapath, config.delay]
    start = time.monotonic()
    lab.processes.run(["/usr/bin/python3", "-I", script, *shape], seconds=120)
    caller.send(time.monotonic() - start)


def stock_seconds(ours: Side) -> float:
    with quiet.measuring(), ours.lab(stock) as box:
        return float(box.receive(700))


def main() -> None:
    from benchmarks import startup  # The sandbox finds `stock` by its module's name.

    targets = Targets()
    for switches, rounds in ((3, 5), (30, 3)):
        # One controller for all on the large network, as stock Mininet has.
        controller = f"controller={{kind: builtin, per_switch: {switches == 3}}}"
        ours = side("rtt_flows", ONE_PING, controller, f"topology.vars.switches={switches}")
        pairs = [
            (valid_trial(ours).seconds["total"], startup.stock_seconds(ours)) for _ in range(rounds)
        ]
        mine, theirs = map(statistics.median, zip(*pairs, strict=True))
        what = f"{switches} switches × 3 hosts, {mine:.2f} s over stock Mininet's {theirs:.2f} s"
        targets.at_most(what, mine / theirs, 0.3)
    targets.exit()


if __name__ == "__main__":
    main()
