"""Runs `ovslab review` for the benchmarks, as a user would."""

import json
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.hogs import hogs
from benchmarks.targets import Targets


def review(repo: str | Path, range: str, out: Path, *flags: str) -> dict:
    """Its JSON, with its `headline`, and its `cached_s`: the time that it took but for builds.

    It is kept in `out`, so that a benchmark which was stopped can go on.
    """
    if (kept := out / "benchmark.json").exists():
        return json.loads(kept.read_text())
    command = [sys.executable, "-m", "experiments", "review", repo, range, *flags]
    start = time.monotonic()
    done = subprocess.run([*command, "--json", "--out", out], capture_output=True, text=True)
    building = sum(map(int, re.findall(r"^built .* in (\d+) s$", done.stderr, re.MULTILINE)))
    result = json.loads(done.stdout) | {"cached_s": time.monotonic() - start - building}
    result["headline"] = "".join(re.findall(r"^[A-Z-]+  .*", done.stderr, re.MULTILINE)[:1])
    out.mkdir(parents=True, exist_ok=True)
    (out / "benchmark.log").write_text(done.stderr)
    kept.write_text(json.dumps(result))
    return result


def again_beside_hogs(
    targets: Targets, repo: str | Path, range: str, out: Path, *flags: str
) -> None:
    """The verdict must be that of the review in `out`."""
    idle = review(repo, range, out, *flags)
    with hogs(8):
        busy = review(repo, range, out.with_name(f"{out.name}-beside-hogs"), *flags)
    times = f"{busy['cached_s']:.0f} s against {idle['cached_s']:.0f} s"
    said = f"{out.name} beside hogs, in {times}: {busy.get('verdict')}"
    targets.check(said, busy.get("verdict") == idle.get("verdict"))
