"""The reference medians, the relay's accuracy, and what `--explain` costs. Set POX_HOME for POX."""

import math
import random
import statistics

from scipy import stats

from benchmarks.targets import Targets, side, valid_trial
from ovslab.runner.side import Side

PAIRS = 12


def median_ms(of: Side, trials: int = 1) -> float:
    return statistics.median(v for _ in range(trials) for v in valid_trial(of).values("rtt_ms"))


def reference_medians(targets: Targets) -> None:
    for kind in dict.fromkeys(["builtin", side("rtt_flows").environment["controller"]]):
        for name, limit in (("rtt_flows", 43), ("rtt_noflows", 50)):
            median = median_ms(side(name, f"controller.kind={kind}"), trials=3)
            targets.at_most(f"{name} with {kind}, median ms", median, limit)


def relay_error(targets: Targets) -> None:
    """Two hosts on one link: all that is over 10 ms is the relay's error, and the kernel's ping."""
    link = "topology={hosts: [a, b], links: [{ends: [a, b], delay: 5ms}]}"
    direct = side("rtt_flows", link, "controller=none", "lab.delay=relay", "workload.count=50")
    targets.at_most("relay error per crossing, median ms", (median_ms(direct) - 10) / 2, 0.15)


def explain_cost(targets: Targets) -> None:
    sides = [side("rtt_noflows", "workload.count=15", explain=on) for on in (False, True)]
    changes = []
    for _ in range(PAIRS):
        medians = {side: median_ms(sides[side]) for side in random.sample([0, 1], 2)}
        changes.append(math.log(medians[1] / medians[0]))
    low, high = (100 * math.expm1(x) for x in stats.ttest_1samp(changes, 0).confidence_interval())
    what = f"--explain moves rtt_noflows by {low:+.2f} to {high:+.2f} % (95 %, {PAIRS} pairs)"
    targets.at_most(what, max(abs(low), abs(high)), 2)


if __name__ == "__main__":
    targets = Targets()
    for measure in (reference_medians, relay_error, explain_cost):
        measure(targets)
    targets.exit()
