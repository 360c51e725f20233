"""One step of git's own bisection: the commit under test against the first good one."""

import re
from pathlib import Path
from typing import Literal

from ovslab.builds.builder import Builder
from ovslab.builds.options import BuildOptions
from ovslab.builds.repository import Repository
from ovslab.errors import InputError, MeasureError
from ovslab.progress import Progress
from ovslab.render.verdict_text import headline
from ovslab.results.criterion import Criterion
from ovslab.runner.ab import Duel, check_most_pairs, check_one_point, run_duels
from ovslab.runner.bench import Bench, RunOptions
from ovslab.runner.plan import Plan

Mark = Literal["good", "bad", "skip"]


def judge_commit(
    checkout: Path,
    plan: Plan,
    criterion: Criterion,
    most_pairs: int,
    options: BuildOptions,
    pox: Path | None,
    progress: Progress,
) -> tuple[Mark, str]:
    """The mark and its reason. What is not this commit's fault is raised."""
    check_most_pairs(most_pairs)
    check_one_point(plan)
    repository = Repository.open(checkout, options, progress)
    if not (good := re.search(r"^# good: \[(\w+)\]", _bisect_log(repository), re.MULTILINE)):
        raise InputError("No bisection is under way here. Begin with `git bisect start BAD GOOD`.")
    # With --no-checkout, git leaves HEAD alone and moves BISECT_HEAD.
    tested = repository.git.attempt("rev-parse", "--quiet", "--verify", "BISECT_HEAD") or "HEAD"
    builder = Builder(repository, options, progress)
    base, head = builder.build(good[1]), builder.build(tested)
    if not base.installation:
        raise MeasureError(f"the good end does not build: {base.failure}\nThe log is {base.log}.")
    if not head.installation:
        return "skip", f"it does not build: {head.failure}"
    if head.digest == base.digest:
        return "good", "it builds into the same programs as the good end"
    sides = base.installation, head.installation
    plan = plan.suited_to(*sides)
    first, second = (Bench(plan, side, RunOptions(pox=pox), progress) for side in sides)
    duel = Duel((first, second), (sides[0].label, sides[1].label), criterion, None, most_pairs)
    run_duels([("", duel)], progress=progress)
    if duel.failed_side == "base":
        raise MeasureError(f"the good end, {duel.failure}")
    comparison = duel.comparison()
    marks: dict[str, Mark] = {"regression": "bad", "inconclusive": "skip"}
    return marks.get(comparison.verdict, "good"), headline(comparison)


def _bisect_log(repository: Repository) -> str:
    return repository.git.attempt("bisect", "log") or ""
