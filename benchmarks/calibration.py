"""How often the search and the verdicts are wrong, on noise recorded from real trials.

    python -m benchmarks.calibration [--histories N] [--noise FILE]

The real search engine runs on simulated histories. Each trial takes the next figure of the
recording, from a random start and in a random direction, so outliers and drift come as they
came. Plain bisection runs beside it, with the best threshold that a person could pick: half
way between one trial of each end. `benchmarks.record_noise` makes a new recording.
"""

import argparse
import csv
import itertools
import math
import random
import statistics
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.record_noise import RECORDING
from ovslab.stats.verdict import AB_PAIRS, Rule, is_settled, judge_pairs, looks
from tests.support.simulated import SimulatedMachine, line, named

COMMITS = 700
GRAPH = line(COMMITS)
STEP = 1.2
Noise = Callable[[], float]


def read_noise(path: Path) -> list[float]:
    with path.open() as file:
        figures = [float(row["median_ms"]) for row in csv.DictReader(file)]
    return [figure / statistics.median(figures) for figure in figures]


def replay(recording: list[float], source: random.Random) -> Noise:
    start = source.randrange(len(recording))
    turned = recording[start:] + recording[:start]
    return itertools.cycle(turned[:: source.choice([1, -1])]).__next__


def our_search(machine: SimulatedMachine, seed: int) -> list[str]:
    """The commits named. A range counts as naming nobody."""
    return [found[0] for found in named(machine.search(seed=seed)) if len(found) == 1]


def plain_search(machine: SimulatedMachine, seed: int) -> list[str]:
    def measure(number: int) -> float:
        machine.builds.append((f"c{number}", True))
        machine.trials[f"c{number}"] += 1
        return machine.value(f"c{number}") * machine.noise()

    low, high = 0, COMMITS
    good, bad = measure(low), measure(high)
    if bad < good * (1 + Rule().threshold):
        return []
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if measure(middle) > (good + bad) / 2 else (middle, high)
    return [f"c{high}"]


def calibrate(
    method: Callable[[SimulatedMachine, int], list[str]], recording: list[float], histories: int
) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for seed in range(histories):
        source = random.Random(seed)
        culprit = f"c{source.randint(1, COMMITS)}"
        machine = SimulatedMachine(GRAPH, {culprit: STEP}, replay(recording, source))
        names = method(machine, seed)
        counts["found"] += culprit in names
        counts["innocent"] += any(name != culprit for name in names)
        counts["builds"] += len({commit for commit, _ in machine.builds})
        counts["trials"] += machine.trials.total()
        unchanged = SimulatedMachine(GRAPH, {}, replay(recording, source))
        counts["unchanged"] += bool(method(unchanged, seed))
    return {name: count / histories for name, count in counts.items()}


def ab_verdict(noise: Noise, factor: float, source: random.Random) -> str:
    base: list[float] = []
    head: list[float] = []
    for count in looks(AB_PAIRS):
        while len(base) < count:
            first, second = source.sample([noise(), noise()], 2)
            base.append(first)
            head.append(second * factor)
        judgement = judge_pairs(base, head, Rule())
        if is_settled(judgement, count):
            break
    return judgement.verdict


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--histories", type=int, default=1000, help="with a step, and without")
    parser.add_argument("--noise", type=Path, default=RECORDING)
    arguments = parser.parse_args()
    recording, histories = read_noise(arguments.noise), arguments.histories
    logs = [math.log(figure) for figure in recording]
    print(
        f"noise: {len(logs)} trials, deviation {statistics.stdev(logs):.1%}, "
        f"from ×{min(recording):.2f} to ×{max(recording):.2f} of the median, "
        f"correlation of neighbours {statistics.correlation(logs[1:], logs[:-1]):.2f}"
    )
    ours, plain = (calibrate(method, recording, histories) for method in (our_search, plain_search))
    print(f"{f'{histories} histories of {COMMITS} commits':42}{'ovslab':>8}{'plain':>8}  target")
    for name, title, form, target in [
        ("found", "20 % step found", "8.1%", "≥ 95%"),
        ("innocent", "innocent commit named", "8.1%", "≤ 1%"),
        ("unchanged", "commit named in an unchanged history", "8.1%", "≤ 1%"),
        ("builds", "commits built", "8.1f", ""),
        ("trials", "trials", "8.1f", ""),
    ]:
        print(f"{title:42}{ours[name]:{form}}{plain[name]:{form}}  {target}")
    source = random.Random(0)
    for title, factor in [("no change", 1.0), ("a 20 % step", STEP)]:
        verdicts = Counter(
            ab_verdict(replay(recording, source), factor, source) for _ in range(histories)
        )
        shares = (f"{verdict} {count / histories:.1%}" for verdict, count in verdicts.most_common())
        print(f"ab of {title}: {', '.join(shares)}")
    return int(ours["found"] < 0.95 or ours["innocent"] > 0.01 or ours["unchanged"] > 0.01)


if __name__ == "__main__":
    sys.exit(main())
