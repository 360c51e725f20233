"""Time and memory as the network grows to 300 hosts, and the report of a million samples."""

import contextlib
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.startup import ONE_PING
from benchmarks.targets import Targets, side, valid_trial
from ovslab.results import store
from ovslab.results.model import Samples, Trial
from ovslab.runner.live import live_lab

SWITCHES = (10, 25, 50, 100)  # With three hosts each.


def lab_megabytes(of) -> float:
    """The proportional set size of all the lab's processes."""
    with live_lab(of) as lab:
        rollups = lab.run("s1", ["sh", "-c", "cat /proc/[0-9]*/smaps_rollup"]).stdout
    return sum(map(int, re.findall(r"^Pss: +(\d+)", rollups, re.MULTILINE))) / 1024


def growth(targets: Targets) -> None:
    per_host = []
    for switches in SWITCHES:
        shape = f"topology.vars={{switches: {switches}, delay: 1ms}}"
        network = side("rtt_flows", ONE_PING, "controller=builtin", shape)
        # The ping is left out: it is OVS's time, for a path that grows with the network.
        times = valid_trial(network).seconds
        seconds, ping = times["total"] - times["sampling"], times["sampling"]
        megabytes, hosts = lab_megabytes(network), 3 * switches
        print(f"       {hosts} hosts: {seconds:.2f} s, {megabytes:.0f} MB; first ping {ping:.2f} s")
        per_host.append((seconds / hosts, megabytes / hosts))
    # Linear growth keeps the cost of a host level; quadratic growth would raise it fourfold.
    for index, what in enumerate(("time", "memory")):
        ratio = per_host[-1][index] / per_host[1][index]
        targets.at_most(f"{what} per host at 300 hosts over that at 75", ratio, 1.25)


def large_report(targets: Targets) -> None:
    run, noise = side("rtt_flows").new_run(), random.Random(1)
    times = [n / 1000 for n in range(100_000)]
    rtts = ([round(40 + noise.lognormvariate(0, 0.5), 3) for _ in times] for _ in range(10))
    run.add(*(Trial(samples=[Samples(metric="rtt_ms", values=v, times_s=times)]) for v in rtts))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        store.save(run, Path())
        start = time.monotonic()
        command = [sys.executable, "-m", "experiments", "report", "."]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        targets.at_most("report of a million samples, s", time.monotonic() - start, 10)
        targets.at_most("its peak memory, MB", usage.ru_maxrss / 1024, 1000)
        targets.at_most("its page, kB", Path("report.html").stat().st_size / 1000, 1000)


if __name__ == "__main__":
    targets = Targets()
    growth(targets)
    large_report(targets)
    targets.exit()
