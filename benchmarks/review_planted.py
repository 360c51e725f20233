"""Plants a fault on a line that a real commit changed, and reviews the two together.

    sudo python -m benchmarks.review_planted --repo OVS --work DIR --seed 1 v3.5.0..main

Commits and lines are drawn at random, among the lines that the range's last commit still has.
No line is drawn twice.
Each fault is sized for the step in which its line runs most often for the step's size. So it is
as small as a fault of that share can be, and other steps hardly feel it.
"""

import argparse
import functools
import math
import pickle
import random
import re
from collections import Counter
from pathlib import Path

from benchmarks.reviews import again_beside_hogs, review
from benchmarks.scoreboard import Reverts
from benchmarks.targets import Targets
from ovslab.builds.resolve import installed
from ovslab.commands.request import Request
from ovslab.observers.counts.instructions import InstructionCounter
from ovslab.observers.counts.lines import LineCounter
from ovslab.progress import SILENT
from ovslab.review.callgrind import tally
from ovslab.review.choice import Shares
from ovslab.review.coverage import Coverage, Place
from ovslab.review.diff import hunks_between, origin_of
from ovslab.review.patch import Line, Patch
from ovslab.review.reach import Map
from ovslab.review.trials import LARGE, SMALL, Trials, brief, only_step

KINDS = ("work", "scan", "leak", "sleep")
WORK_SHARE, SCAN_SHARE, SLEEP_SHARE = 0.1, 0.03, 0.5  # Of the step. A scan shows only by growing.
TURN = 6  # The instructions of one turn of an empty loop on a volatile counter.
# No statement can be put before these, or it would not run as often as they do.
UNFIT = re.compile(r"[{}#]|(case|default|else|for|while|do)\b|\w*FOR_EACH|\w+:$")


def fault(kind: str, runs: int, instructions: int) -> str:
    """A statement, for a line that runs so often in a step of so many instructions."""
    if kind == "work":
        turns = max(1, round(WORK_SHARE * instructions / runs / TURN))
        return f"for (volatile long turn = 0; turn < {turns}; turn++) {{}}"
    if kind == "scan":  # Of one more entry for each time that it has run.
        slope = math.ceil(2**20 * SCAN_SHARE * instructions / TURN / (runs**2 / 2))
        loop = "for (volatile long turn = 0; turn < entries; turn++) {}"
        return f"{{ static long seen; long entries = ++seen * {slope} >> 20; {loop} }}"
    every = math.ceil(runs / 20)
    if kind == "leak":
        does = "void *volatile lost = __builtin_malloc(64); lost = 0;"
    else:
        total_us = max(1000, SLEEP_SHARE * instructions / 2000)
        does = f"extern int usleep(unsigned); usleep({round(total_us * every / runs)});"
    return f"{{ static long seen; if (seen++ % {every} == 0) {{ {does} }} }}"


class Last:
    """What the whole suite runs on the range's last commit."""

    def __init__(self, repo: Path, commit: str) -> None:
        request, self.trials = Request(), Trials(SILENT, math.inf)
        builder = request.builder(repo)
        self.repository, self.commit = builder.repository, builder.repository.resolve(commit)
        plans = [p for p in request.suite("standard").plans if not p.experiment.ovs.find_leaks]
        self.plans = {plan.name: plan for plan in plans}
        self.build = installed(builder, self.commit, commit)
        self.covered = installed(builder.with_coverage(), self.commit, commit)
        # Not in the cache: the reviews must make do with the map that they have.
        if not (kept := repo.parent / f"{self.commit}.map").exists():
            kept.write_bytes(pickle.dumps(Map.make(self.commit, self.covered, plans, self.trials)))
        self.coverage = pickle.loads(kept.read_bytes()).coverage
        self.lines = functools.cache(self.coverage.lines)
        self.instructions = functools.cache(self._instructions)

    def draw(self, commit: str, chance: random.Random) -> tuple[Line, int] | None:
        """An executable line that the commit added, with its number in the last commit."""
        patch, found = Patch(self.repository, self.repository.resolve(f"{commit}^"), commit), []
        for edit in patch.edits:
            source = patch.source("head", edit.path)
            since = hunks_between(self.repository, self.commit, commit, edit.path)
            for number in (number for hunk in edit.hunks for number in hunk.head):
                before = next(filter(None, map(source.code, range(number - 1, 0, -1))), "")
                origin, is_kept = origin_of(number, since)
                function, text = source.function_at(number), source.lines[number - 1]
                is_statement = before.endswith((";", "{", "}")) and text.startswith(" ")
                if is_kept and function and is_statement and not UNFIT.match(text.strip()):
                    found.append((Line("head", edit.path, number, function), origin.start))
        chance.shuffle(found)
        return next((f for f in found if f[1] in self.lines(f[0].file, (f[0].function,))), None)

    def _instructions(self, place: Place, with_tools: bool) -> int:
        plan, steps = self.plans[place.experiment], [place.step]
        counter = InstructionCounter(only_step(plan), [], steps, steps * with_tools)
        wanted = brief(plan, LARGE, ["lab.patience=60s"], steps), self.build, counter
        (trial,) = self.trials.run([wanted], str)
        return tally(trial.dumps[place.step].values(), [], []).total

    def runs_when_small(self, place: Place, line: Line, number: int) -> int:
        plan, small = self.plans[place.experiment], Coverage(self.coverage.notes)
        wanted = brief(plan, SMALL), self.covered, LineCounter(only_step(plan))
        for trial in self.trials.run([wanted], str):
            small.add(plan.name, trial.dumps)
        return runs_in(place, small.lines(line.file, [line.function])[number])


def runs_in(place: Place, runs: Counter) -> int:
    return sum(count for run, count in runs.items() if run[:2] == place)


def plant(clone: Reverts, commit: str, line: Line, statement: str) -> str:
    clone.git("checkout", "--quiet", "--force", "--detach", commit)
    lines = (file := clone.path / line.file).read_bytes().split(b"\n")
    lines[line.number - 1] = statement.encode() + lines[line.number - 1]
    file.write_bytes(b"\n".join(lines))
    clone.git("commit", "--quiet", "--all", "--amend", "--no-edit")
    return clone.git("rev-parse", "HEAD")


def is_listed(line: Line, result: dict) -> bool:
    spans = (re.fullmatch(r"(.*):(\d+)(?:-(\d+))?", text) for text in result.get("not_run", []))
    return any(
        s and s[1] == line.file and int(s[2]) <= line.number <= int(s[3] or s[2]) for s in spans
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("range")
    parser.add_argument("--repo", required=True)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--count", type=int, default=40, help="of faults whose line runs")
    parser.add_argument("--unrun", type=int, default=20, help="the most whose line does not")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--hogs", type=int, default=0, help="of each kind, again beside 8 hogs")
    arguments, targets = parser.parse_args(), Targets()
    clone, chance = Reverts(arguments.repo, arguments.work / "ovs"), random.Random(arguments.seed)
    last = Last(clone.path, arguments.range.partition("..")[2])
    commits = clone.git("rev-list", "--no-merges", arguments.range, "--", "*.[ch]").split()
    cases, kinds, unrun, seen = [], Counter(dict.fromkeys(arguments.kinds, 0)), 0, set()
    while kinds.total() < arguments.count:
        drawn = last.draw(commit := chance.choice(commits), chance)
        if not drawn or drawn in seen:
            continue
        seen.add(drawn)
        line, number = drawn
        runs = last.lines(line.file, (line.function,))[number]
        shares = Shares({line: runs}, last.coverage.work)
        if not (place := shares.best_place()):
            cases += [(commit, line, None, fault(chance.choice(KINDS), 1, 10**7))] * (
                unrun < arguments.unrun
            )
            unrun += 1
            continue
        fewest = sorted(kinds, key=kinds.__getitem__)
        count = runs_in(place, runs)
        is_unfit = fewest[0] == "scan" and count < max(
            20, 3 * last.runs_when_small(place, line, number)
        )
        if is_unfit and len(fewest) == 1:
            continue
        kinds[kind := fewest[is_unfit]] += 1
        with_tools = place.step in shares.choice(place.experiment).tool_steps
        cases.append(
            (
                commit,
                line,
                f"{kind} for {place}",
                fault(kind, count, last.instructions(place, with_tools)),
            )
        )
    score, again = Counter[str](), Counter[str]()
    # In the order of history, so that builds share most of their objects.
    for number, (commit, line, what, statement) in enumerate(
        sorted(cases, key=lambda c: -commits.index(c[0]))
    ):
        out = arguments.work / f"{arguments.seed}-{number}"
        planted = plant(clone, commit, line, statement)
        result = review(clone.path, planted, out, "--fail-fast")
        is_caught = result.get("verdict") == "regression"
        if what:
            is_first = [one["name"] for one in result.get("functions", [])[:1]] == [line.function]
            score.update(caught=int(is_caught), first=int(is_caught and is_first))
        else:  # It may run in this commit, though not in the last.
            score.update(unrun=1, listed=int(is_listed(line, result) or is_caught))
        said = result.get("error") or result["headline"]
        where = f"{commit[:9]} {line.file}:{line.number} {line.function}"
        print(f"{number} {where}, {what or 'not run'}\n    {said}", flush=True)
        if what and again[kind := what.split()[0]] < arguments.hogs:
            again[kind] += 1
            again_beside_hogs(targets, clone.path, planted, out, "--fail-fast")
    count = arguments.count
    print(dict(kinds))
    targets.check(f"a regression: {score['caught']} of {count}", score["caught"] >= 0.9 * count)
    targets.check(
        f"the right function first: {score['first']} of {count}", score["first"] >= 0.8 * count
    )
    targets.check(
        f"listed as not run: {score['listed']} of {score['unrun']}",
        score["listed"] == score["unrun"],
    )
    targets.exit()


if __name__ == "__main__":
    main()
