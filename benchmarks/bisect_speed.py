"""Times `ovslab bisect` beside the plain method, from an empty cache and from a warm one.

    sudo python -m benchmarks.bisect_speed --repo OVS --good v2.0 --bad v2.1.0 --expect e79a6c833

The plain method is `git bisect` with a clean, full build of each commit, ten pings a second
apart, and a threshold between what the two ends gave. It uses our lab for the pings, which
starts faster than stock Mininet. The repository is only read.
"""

import argparse
import json
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.targets import Targets
from ovslab.builds.projects.ovs.pythons import CHECK_FILE, Pythons
from ovslab.builds.repository import Repository
from ovslab.builds.toolchain import jobs
from ovslab.lab.installation import Installation
from ovslab.runner.pairs import lone_trial
from ovslab.runner.side import Side
from ovslab.suite.plan import load_plan

TARGETS = {"cold": 0.3, "warm": 0.08}


class PlainMethod:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder, self.tree = arguments, folder, folder / "plain"
        self.repository = Repository.open(arguments.repo)
        self.plan = load_plan(arguments.experiment, ["workload.count=10", "workload.interval=1s"])
        self.builds = 0
        clone = ["git", "clone", "--quiet", "--shared", "--no-checkout"]
        subprocess.run([*clone, self.repository.path, self.tree], check=True)

    def git(self, *words: str) -> str:
        return subprocess.run(["git", *words], cwd=self.tree, capture_output=True, text=True).stdout

    def measure(self) -> float | None:
        """The checked-out commit's median, or None if it does not build or run."""
        commit = self.git("rev-parse", "HEAD").strip()
        python = Pythons(None).suiting(self.repository.versions_of(CHECK_FILE, [commit])[0], commit)
        environment = os.environ | (python.offer(self.folder / "python") if python else {})
        self.git("clean", "-xdfq")
        self.builds += 1
        for step in (["./boot.sh"], ["./configure", "--disable-ssl"], ["make", f"-j{jobs()}"]):
            if subprocess.run(step, cwd=self.tree, env=environment, capture_output=True).returncode:
                print(f"  {commit[:9]}  {step[0]} failed", flush=True)
                return None
        plan = replace(self.plan, pox=self.arguments.pox)
        trial = lone_trial(Side(plan, Installation.find(self.tree)))
        median = statistics.median(trial.values("rtt_ms")) if trial.valid else None
        print(f"  {commit[:9]}  {median} ms", flush=True)
        return median

    def run(self) -> list[str]:
        good, bad = map(self.repository.resolve, (self.arguments.good, self.arguments.bad))
        levels = []
        for end in (good, bad):
            self.git("checkout", "--quiet", "--force", end)
            levels.append(self.measure() or sys.exit(f"the plain method cannot measure {end}"))
        threshold = math.sqrt(levels[0] * levels[1])
        self.git("checkout", "--quiet", "--force", "HEAD")
        said = self.git("bisect", "start", bad, good)
        while said.startswith("Bisecting"):
            median = self.measure()
            self.git("checkout", "--quiet", "--force", "HEAD")
            mark = "skip" if median is None else "bad" if median > threshold else "good"
            said = self.git("bisect", mark)
        return re.findall(r"^(\w+) is the first '?bad'? commit", said)


def our_search(arguments: argparse.Namespace, folder: Path, name: str) -> dict:
    command = [sys.executable, "-m", "experiments", "bisect", arguments.experiment, "--json"]
    command += ["--repo", arguments.repo, "--good", arguments.good, "--bad", arguments.bad]
    command += ["--cache", folder / "cache", "--out", folder / name]
    command += ["--pox", arguments.pox] if arguments.pox else []
    result = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    if "error" in result:
        sys.exit(f"the {name} search failed")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("--repo", "--good", "--bad"):
        parser.add_argument(name, required=True)
    parser.add_argument("--expect", help="the culprit; by default whatever the plain method names")
    parser.add_argument("--experiment", default="rtt_noflows", help="one that pings")
    parser.add_argument("--pox", type=Path)
    arguments = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory(prefix="bisect-speed-") as temporary:
        folder = Path(temporary)
        plain, start = PlainMethod(arguments, folder), time.monotonic()
        named = plain.run()
        plain_seconds = time.monotonic() - start
        expected = [plain.repository.resolve(arguments.expect)] if arguments.expect else named
        print(f"plain: {plain_seconds:.0f} s, {plain.builds} builds; names {named}")
        for name, target in TARGETS.items():
            start = time.monotonic()
            result = our_search(arguments, folder, name)
            seconds = time.monotonic() - start
            named = [culprit["commit"] for culprit in result["culprits"]]
            print(
                f"{name}: {seconds:.0f} s, {result['builds']} builds in "
                f"{result['build_seconds']:.0f} s, {result['trials']} trials in "
                f"{result['trial_seconds']:.0f} s; names {named}"
            )
            print(
                f"{name}: ratios {[round(culprit['ratio'], 2) for culprit in result['culprits']]}"
            )
            targets.at_most(
                f"{name}, commits named wrongly or missed", len({*named} ^ {*expected}), 0
            )
            targets.at_most(
                f"{name}, time against the plain method", seconds / plain_seconds, target
            )
    targets.exit()


if __name__ == "__main__":
    main()
