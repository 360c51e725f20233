"""Simulates the wall time of `history` and `bisect` on 1, 4 and 16 workers.

    python -m benchmarks.cluster_time
    sudo python -m benchmarks.cluster_time --measure builds    # records this machine's times
    sudo python -m benchmarks.cluster_time --measure trials

The real searches decide what is built and measured, and a clock adds up the recorded times.
Sending sources and builds is taken to cost nothing. Exits 1 unless 4 workers make `history`
at least twice as fast as one.
"""

import argparse
import json
import math
import random
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ovslab.builds.builder import Builder
from ovslab.builds.options import BuildOptions
from ovslab.builds.repository import Repository
from ovslab.files import write_file
from ovslab.lab import machine
from ovslab.lab.installation import Installation
from ovslab.runner.bench import Bench
from ovslab.runner.plan import load_plan
from ovslab.search.executor import Built, Probe, Reading
from tests.support.repos import DebianHistory
from tests.support.simulated import SimulatedMachine, line, steady_noise
from tests.support.watching import SimulatedWatch

RECORDING = Path(__file__).parent / "cluster_time.json"
COMMITS, STEP, WORKERS = 700, 1.2, (1, 4, 16)
# Assumed, as the builder does when it chooses probes: how often most files compile again.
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


def measure_trials() -> dict[str, float]:
    plan, seconds = load_plan("rtt_noflows"), {}
    for name, form in (("trial", plan), ("short_trial", plan.shortened())):
        bench = Bench(form, Installation.find())
        seconds[name] = statistics.median(bench.trial().seconds["total"] for _ in range(3))
    return seconds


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

    def measure(self, probes: Sequence[Probe]) -> Iterator[Reading]:
        busy = [0.0] * self.width
        for probe in probes:
            trial = self.times["short_trial" if probe.variant.short else "trial"]
            busy[busy.index(min(busy))] += trial * len(probe.builds)
        self.clock += max(busy)
        return super().measure(probes)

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
    parser.add_argument("--measure", choices=["builds", "trials"])
    parser.add_argument("--times", type=Path, default=RECORDING)
    arguments = parser.parse_args()
    recorded = json.loads(arguments.times.read_text()) if arguments.times.exists() else {}
    if arguments.measure:
        measured = measure_builds() if arguments.measure == "builds" else measure_trials()
        seconds = recorded.get("seconds", {}) | {k: round(v, 1) for k, v in measured.items()}
        about = "{cpus} cores of {cpu}".format(**machine.describe())
        text = json.dumps({"machine": about, "seconds": seconds}, indent=1)
        write_file(arguments.times, text + "\n")
        print(text)
        return 0
    times = recorded["seconds"]
    print(f"measured on {recorded['machine']}, in seconds: {times}")
    print(f"SIMULATED minutes for {COMMITS} commits with one 20 % step, by number of workers")
    print(f"{'':10}" + "".join(f"{workers:>16}" for workers in WORKERS))
    gains = {}
    for command, runs in (("history", 1), ("bisect", 40)):
        minutes = [
            statistics.mean(simulate(command, workers, times, seed) for seed in range(runs)) / 60
            for workers in WORKERS
        ]
        gains[command] = minutes[0] / minutes[1]
        print(f"{command:10}" + "".join(f"{m:8.1f} (×{minutes[0] / m:4.1f})" for m in minutes))
    return int(gains["history"] < 2)


if __name__ == "__main__":
    sys.exit(main())
