"""Large results: saving many trials, drawing a long sweep, and comparing long tables.

No lab runs: the trials are copies of one, so that only saving and drawing take time.
"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from benchmarks.targets import Targets, side, valid_trial
from ovslab.lab.installation import Installation
from ovslab.render.html import write_report
from ovslab.results.model import Trial
from ovslab.runner.run import run_plan
from ovslab.suite.plan import load_plan

ROWS = 100_000
# What one would write without ovslab: read both columns, test them, and draw them.
BY_HAND = """
import sys
import matplotlib.pyplot as plt, pandas as pd, scipy.stats
base, head = (pd.read_csv(name)["time_ms"] for name in sys.argv[1:])
print(scipy.stats.ttest_ind(base, head, equal_var=False, trim=0.2))
plt.hist([base, head])
plt.savefig("by_hand.svg")
"""
# A child's peak memory starts at its parent's, so a small Python stands between.
MEASURED = """
import resource, subprocess, sys, time
start = time.monotonic()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
print(time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def seconds(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def saved(trial: Trial, folder: Path, *settings: str) -> float:
    """The time that `run` takes where a trial takes none."""
    plan, installation = load_plan("upcall_latency", settings), Installation.find()
    with mock.patch(
        "ovslab.runner.run.lone_trial", lambda *_: trial.model_copy(update={"logs": {}})
    ):
        return seconds(lambda: run_plan(plan, installation, folder))


def saving(targets: Targets, trial: Trial, folder: Path) -> None:
    saved(trial, folder / "warm-up", "trials=1")
    few, many = (saved(trial, folder / f"run-{n}", f"trials={n}") for n in (30, 300))
    targets.at_most(f"saving 300 trials, {many:.2f} s, over 30, {few:.2f} s", many / few, 12)


def drawing(targets: Targets, trial: Trial, folder: Path) -> None:
    def drawn(points: int) -> float:
        place, sizes = folder / f"sweep-{points}", list(range(100, 100 + points))
        saved(trial, place, "trials=1", f"matrix={{workload.size: {sizes}}}")
        return seconds(lambda: write_report(place))

    drawn(2)
    few, many = drawn(20), drawn(200)
    targets.at_most(f"drawing 200 points, {many:.1f} s, over 20, {few:.1f} s", many / few, 2)


def comparing(targets: Targets, folder: Path) -> None:
    chance, names = random.Random(1), ["base.csv", "head.csv"]
    for name in names:
        rows = (f"{n},{chance.lognormvariate(3, 0.2):.3f}\n" for n in range(ROWS))
        (folder / name).write_text(f"run,time_ms\n{''.join(rows)}")

    def cost(*arguments: str) -> list[float]:
        command = [sys.executable, "-c", MEASURED, sys.executable, *arguments]
        return list(map(float, subprocess.check_output(command, cwd=folder).split()))

    compare = ["-c", "from ovslab.cli import main; main()", "compare"]
    rounds = [
        (cost(*compare, *(f"{name}:time_ms" for name in names)), cost("-c", BY_HAND, *names))
        for _ in range(3)
    ]
    ours, theirs = (min(side) for side in zip(*rounds, strict=True))
    for mine, peer, unit, limit in zip(ours, theirs, ("s", "MB"), (3, 1.5), strict=True):
        what = f"{ROWS:,} rows a side, {mine:.3g} {unit} over pandas and SciPy's {peer:.3g} {unit}"
        targets.at_most(what, mine / peer, limit)


def main() -> None:
    targets, trial = Targets(), valid_trial(side("upcall_latency"))
    with tempfile.TemporaryDirectory() as folder:
        saving(targets, trial, Path(folder))
        drawing(targets, trial, Path(folder))
        comparing(targets, Path(folder))
    targets.exit()


if __name__ == "__main__":
    main()
