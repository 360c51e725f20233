"""How much trials of one build differ on this machine, and so how small a change can be seen."""

import math
import statistics
from dataclasses import dataclass

from ovslab import catalog
from ovslab.errors import MeasureError
from ovslab.lab.installation import Installation
from ovslab.progress import SILENT, Progress
from ovslab.runner.bench import Bench
from ovslab.runner.plan import load_plan

TRIALS = 8
_PAIRS = 20
# A 99 % interval that excludes zero four times in five: t(0.995) + t(0.8) at 22 degrees of
# freedom, and a tenth more for what trimming costs.
_REACH = (2.82 + 0.86) * 1.1


@dataclass(frozen=True)
class Noise:
    median_ms: float
    spread_pct: float  # The standard deviation between trials' medians.
    detectable_pct: float  # With the 20 pairs at which `ab` stops.
    warnings: list[str]

    def __str__(self) -> str:
        return (
            f"{TRIALS} short trials of upcall_latency have a median of {self.median_ms:.3g} ms and "
            f"differ by {self.spread_pct:.1f} % (SD). In {_PAIRS} pairs, `ab` can tell a change "
            f"of about {self.detectable_pct:.0f} % "
            f"({self.median_ms * self.detectable_pct / 100:.2g} ms) from this noise."
        )


def measure_noise(installation: Installation, progress: Progress = SILENT) -> Noise:
    path = catalog.shipped("experiments") / "upcall_latency.yaml"
    bench = Bench(load_plan(path, ["workload.count=20"]), installation, progress=progress)
    run = bench.new_run()
    for done in range(TRIALS):
        progress.status("measuring this machine's noise", done, TRIALS)
        run.add(bench.trial())
        if not run.valid:
            raise MeasureError(run.problems[0])
    medians = [statistics.median(trial.values("rtt_ms")) for trial in run.trials]
    spread = statistics.stdev(map(math.log, medians))
    detectable = math.expm1(_REACH * spread * math.sqrt(2 / _PAIRS))
    return Noise(statistics.median(medians), 100 * spread, 100 * detectable, run.warnings)
