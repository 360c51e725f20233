"""The search: check the ends, locate a step, confirm it, and look on both sides of it."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ovslab.search.check import Check, Checker, GiveUp, Step, faint, ruled_out, unpromising
from ovslab.search.evidence import Evidence, OutOfTime, Unusable
from ovslab.search.executor import Variant
from ovslab.search.locate import Locator, Spot
from ovslab.stats.graph import CommitGraph
from ovslab.stats.verdict import SEARCH_PAIRS, Judgement, Rule

_ATTEMPTS = 3  # At one span.
_MOST_SETBACKS = 8  # Suspects that were not confirmed, in the whole search.

Cause = Literal["noise", "fork", "paths", "unfinished"]


@dataclass(frozen=True)
class Doubt:
    """Two commits that differ, with no culprit found between them."""

    low: str
    high: str
    cause: Cause
    suspects: list[str]


class Search:
    """Finds the commits that made things worse by `rule`; reverse the rule to find fixes.

    Only `eligible` commits are suspected, if given. After `run`, or an interruption of it,
    the attributes hold all that is known.
    """

    def __init__(
        self,
        graph: CommitGraph,
        evidence: Evidence,
        rule: Rule,
        eligible: Collection[str] | None = None,
        most_pairs: int = SEARCH_PAIRS,
    ) -> None:
        self.graph, self.evidence = graph, evidence
        self.checker = Checker(graph, evidence, rule, most_pairs)
        self.eligible = np.array([eligible is None or c in eligible for c in graph.commits])
        self.ends: Check | None = None
        self.steps = self.checker.steps
        self.doubts: list[Doubt] = []
        self.hints: list[Check] = []  # Of further steps, too faint to be followed.
        self.finished = False
        self._setbacks = 0
        self._locator: Locator | None = None

    def run(self, good: str, bad: str, can_shorten: bool = True) -> None:
        try:
            self.evidence.progress.status("checking both ends")
            self.evidence.require([good, bad], clean=True)
            if not self.evidence.are_twins(good, bad):
                self.ends = self._check_ends(good, bad, can_shorten)
            if self.ends and self.ends.differs:
                self._narrow(self.ends)
            self.finished = True
        except OutOfTime:
            pass
        finally:
            if self._locator and not self.finished:
                span = self._locator.span
                self.doubts.append(Doubt(span.low, span.high, "unfinished", self._locator.suspects))

    def _check_ends(self, good: str, bad: str, can_shorten: bool) -> Check:
        """Short trials serve the whole search if they show a huge change; else they are dropped."""

        def is_modest(judgement: Judgement, pairs: int) -> bool:
            return not judgement.is_huge or pairs >= 9

        if can_shorten:
            self.checker.variant = Variant(short=True)
            if self.checker.look("ends", good, bad, 1).judgement.is_huge:
                ends = self.checker.check("ends", good, bad, is_modest)
                if ends.judgement.is_huge and ends.differs:
                    return ends
        self.checker.variant = Variant()
        return self.checker.check("ends", good, bad, ruled_out)

    def _narrow(self, span: Check) -> None:
        """Add the steps that make the span's ends differ, or else a doubt."""
        inside = self.graph.between(span.low, span.high)
        suspects = self.graph.names(inside & self.eligible)
        cause: Cause = "noise" if suspects else "paths" if inside.any() else "fork"
        answers, attempt = len(self.steps) + len(self.doubts), 0
        while cause == "noise" and attempt < _ATTEMPTS and self._setbacks < _MOST_SETBACKS:
            alone = self._needs_no_reference(span) and not self._setbacks
            self._locator = locator = Locator(self.checker, span, self.eligible, attempt, alone)
            try:
                spot = locator.run()
                self._settle(span, spot, alone)
                attempt += 1
            except Unusable as error:  # Known now, so the next round steps around it.
                if error.skip.commit in self.evidence.anchors:
                    raise
                if error.skip.commit in (span.low, span.high):
                    attempt = _ATTEMPTS
            if len(self.steps) + len(self.doubts) > answers:
                return
        self._locator = None
        self.doubts.append(Doubt(span.low, span.high, cause, suspects or self.graph.names(inside)))

    def _needs_no_reference(self, span: Check) -> bool:
        return span.judgement.is_huge and self.evidence.executor.one_machine

    def _settle(self, span: Check, spot: Spot, alone: bool) -> None:
        """Confirm the suspect if there is one. Either way, the spot divides the span."""
        self.evidence.require([*spot.parents, spot.commit], clean=bool(spot.candidates))
        is_merge = len(spot.parents) > 1
        if is_merge:
            # Steps on its branches would make a merge worse than each parent, so they go first.
            for parent in spot.parents:
                self._examine(span.low, parent, unpromising)
        confirmed = bool(spot.candidates) and self._confirm(spot, span)
        if not confirmed:
            self._setbacks += 1
            if any(map(self.evidence.was_spoiled, [*spot.parents, spot.commit])):
                self.evidence.always_clean = True
        sides = [] if is_merge else [(span.low, parent) for parent in spot.parents]
        for low, high in [*sides, (spot.commit, span.high)]:
            if not confirmed:
                self._examine(low, high, unpromising)
            elif self.graph.between(low, high).any() and not (
                alone and self.checker.seem_alike(low, high)
            ):
                self._examine(low, high, faint)

    def _confirm(self, spot: Spot, span: Check) -> bool:
        """Fresh trials on clean builds must show it worse than every one of its parents."""
        self.evidence.progress.status(f"confirming {spot.commit[:9]} against its parent")
        # Every suspect is one more chance to blame an innocent, so each must clear a higher bar.
        # A modest step starts higher: there, the probes that led here say less.
        strictness = (1 + self._setbacks) ** 2 * (1 if span.judgement.is_huge else 4)
        checker = replace(self.checker, rule=replace(self.checker.rule, comparisons=strictness))
        checks = []
        for parent in spot.parents:
            if self.evidence.are_twins(parent, spot.commit):
                return False
            purpose = f"confirming: {self._setbacks}"
            checks.append(checker.check(purpose, parent, spot.commit, unpromising))
            if not checks[-1].differs:
                return False
        self.steps.append(Step(checks[0], spot.candidates))
        self.eligible[[self.graph.index[commit] for commit in spot.candidates]] = False
        self._locator = None
        return True

    def _examine(self, low: str, high: str, give_up: GiveUp) -> None:
        """Search part of a span, if its ends differ."""
        if low == high or self.evidence.are_twins(low, high):
            return
        self.evidence.progress.status(f"looking for a step from {low[:9]} to {high[:9]}")
        check = self.checker.check(f"another step?: {self._setbacks}", low, high, give_up)
        if check.differs:
            self._narrow(check)
        elif give_up is faint and check.judgement.harm.centre > check.judgement.limit:
            self.hints.append(check)
