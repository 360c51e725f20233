"""How often the search and the verdicts are wrong, on noise recorded from real trials.

    python -m benchmarks.calibration [--histories N] [--noise FILE | --overloaded]

The real search engine runs on simulated histories. Each trial takes the next figure of the
recording, from a random start and in a random direction, so outliers and drift come as they
came. Plain bisection runs beside it, with one trial of each commit and a threshold half way
between the ends. `benchmarks.record_noise` makes a new recording.

Both recordings were made on two cores that were busy with compilers and test suites. noise.csv
is of rtt_noflows. noise_overloaded.csv is of upcall_latency, whose trials then vary by far more
than the step. A search mostly ends inconclusive on it, and must still blame no innocent commit.
"""

import argparse
import csv
import itertools
import math
import random
import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks.record_noise import RECORDING
from benchmarks.targets import Targets
from ovslab.stats.verdict import AB_PAIRS, Rule, is_settled, judge_pairs, looks
from tests.support.simulated import SimulatedMachine, line, named

OVERLOADED = RECORDING.with_name("noise_overloaded.csv")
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


def report(path: Path, histories: int) -> dict[str, float]:
    """Print both methods' figures on one recording, and return ours."""
    recording = read_noise(path)
    logs = [math.log(figure) for figure in recording]
    print(
        f"\n{path.name}: {len(logs)} trials, deviation {statistics.stdev(logs):.1%}, "
        f"from ×{min(recording):.2f} to ×{max(recording):.2f} of the median, "
        f"correlation of neighbours {statistics.correlation(logs[1:], logs[:-1]):.2f}"
    )
    ours, plain = (calibrate(method, recording, histories) for method in (our_search, plain_search))
    print(f"{f'{histories} histories of {COMMITS} commits':42}{'ovslab':>8}{'plain':>8}")
    for name, title, form in [
        ("found", "20 % step found", "8.1%"),
        ("innocent", "innocent commit named", "8.1%"),
        ("unchanged", "commit named in an unchanged history", "8.1%"),
        ("builds", "commits built", "8.1f"),
        ("trials", "trials", "8.1f"),
    ]:
        print(f"{title:42}{ours[name]:{form}}{plain[name]:{form}}")
    source = random.Random(0)
    for title, factor in [("no change", 1.0), ("a 20 % step", STEP)]:
        verdicts = Counter(
            ab_verdict(replay(recording, source), factor, source) for _ in range(histories)
        )
        shares = (f"{verdict} {count / histories:.1%}" for verdict, count in verdicts.most_common())
        print(f"ab of {title}: {', '.join(shares)}")
    return ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--histories", type=int, default=1000, help="with a step, and without")
    parser.add_argument("--noise", type=Path, default=RECORDING)
    parser.add_argument("--overloaded", action="store_true", help=f"replay {OVERLOADED.name}")
    arguments = parser.parse_args()
    targets = Targets()
    ours = report(OVERLOADED if arguments.overloaded else arguments.noise, arguments.histories)
    targets.at_most("innocent commits named, %", 100 * ours["innocent"], 1)
    targets.at_most("unchanged histories blamed, %", 100 * ours["unchanged"], 1)
    if not arguments.overloaded:
        targets.at_most("steps missed, %", 100 * (1 - ours["found"]), 5)
    targets.exit()


if __name__ == "__main__":
    main()
