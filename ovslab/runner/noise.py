"""How much pairs of one build differ on this machine, and so how small a change can be seen."""

import contextlib
import math
import statistics
import time
from dataclasses import dataclass

from ovslab import catalog
from ovslab.errors import MeasureError
from ovslab.lab.installation import Installation
from ovslab.progress import SILENT, Progress
from ovslab.runner.pairs import Group, Pairs
from ovslab.runner.side import Side
from ovslab.stats.sequential import AB_PAIRS
from ovslab.suite.plan import load_plan

PAIRS = 9
# A 99 % interval that excludes zero four times in five: t(0.995) + t(0.8) at the 11 degrees of
# freedom that trimming leaves, and a tenth more for what it costs.
_REACH = (3.11 + 0.88) * 1.1


@dataclass(frozen=True)
class Noise:
    median_ms: float
    spread_pct: float  # The standard deviation between trials' medians.
    pair_spread_pct: float  # That of a pair's ratio.
    detectable_pct: float  # With the pairs at which `ab` stops.
    seconds: float  # What those take.
    warnings: list[str]

    def __str__(self) -> str:
        return (
            f"In {PAIRS} pairs of upcall_latency, the median was {self.median_ms:.3g} ms and the "
            f"two sides differed by {self.pair_spread_pct:.1f} % (SD). `ab` can tell a change of "
            f"about {self.detectable_pct:.0f} % "
            f"({self.median_ms * self.detectable_pct / 100:.2g} ms) from this noise, "
            f"in {AB_PAIRS} pairs and about {self.seconds:.0f} s."
        )


def measure_noise(installation: Installation, progress: Progress = SILENT) -> Noise:
    plan = load_plan(catalog.shipped("experiments") / "upcall_latency.yaml")
    sides = [Side(plan, installation) for _ in range(2)]
    run, medians, start = sides[0].new_run(), [], time.monotonic()
    progress.status("measuring this machine's noise", 0, PAIRS)
    with contextlib.closing(Pairs(progress)) as pairs:
        for trial in pairs.measure([Group(sides)] * PAIRS):
            run.add(trial)
            if not run.valid:
                raise MeasureError(run.problems[0])
            medians.append(statistics.median(trial.values("rtt_ms")))
            progress.status("measuring this machine's noise", len(medians) // 2, PAIRS)
    logs = list(map(math.log, medians))
    spread = math.dist(logs[::2], logs[1::2]) / math.sqrt(PAIRS)
    return Noise(
        median_ms=statistics.median(medians),
        spread_pct=100 * statistics.stdev(logs),
        pair_spread_pct=100 * spread,
        detectable_pct=100 * math.expm1(_REACH * spread / math.sqrt(AB_PAIRS)),
        seconds=(time.monotonic() - start) * AB_PAIRS / PAIRS,
        warnings=run.warnings,
    )
