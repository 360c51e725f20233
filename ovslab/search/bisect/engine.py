"""Checks the ends, locates a step, confirms it, and looks on both sides of it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ovslab.comparison.paired import GiveUp, PairedTest
from ovslab.comparison.rules import judge
from ovslab.measure.keys import Purpose, TrialKey, Variant
from ovslab.measure.session import OutOfTime, Session, Unusable
from ovslab.results.criterion import Criteria
from ovslab.search.bisect.locate import Locator, Spot
from ovslab.stats.estimate import Estimate
from ovslab.stats.graph import CommitGraph
from ovslab.stats.sequential import SEARCH_PAIRS

_ATTEMPTS = 3  # At one span.
_MOST_SETBACKS = 8  # Suspects that were not confirmed, in the whole search.
_UNLIKELY = 0.01

Cause = Literal["noise", "fork", "paths", "unfinished"]


@dataclass(frozen=True)
class Doubt:
    """Two commits that differ, with no culprit found between them."""

    low: str
    high: str
    cause: Cause
    suspects: list[str]


@dataclass(frozen=True)
class Step:
    """A confirmed change. Several candidates mean that skipped commits hide which made it."""

    test: PairedTest
    candidates: list[str]


class Search:
    """Finds the commits that made things worse by one of the criteria; reverse them to find fixes.

    Only `eligible` commits are suspected, if given. After `run`, or an interruption of it,
    the attributes hold all that is known.
    """

    def __init__(
        self,
        graph: CommitGraph,
        session: Session,
        criteria: Criteria,
        eligible: Collection[str] | None = None,
        most_pairs: int = SEARCH_PAIRS,
    ) -> None:
        self.graph, self.session = graph, session
        # Once the ends differ, only the one by which they do. Most tests only steer the search.
        self.criteria = replace(criteria, confirm=False)
        self.most_pairs, self.variant = most_pairs, Variant()
        self.eligible = np.array([eligible is None or c in eligible for c in graph.commits])
        self._weights = np.ones(len(graph))
        self.ends: PairedTest | None = None
        self.steps: list[Step] = []
        self.doubts: list[Doubt] = []
        self.hints: list[PairedTest] = []  # Of further steps, too faint to be followed.
        self.finished = False
        self._setbacks = 0
        self._locator: Locator | None = None

    def think_unlikely(self, commits: Collection[str]) -> None:
        """Those that touch nothing that is linked. Trials can still overrule that."""
        self._weights[[commit in commits for commit in self.graph.commits]] = _UNLIKELY

    def run(self, good: str, bad: str, can_shorten: bool = True) -> None:
        try:
            self.session.progress.status("checking both ends")
            self.session.require([good, bad], clean=True)
            if not self.session.are_twins(good, bad):
                self.ends = self._check_ends(good, bad, can_shorten)
            if self.ends and self.ends.differs:
                self.criteria = self.criteria.following(self.ends.verdicts.lead.criterion)
                self._narrow(self._test("ends", good, bad).look(self.ends.count))
                if not self.steps:
                    self._confirm_ends(self.ends)
            self.finished = True
        except OutOfTime:
            pass
        finally:
            if self._locator and not self.finished:
                span = self._locator.span
                self.doubts.append(
                    Doubt(span.key.base, span.key.head, "unfinished", self._locator.suspects)
                )

    def _confirm_ends(self, ends: PairedTest) -> None:
        """No culprit has borne out that they differ, so fresh pairs must."""
        ends.criteria = replace(ends.criteria, confirm=True)
        if not ends.look(ends.count).run().differs:
            self.doubts.clear()

    def _check_ends(self, good: str, bad: str, can_shorten: bool) -> PairedTest:
        """Short trials serve the whole search if they show a huge change; else they are dropped."""

        def is_modest(test: PairedTest) -> bool:
            return not test.judgement.is_huge or test.count >= 9

        def shows_huge(test: PairedTest) -> bool:
            lead = test.verdicts.lead.criterion  # A leak, say, shows less in a short trial.
            return test.judgement.is_huge and not lead.guard

        # A short trial has too few samples for a tail, and too few probes for a loss.
        if can_shorten and not any(c.is_tail or c.in_points for c in self.criteria.asked):
            self.variant = Variant(short=True)
            ends = self._test("ends", good, bad)
            first = ends.advance()
            if shows_huge(first) and shows_huge(ends.run(is_modest)) and ends.differs:
                return ends
        self.variant = Variant()
        ends = self._test("ends", good, bad)
        ends.criteria = replace(self.criteria, one_sided=True)
        return ends.run()

    def _test(self, purpose: Purpose, low: str, high: str) -> PairedTest:
        attempt = 0 if purpose == "ends" else self._setbacks
        key = TrialKey(purpose, low, high, self.variant, attempt)
        known = self._known_changes(low, high)
        return PairedTest(self.session, key, self.criteria, self.most_pairs, known)

    def _known_changes(self, low: str, high: str) -> list[Estimate]:
        """What the steps found so far add on the way from one commit to another.

        Across branches, either commit may hold a step that the other lacks.
        """
        changes = []
        for step in self.steps:
            in_low, in_high = (self.graph.contains(c, step.test.key.head) for c in (low, high))
            if in_low != in_high:
                change = step.test.judgement.change
                changes.append(change if in_high else -change)
        return changes

    def _seem_alike(self, low: str, high: str) -> bool:
        """Whether the trials at hand, though not paired, give no hint of a change."""
        base, head = (self.session.trials_of(commit, self.variant) for commit in (low, high))
        if min(len(base), len(head)) < 3:
            return False
        known = self._known_changes(low, high)
        seen = judge(base, head, self.criteria, known=known).lead.judgement
        return bool(seen and (seen.harm.centre < seen.limit or seen.harm.bounds(0.8)[0] < 0))

    def _narrow(self, span: PairedTest) -> None:
        """Add the steps that make the span's ends differ, or else a doubt."""
        inside = self.graph.between(span.key.base, span.key.head)
        suspects = self.graph.names(inside & self.eligible)
        cause: Cause = "noise" if suspects else "paths" if inside.any() else "fork"
        answers, attempt = len(self.steps) + len(self.doubts), 0
        while cause == "noise" and attempt < _ATTEMPTS and self._setbacks < _MOST_SETBACKS:
            alone = self._needs_no_reference(span) and not self._setbacks
            key = replace(span.key, purpose="locating", attempt=attempt, alone=alone)
            prior = self.eligible * self._weights
            locator = Locator(self.graph, span, key, prior, self._known_changes)
            self._locator = locator
            try:
                spot = locator.run()
                self._settle(span, spot, alone)
                attempt += 1
            except Unusable as error:  # Known now, so the next round steps around it.
                if error.skip.commit in self.session.anchors:
                    raise
                if error.skip.commit in (span.key.base, span.key.head):
                    attempt = _ATTEMPTS
            if len(self.steps) + len(self.doubts) > answers:
                return
        self._locator = None
        self.doubts.append(
            Doubt(span.key.base, span.key.head, cause, suspects or self.graph.names(inside))
        )

    def _needs_no_reference(self, span: PairedTest) -> bool:
        return span.judgement.is_huge and self.session.executor.one_machine

    def _settle(self, span: PairedTest, spot: Spot, alone: bool) -> None:
        """Confirm the suspect if there is one. Either way, the spot divides the span."""
        self.session.require([*spot.parents, spot.commit], clean=bool(spot.candidates))
        is_merge = len(spot.parents) > 1
        if is_merge:
            # Steps on its branches would make a merge worse than each parent, so they go first.
            for parent in spot.parents:
                self._examine(span.key.base, parent, _unpromising)
        confirmed = bool(spot.candidates) and self._confirm(spot, span)
        if not confirmed:
            self._setbacks += 1
            if any(map(self.session.was_spoiled, [*spot.parents, spot.commit])):
                self.session.always_clean = True
        sides = [] if is_merge else [(span.key.base, parent) for parent in spot.parents]
        for low, high in [*sides, (spot.commit, span.key.head)]:
            if not confirmed:
                self._examine(low, high, _unpromising)
            elif self.graph.between(low, high).any() and not (
                alone and self._seem_alike(low, high)
            ):
                self._examine(low, high, _faint)

    def _confirm(self, spot: Spot, span: PairedTest) -> bool:
        """Fresh trials on clean builds must show it worse than every one of its parents."""
        self.session.progress.status(f"confirming {spot.commit[:9]} against its parent")
        # Every suspect is one more chance to blame an innocent, so each must clear a higher bar.
        # A modest step starts higher: there, the trials that led here say less.
        strictness = (1 + self._setbacks) ** 2 * (1 if span.judgement.is_huge else 4)
        tests = []
        for parent in spot.parents:
            if self.session.are_twins(parent, spot.commit):
                return False
            tests.append(test := self._test("confirming", parent, spot.commit))
            test.criteria = replace(
                self.criteria.suspecting(self.criteria.main), comparisons=strictness
            )
            # A capture costs under 1 %, which cannot matter beside a huge step.
            test.capture = span.judgement.is_huge and self.criteria.main.is_latency
            if not test.run(_unpromising).differs:
                return False
        self.steps.append(Step(tests[0], spot.candidates))
        self.eligible[[self.graph.index[commit] for commit in spot.candidates]] = False
        self._locator = None
        return True

    def _examine(self, low: str, high: str, give_up: GiveUp) -> None:
        """Search part of a span, if its ends differ."""
        if low == high or self.session.are_twins(low, high):
            return
        self.session.progress.status(f"looking for a step from {low[:9]} to {high[:9]}")
        test = self._test("another step", low, high).run(give_up)
        if test.differs:
            self._narrow(test)
        elif give_up is _faint and test.judgement.harm.centre > test.judgement.limit:
            self.hints.append(test)


def _faint(test: PairedTest) -> bool:
    """For a further step beside a confirmed one. Near the threshold, no verdict would come."""
    is_slight = test.count >= 6 and test.judgement.harm.centre < 2 * test.judgement.limit
    return is_slight or _unpromising(test)


def _unpromising(test: PairedTest) -> bool:
    """For tests whose failure only sends the search elsewhere, and claims nothing."""
    harm, limit = test.judgement.harm, test.judgement.limit
    return harm.centre < limit and (test.count >= 9 or harm.bounds(0.8)[1] < 3 * limit)
