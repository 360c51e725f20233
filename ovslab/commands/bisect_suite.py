"""Searches with a suite: compares the ends, then follows each change with its cheapest sign."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from ovslab.builds.builder import Builder
from ovslab.builds.cache import fingerprint
from ovslab.commands.ab import ab
from ovslab.commands.options import Options
from ovslab.errors import Exit, MeasureError
from ovslab.measure import journal
from ovslab.measure.keys import criteria_name
from ovslab.results import store
from ovslab.results.bisection import Bisection, Culprit, End, Sought
from ovslab.results.comparison import ComparisonTable, MetricVerdict
from ovslab.results.suite_search import Part, SuiteBisection
from ovslab.runner.plan import Plan
from ovslab.runner.suite import Suite, why_skipped
from ovslab.search.bisect.commit_range import CommitRange

R = TypeVar("R", Bisection, ComparisonTable)


class _Unfinished(Exception):
    """The budget ran out, or the user interrupted."""


@dataclass
class SuiteBisector:
    suite: Suite
    options: Options
    commits: CommitRange
    repo: str  # As it was given, with any password.
    builder: Builder
    find: Sought
    bisect: Callable[..., Bisection]  # Takes a plan, and options by name.
    _at_culprits: dict[tuple[str, str], list[MetricVerdict]] = field(default_factory=dict)

    def run(self) -> SuiteBisection:
        options, commits = self.options, self.commits
        plans = [replace(plan, pox=options.pox) for plan in self.suite.plans]
        asked = [(plan.fingerprint, criteria_name(options.criteria(plan))) for plan in plans]
        builds = self.builder.search_identity
        key = fingerprint(asked, self.find, builds, sorted(commits.eligible), commits.good)
        self.folder = journal.folder_for(
            f"bisect-{self.suite.name}", [key], options.out, options.fresh
        )
        self.result = result = SuiteBisection(
            name=self.suite.name,
            description=self.suite.description,
            command=options.command,
            key=key,
            find=self.find,
            repo=self.builder.repository.location,
            good=End(name=commits.names[0], commit=commits.good),
            bad=End(name=commits.names[1], commit=commits.bad),
        )
        with journal.claimed(self.folder, [key]):
            store.save(result, self.folder)
            try:
                self._search()
                result.finished = True
            except _Unfinished:
                pass
            except KeyboardInterrupt:
                result.interrupted = True
            self._sum_up()
            store.save(result, self.folder)
        return result

    def _search(self) -> None:
        result, suite = self.result, self._runnable()
        result.ends = ends = self._compare("ends", suite, self.commits.good, self.commits.bad)
        result.ends_folder = os.path.relpath(str(ends.path), self.folder)
        result.warn(*ends.warnings)
        self._require_finished(ends)
        moved = [n for n, row in enumerate(ends.comparisons) if row.verdict == "regression"]
        if not moved and ends.exit_code == Exit.CANNOT_MEASURE:
            raise MeasureError(f"{ends.worst.name}: {ends.worst.failure or ends.worst.skipped}")
        for index in sorted(moved, key=lambda n: _seconds(Path(str(ends.path), ends.folder_of(n)))):
            row, plan = ends.comparisons[index], suite.plans[index]
            worse = [one for one in row.judged if one.verdict == "regression"]
            searches = len(result.parts)
            for move in sorted(worse, key=lambda one: one.metric != row.metric):
                if not self._is_explained(plan, move):
                    self._follow(plan, None if len(result.parts) == searches else move)
            if len(result.parts) == searches:
                remark = "It moved too, and the commits found account for that."
                result.parts.append(Part(experiment=plan.name, remark=remark))

    def _runnable(self) -> Suite:
        """In a search for a fix the older end is the head, which would fail for its age."""
        older = self.find == "improvement" and self.builder.build(self.commits.good).installation
        reasons = {plan.name: older and why_skipped(plan, older) for plan in self.suite.plans}
        if all(reasons.values()):
            raise MeasureError(next(iter(reasons.values())))
        self.result.warn(*(f"{name} is left out: {why}" for name, why in reasons.items() if why))
        return replace(self.suite, plans=[p for p in self.suite.plans if not reasons[p.name]])

    def _follow(self, plan: Plan, move: MetricVerdict | None) -> None:
        """Without a `move`, the search follows the metric that leads between the ends."""
        own: dict[str, Any] = {}
        if move:
            own = {"metric": move.metric, "stat": move.stat, "threshold": f"{move.threshold_pct}%"}
        title = f"{plan.name} {move.metric}" if move else plan.name
        self.options.progress.say(f"searching with {title}")
        found = self._once(
            f"bisect-{self.suite.folders[plan.name]}" + (f"_{move.metric}" if move else ""),
            Bisection,
            lambda out: self.bisect(plan, **self.options.for_a_part(out) | own),
        )
        result, folder = self.result, os.path.relpath(str(found.path), self.folder)
        settled = Exit.OK if found.culprits else Exit.INCONCLUSIVE
        result.parts.append(Part(experiment=title, folder=folder, exit_code=settled))
        result.builds, result.trials = result.builds + found.builds, result.trials + found.trials
        result.warn(*found.warnings)
        for culprit in found.culprits:
            if all(culprit.candidates != known.candidates for known in result.culprits):
                result.culprits.append(culprit)
            if self.find == "regression":
                self._at_culprits[plan.name, culprit.candidates[-1]] = culprit.comparison.judged
        self._require_finished(found)

    def _is_explained(self, plan: Plan, move: MetricVerdict) -> bool:
        """Whether the culprits so far make most of it, and leave less than its threshold."""
        if not self.result.culprits or not move.difference:
            return False
        theirs = sum(
            one.difference or 0
            for culprit in self.result.culprits
            for one in self._at(culprit, plan)
            if (one.metric, one.stat) == (move.metric, move.stat)
        )
        share, level = theirs / move.difference, 100 if move.unit == "%" else move.base + theirs
        left = (1 - share) * abs(move.difference)
        return share > 0.5 and left < level * move.threshold_pct / 100

    def _at(self, culprit: Culprit, plan: Plan) -> list[MetricVerdict]:
        last = culprit.candidates[-1]
        if (plan.name, last) not in self._at_culprits:
            alone = Suite(plan.name, "", [plan])
            name = f"at-{last[:9]}-{self.suite.folders[plan.name]}"
            table = self._compare(name, alone, culprit.parent, last)
            self._require_finished(table)
            self._at_culprits[plan.name, last] = table.comparisons[0].judged
        return self._at_culprits[plan.name, last]

    def _compare(self, name: str, suite: Suite, older: str, newer: str) -> ComparisonTable:
        """What is sought comes out as a regression."""
        commits = (older, newer) if self.find == "regression" else (newer, older)
        base, head = (f"{self.repo}@{commit}" for commit in commits)

        def compare(out: Path) -> ComparisonTable:
            shared = self.options.for_a_part(out)
            del shared["scheduler"], shared["tls"]
            table = ab(
                suite, base, head, base_name=commits[0][:9], head_name=commits[1][:9], **shared
            )
            assert isinstance(table, ComparisonTable)
            return table

        return self._once(name, ComparisonTable, compare)

    def _once(self, name: str, model: type[R], make: Callable[[Path], R]) -> R:
        """A part that an earlier call finished is not measured again, but for rows that failed."""
        out = self.folder / name
        if store.is_result(out) and (saved := store.load(out, model)).finished:
            if not any(row.failure for row in getattr(saved, "comparisons", ())):
                return saved
            saved.finished = False
            store.save(saved, out)
        return make(out)

    def _require_finished(self, part: Bisection | ComparisonTable) -> None:
        self.result.interrupted = part.interrupted
        if not part.finished:
            raise _Unfinished

    def _sum_up(self) -> None:
        result = self.result
        if result.culprits:
            result.outcome = "found" if all(c.commit for c in result.culprits) else "range"
        elif result.finished and result.ends and result.ends.exit_code == Exit.OK:
            result.outcome = "no-change"


def _seconds(row: Path) -> float:
    """What it took to show the change: the length of a trial, times the pairs that it needed."""
    trials = store.read_document(row / "base")["trials"]
    return float(sum(trial["seconds"].get("total", 0) for trial in trials))
