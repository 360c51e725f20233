"""How often the search and the verdicts are wrong, on noise recorded from real trials.

    python -m benchmarks.calibration [--histories N] [--suites N] [--noise FILE]...

The real search and the real paired test run on simulated histories, whose trials are replayed
from `benchmarks.recordings`. Plain bisection runs beside them, with one trial of each commit and
a threshold half way between the ends.

By default it replays the pairs that `benchmarks.verdict_speed --record` took, idle and beside
CPU hogs. noise.csv holds trials that ran one after the other.

`benchmarks.suite_calibration` then does the like for a whole suite. A count of 0 leaves a part out.
"""

import argparse
import math
import random
import statistics
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benchmarks import recordings, suite_calibration
from benchmarks.recordings import Replaying, Row
from benchmarks.targets import Targets
from ovslab.comparison.paired import PairedTest
from ovslab.measure.journal import Journal
from ovslab.measure.keys import TrialKey
from ovslab.measure.session import Session
from ovslab.stats.sequential import AB_PAIRS
from ovslab.stats.verdict import Rule
from tests.support.simulated import SimulatedMachine, line, named

COMMITS = 700
GRAPH, PAIR = line(COMMITS), line(1)
STEP = 1.2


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
    method: Callable[[SimulatedMachine, int], list[str]], recording: list[list[Row]], histories: int
) -> dict[str, float]:
    counts: Counter[str] = Counter()
    for seed in range(histories):
        source = random.Random(seed)
        culprit = f"c{source.randint(1, COMMITS)}"
        machine = Replaying(GRAPH, {culprit: STEP}, recording=recording, source=source)
        names = method(machine, seed)
        counts["found"] += culprit in names
        counts["innocent"] += any(name != culprit for name in names)
        counts["builds"] += len({commit for commit, _ in machine.builds})
        counts["trials"] += machine.trials.total()
        unchanged = Replaying(GRAPH, {}, recording=recording, source=source)
        counts["unchanged"] += bool(method(unchanged, seed))
    return {name: count / histories for name, count in counts.items()}


def ab_verdict(recording: list[list[Row]], factor: float, seed: int) -> str:
    machine = Replaying(PAIR, {"c1": factor}, recording=recording, source=random.Random(seed))
    session = Session(machine, Journal(), machine.criteria, PAIR.commits, seed=seed)
    test = PairedTest(session, TrialKey("ab", *PAIR.commits), machine.criteria, AB_PAIRS)
    return test.run().verdicts.verdict


def report(path: Path, histories: int, targets: Targets) -> None:
    recording = recordings.read(path)
    logs = [math.log(row["median_ms"]) for group in recording for row in group]
    steps = [second - first for first, second in zip(logs[::2], logs[1::2], strict=False)]
    print(
        f"\n{path.name}: {len(logs)} trials, which deviate by {statistics.stdev(logs):.1%}; "
        f"a pair's ratio by {statistics.stdev(steps):.1%}"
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
    shares = {}
    for factor in (1.0, 1.06, STEP):
        verdicts = Counter(ab_verdict(recording, factor, seed) for seed in range(histories))
        shares[factor] = Counter({word: 100 * n / histories for word, n in verdicts.most_common()})
        print(f"ab of ×{factor}:", ", ".join(f"{w} {n:.1f} %" for w, n in shares[factor].items()))
    targets.at_most("false regressions by any metric or guard, %", shares[1]["regression"], 1)
    targets.at_most("6 % steps called the same, %", shares[1.06]["same"], 1)
    targets.at_most("innocent commits named, %", 100 * ours["innocent"], 1)
    targets.at_most("unchanged histories blamed, %", 100 * ours["unchanged"], 1)
    targets.at_most("steps missed, %", 100 * (1 - ours["found"]), 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--histories", type=int, default=1000, help="with a step, and without")
    parser.add_argument("--suites", type=int, default=500, help="with no change")
    parser.add_argument("--noise", type=Path, action="append")
    arguments = parser.parse_args()
    targets = Targets()
    for path in arguments.noise or [recordings.PAIRS, recordings.PAIRS_OVERLOADED]:
        if arguments.histories:
            report(path, arguments.histories, targets)
    if arguments.suites:
        suite_calibration.report(arguments.suites, targets)
    targets.exit()


if __name__ == "__main__":
    main()
