"""Simulates the wall time of `history` and `bisect` on 1, 4 and 16 workers.

    python -m benchmarks.cluster_time [--measure]

The real searches decide what is built and measured, and a clock adds up the recorded times:
of building Debian's Open vSwitch (`--measure`), and of the trials in noise.csv.
Sending sources and builds is taken to cost nothing. Exits 1 unless 4 workers make `history`
at least twice as fast as one.
"""

import argparse
import csv
import json
import math
import os
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.recordings import APART as TRIALS
from ovslab.builds.builder import Builder
from ovslab.builds.options import BuildOptions
from ovslab.builds.repository import Repository
from ovslab.files import write_file
from ovslab.lab.host import machine
from ovslab.measure.executor import Built, Order, Reading
from tests.support.repos import DebianHistory
from tests.support.simulated import SimulatedMachine, line, steady_noise
from tests.support.watching import SimulatedWatch

RECORDING = Path(__file__).parent / "cluster_time.json"
COMMITS, STEP, WORKERS = 700, 1.2, (1, 4, 16)
# Assumed, as the builder does when it chooses orders: how often most files compile again.
COMMITS_PER_HEADER_CHANGE = 25


def measure_builds() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        source, options = DebianHistory(Path(folder, "ovs")), BuildOptions(cache=f"{folder}/cache")
        commits = [source.first, source.harmless(), source.harmless()]
        builder = Builder(Repository.open(source.path, options), options)
        builds = [*map(builder.build, commits), builder.build(commits[-1], clean=True)]
        if failures := [build.failure for build in builds if build.failure]:
            sys.exit(failures[0])
    first, *near, clean = (build.seconds for build in builds)
    return {"first_build": first, "next_build": statistics.mean(near), "clean_build": clean}


def trial_seconds() -> float:
    with TRIALS.open() as file:
        ends = [float(row["time_s"]) for row in csv.DictReader(file)]
    return round((ends[-1] - ends[0]) / (len(ends) - 1), 1)


@dataclass
class TimedCluster(SimulatedMachine):
    """Each task goes to the worker that is free first, and a round ends with its last task."""

    times: dict[str, float] = field(default_factory=dict)
    clock: float = 0
    built_on: dict[int, list[int]] = field(default_factory=dict)

    def build_seconds(self, commit: str) -> float:
        return self._cost(0, commit, clean=False)

    def build(self, commits: Sequence[str], clean: bool) -> Iterator[Built]:
        busy = [0.0] * self.width
        for commit in commits:
            worker = busy.index(min(busy))
            busy[worker] += self._cost(worker, commit, clean)
            self.built_on.setdefault(worker, []).append(self.graph.index[commit])
        self.clock += max(busy)
        return super().build(commits, clean)

    def measure(self, orders: Sequence[Order]) -> Iterator[Reading]:
        busy = [0.0] * self.width
        for order in orders:
            busy[busy.index(min(busy))] += self.times["trial"] * len(order.builds)
        self.clock += max(busy)
        return super().measure(orders)

    def _cost(self, worker: int, commit: str, clean: bool) -> float:
        distances = (abs(self.graph.index[commit] - n) for n in self.built_on.get(worker, []))
        shared = math.exp(-min(distances, default=math.inf) / COMMITS_PER_HEADER_CHANGE)
        least = self.times["clean_build" if clean else "next_build"]
        return shared * least + (1 - shared) * self.times["first_build"]


def simulate(command: str, workers: int, times: dict[str, float], seed: int) -> float:
    culprit = f"c{random.Random(seed).randint(1, COMMITS)}"
    cluster = TimedCluster(
        line(COMMITS), {culprit: STEP}, steady_noise(seed), width=workers, times=times
    )
    cluster.one_machine = False
    if command == "history":
        SimulatedWatch(cluster, seed).call()
    else:
        cluster.search(seed=seed)
    return cluster.clock


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--measure", action="store_true", help="record the build times first")
    if parser.parse_args().measure:
        seconds = {name: round(value, 1) for name, value in measure_builds().items()}
        about = "{cpus} cores of {cpu}".format(**machine.describe())
        record = {"machine": about, "load_average": round(os.getloadavg()[1], 1)}
        write_file(RECORDING, json.dumps(record | {"seconds": seconds}, indent=1) + "\n")
    recorded = json.loads(RECORDING.read_text())
    times = recorded["seconds"] | {"trial": trial_seconds()}
    print(f"measured on {recorded['machine']} at a load of {recorded['load_average']}: {times} s")
    print(f"SIMULATED minutes for {COMMITS} commits with one 20 % step, by number of workers")
    print(f"{'':10}" + "".join(f"{workers:>16}" for workers in WORKERS))
    gains = {}
    for command, runs in (("history", 1), ("bisect", 10)):
        minutes = [
            statistics.mean(simulate(command, workers, times, seed) for seed in range(runs)) / 60
            for workers in WORKERS
        ]
        gains[command] = minutes[0] / minutes[1]
        print(f"{command:10}" + "".join(f"{m:8.1f} (×{minutes[0] / m:4.1f})" for m in minutes))
    return int(gains["history"] < 2)


if __name__ == "__main__":
    sys.exit(main())
