"""What `review` says of real commits in a row, and how long it takes beside `ab standard`.

    sudo python -m benchmarks.review_commits --repo OVS --work DIR --last main --count 60
    sudo python -m benchmarks.review_commits --repo OVS --work DIR COMMIT...

Each is compared with its parent. Check each regression by hand, with the command that it gives.
"""

import argparse
import subprocess
import time
from collections import Counter
from pathlib import Path
from statistics import median

from benchmarks.reviews import again_beside_hogs, review
from benchmarks.scoreboard import ab
from benchmarks.targets import Targets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("commits", nargs="*", metavar="COMMIT")
    parser.add_argument("--repo", required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--last", default="main")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--hogs", type=int, default=0, help="review so many again beside 8 hogs")
    parser.add_argument("--ab", metavar="COMMIT", help="time `ab standard` on this one")
    arguments, targets = parser.parse_args(), Targets()
    repo, work = arguments.repo, arguments.work
    walk = ["git", "-C", repo, "rev-list", "--reverse", "--no-merges", "--abbrev-commit"]
    walk += [f"-{arguments.count}", arguments.last, "--", "*.[ch]", ":!tests/"]
    results = {}
    for commit in arguments.commits or subprocess.check_output(walk, text=True).split():
        result = results[commit] = review(repo, commit, work / commit)
        said = result.get("error") or result["headline"]
        print(f"{commit} {result['cached_s']:4.0f} s  {said}", flush=True)
    verdicts = Counter(result.get("verdict", "error") for result in results.values())
    print(dict(verdicts))
    targets.at_most("regressions, before they are checked by hand", verdicts["regression"], 1)
    targets.at_most("without a verdict", verdicts["inconclusive"] + verdicts["error"], 3)
    measured = [commit for commit, result in results.items() if result.get("steps")]
    if arguments.ab:
        start = time.monotonic()
        ab("standard", f"{repo}@{arguments.ab}^", f"{repo}@{arguments.ab}", work / "ab")
        whole = time.monotonic() - start
        for what, those in ("all", results), ("those with lines that ran", measured):
            typical = median(results[commit]["cached_s"] for commit in those)
            targets.at_most(
                f"{what}: {typical:.0f} s over ab's {whole:.0f} s", typical / whole, 0.25
            )
    for commit in measured[-arguments.hogs :] if arguments.hogs else ():
        again_beside_hogs(targets, repo, commit, work / commit)
    targets.exit()


if __name__ == "__main__":
    main()
