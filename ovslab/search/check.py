"""The question that a search asks again and again: do these two commits differ?"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ovslab.search.evidence import Answer, Evidence
from ovslab.search.executor import Variant
from ovslab.stats.estimate import Estimate
from ovslab.stats.graph import CommitGraph
from ovslab.stats.verdict import Judgement, Rule, is_settled, judge_groups, judge_pairs, looks

GiveUp = Callable[[Judgement, int], bool]


@dataclass(frozen=True)
class Check:
    """Interleaved trials of two commits. A search for a fix reverses the rule, so here
    "regression" always means the change that is sought."""

    low: str
    high: str
    variant: Variant
    pairs: list[Answer]
    judgement: Judgement

    @property
    def differs(self) -> bool:
        return self.judgement.verdict == "regression"


@dataclass(frozen=True)
class Step:
    """A confirmed change. Several candidates mean that skipped commits hide which made it."""

    check: Check
    candidates: list[str]


@dataclass
class Checker:
    graph: CommitGraph
    evidence: Evidence
    rule: Rule
    most_pairs: int
    variant: Variant = field(default_factory=Variant)
    steps: list[Step] = field(default_factory=list)

    def check(self, purpose: str, low: str, high: str, give_up: GiveUp) -> Check:
        """Add pairs until there is a verdict, or no hope of the one that is sought."""
        for count in looks(self.most_pairs):
            check = self.look(purpose, low, high, count)
            if is_settled(check.judgement, count) or give_up(check.judgement, count):
                break
        return check

    def look(self, purpose: str, low: str, high: str, count: int) -> Check:
        question = f"{purpose}: {low} {high} {self.variant}"
        pairs = self.evidence.pairs(question, low, high, count, self.variant)
        sides = [self.evidence.figures(pairs, commit) for commit in (low, high)]
        judgement = self._beyond_known(judge_pairs(sides[0], sides[1], self.rule), low, high)
        return Check(low, high, self.variant, pairs, judgement)

    def seem_alike(self, low: str, high: str) -> bool:
        """Whether the trials at hand, though not interleaved, give no hint of a change."""
        sides = [self.evidence.all_figures(commit, self.variant) for commit in (low, high)]
        if min(map(len, sides)) < 3:
            return False
        judgement = self._beyond_known(judge_groups(sides[0], sides[1], self.rule), low, high)
        return judgement.harm.centre < judgement.limit or judgement.harm.bounds(0.8)[0] < 0

    def known_changes(self, low: str, high: str) -> Sequence[Estimate]:
        """What the steps found so far add on the way from one commit to another.

        Across branches, either commit may hold a step that the other lacks.
        """
        changes = []
        for step in self.steps:
            in_low, in_high = (self.graph.contains(c, step.check.high) for c in (low, high))
            if in_low != in_high:
                change = step.check.judgement.change
                changes.append(change if in_high else -change)
        return changes

    def _beyond_known(self, judgement: Judgement, low: str, high: str) -> Judgement:
        for change in self.known_changes(low, high):
            judgement = replace(judgement, change=judgement.change - change)
        return judgement


def ruled_out(judgement: Judgement, pairs: int) -> bool:
    return judgement.rules_out_regression


def faint(judgement: Judgement, pairs: int) -> bool:
    """For a further step beside a confirmed one. Near the threshold, no verdict would come."""
    return unpromising(judgement, pairs) or (
        pairs >= 6 and judgement.harm.centre < 2 * judgement.limit
    )


def unpromising(judgement: Judgement, pairs: int) -> bool:
    """For checks whose failure only sends the search elsewhere, and claims nothing."""
    harm, limit = judgement.harm, judgement.limit
    return harm.centre < limit and (pairs >= 9 or harm.bounds(0.8)[1] < 3 * limit)
