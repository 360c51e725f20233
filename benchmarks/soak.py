"""200 trials in one process, then 50 runs killed at random moments: nothing may be left."""

import contextlib
import os
import random
import re
import tempfile
import time
from pathlib import Path

import ovslab
from benchmarks.targets import Targets, side, valid_trial
from tests.support.cli import sets
from tests.support.processes import Running, host_state, marked

TRIALS, KILLS = 200, 50
BRIEF = ["topology={template: single, vars: {delay: 1ms}}", "workload={count: 5, interval: 5ms}"]


def holdings() -> dict[str, float]:
    status = Path("/proc/self/status").read_text()
    return {
        "descriptors": len(list(Path("/proc/self/fd").iterdir())),
        "threads": len(list(Path("/proc/self/task").iterdir())),
        "memory, MB": int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) / 1024,
    }


def leaks(targets: Targets) -> None:
    mark = os.environ["SOAK_MARK"] = f"soak-{os.getpid()}"
    brief, state = side("upcall_latency", *BRIEF), host_state()
    valid_trial(brief)
    before = holdings()
    for _ in range(TRIALS):
        valid_trial(brief)
    for name, held in holdings().items():
        allowed = 2 if "MB" in name else 0
        targets.at_most(f"growth over {TRIALS} trials, {name}", held - before[name], allowed)
    targets.at_most("processes left", len(marked(mark)), 0)
    targets.at_most("changes to interfaces, mounts or sysctls", host_state() != state, 0)


def kills(targets: Targets) -> None:
    unreadable = saved = 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for number in range(KILLS):
            with Running("upcall_latency", *sets(*BRIEF, "trials=99"), out=str(number)) as run:
                time.sleep(random.uniform(0.3, 3))
                run.process.kill()
                run.finish()  # Fails if anything is left.
            if (run.out / "result.json").exists():
                result = ovslab.load_result(run.out)
                saved += len(result.trials)
                unreadable += len(result.samples()) != 5 * len(result.trials)
    targets.at_most(f"incomplete results after {KILLS} kills ({saved} trials saved)", unreadable, 0)


if __name__ == "__main__":
    targets = Targets()
    leaks(targets)
    kills(targets)
    targets.exit()
