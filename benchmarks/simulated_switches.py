"""Whether the simulated switches outrun the controllers that they are meant to measure.

    python -m benchmarks.simulated_switches

The switches get one CPU, and the controller another. First a controller that only repeats
ready-made flow-mods floods them. Then they drive ovs-testcontroller, which is at its own limit if
it never rests while they do, and if four times the window gets no more out of it.
"""

import json
import os
import socket
import statistics
import sys
import threading
from pathlib import Path

from ovslab.openflow import flows, wire
from ovslab.runner.pairs import lone_trial

LEAST_FLOW_MODS = 1_000_000
LEAST_CONTROLLER_CPU_PCT = 90
MOST_GAIN = 1.15
TESTCONTROLLER = ["ovs-testcontroller", "--unixctl=none", "ptcp:{port}:127.0.0.1"]


def flood(port: int, version: int) -> None:
    mods = b"".join(flows.encode_raw(flows.Form(version), flows.numbered_flows(0, 10_000)))
    greeting = wire.message(version, wire.HELLO) + wire.message(version, wire.FEATURES_REQUEST)

    def serve(switch: socket.socket) -> None:
        with switch:
            try:
                switch.sendall(greeting)
                while True:
                    switch.sendall(mods)
            except OSError:
                return

    listener = socket.create_server(("127.0.0.1", port))
    while True:
        threading.Thread(target=serve, args=[listener.accept()[0]]).start()


def measure(command: list[str], metric: str, *settings: str) -> tuple[float, dict]:
    from ovslab.lab.installation import Installation
    from ovslab.runner.side import Side
    from ovslab.suite.plan import load_plan

    cpus = sorted(os.sched_getaffinity(0))
    controller = json.dumps({"kind": "command", "command": command})
    pins = [f"lab.pin.prober={cpus[0]}", f"lab.pin.controller={cpus[-1]}"]
    plan = load_plan("controller_rate", [f"controller={controller}", *pins, *settings])
    trial = lone_trial(Side(plan, Installation.find()))
    if not trial.valid:
        sys.exit("\n".join(trial.problems))
    return statistics.median(trial.values(metric)), trial.facts


def main() -> None:
    from benchmarks.targets import Targets

    targets = Targets()
    for version, name in wire.VERSION_NAMES.items():
        flooder = [sys.executable, str(Path(__file__).resolve()), "{port}", str(version)]
        taken, _ = measure(flooder, "flows_per_s", "workload.mode=listen", "workload.duration=3s")
        text = f"OpenFlow {name}: {taken:,.0f} flow-mods/s taken in; target {LEAST_FLOW_MODS:,}"
        targets.check(text, taken >= LEAST_FLOW_MODS)

        drive = (TESTCONTROLLER, "responses_per_s", f"workload.openflow={name}")
        rate, facts = measure(*drive)
        wider, _ = measure(*drive, "workload.window=2000")
        at_limit = facts["controller_cpu_pct"] >= LEAST_CONTROLLER_CPU_PCT
        text = (
            f"OpenFlow {name}: ovs-testcontroller gives {rate:,.0f} responses/s at "
            f"{facts['controller_cpu_pct']:.0f} % CPU, with the switches "
            f"{facts['generator_busy_pct']:.0f} % busy; ×{wider / rate:.2f} with 4× the window"
        )
        met = at_limit and not facts["generator_limited"] and wider / rate <= MOST_GAIN
        targets.check(text, met)
    targets.exit()


if __name__ == "__main__":
    if len(sys.argv) == 3:
        flood(int(sys.argv[1]), int(sys.argv[2]))
    main()
