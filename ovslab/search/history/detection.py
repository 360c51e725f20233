"""Turns a trend's apparent steps into changes, by trials that played no part in finding them."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

from ovslab.search.check import Check, Checker
from ovslab.search.evidence import Evidence, Unusable
from ovslab.search.history.series import Trend
from ovslab.stats import changepoints
from ovslab.stats.graph import CommitGraph
from ovslab.stats.verdict import Judgement

_SPIKE_DEVIATIONS = 3
_ENOUGH_PAIRS = 9  # To drop a lead whose estimate is under the threshold.


class Detector:
    """Looks only between the changes that are `known`, so that those stay as they were reported.

    Where points are not `dense`, one of them stands for many commits, and is no spike to ignore.
    """

    def __init__(
        self,
        evidence: Evidence,
        trend: Trend,
        known: Iterable[tuple[str, str]],
        most_pairs: int,
        dense: bool,
    ) -> None:
        self.evidence, self.trend, self.dense = evidence, trend, dense
        self.known = list(known)
        self.doubts: list[Check] = []
        self._checker = Checker(CommitGraph({}), evidence, evidence.criterion.rule(), most_pairs)

    def spikes(self) -> set[str]:
        return {commit for plateau in self._plateaus() for commit in self._spikes_in(plateau)}

    def changes(self, commits: Sequence[str] = ()) -> Iterator[Check]:
        """`commits` are all that are to be measured. No step is sought across those still to
        come, and their neighbours wait for them to tell a spike from a step."""
        scores, skips = self.trend.scores, self.evidence.journal.skips
        usable = (commit for commit in commits if commit not in skips)
        groups = itertools.groupby(usable, scores.__contains__)
        stretches = [list(group) for is_measured, group in groups if is_measured]
        self.known += [(one[-1], other[0]) for one, other in itertools.pairwise(stretches)]
        pending = {commit for commit in commits if commit not in scores and commit not in skips}
        beside = (pair for pair in itertools.pairwise(commits) if not pending.isdisjoint(pair))
        waiting = [commit for pair in beside for commit in pair] if self.dense else []
        while check := self._next_change(waiting):
            self.known.append((check.low, check.high))
            yield check

    def _plateaus(self) -> list[list[str]]:
        commits = list(self.trend.scores)
        places = {commit: number for number, commit in enumerate(commits)}
        spans = [(places[a], places[b]) for a, b in self.known if a in places and b in places]
        plateaus, start = [], 0
        for low, high in sorted(spans):
            plateaus.append(commits[start : low + 1])
            start = max(start, high)
        skips = self.evidence.journal.skips
        return [[c for c in part if c not in skips] for part in [*plateaus, commits[start:]]]

    def _spikes_in(self, plateau: list[str]) -> set[str]:
        height = max(self.trend.limit, _SPIKE_DEVIATIONS * self.trend.noise)
        scores = [self.trend.scores[commit] for commit in plateau] if self.dense else []
        return {plateau[number] for number in changepoints.spikes(scores, height)}

    def _next_change(self, waiting: list[str]) -> Check | None:
        """A lead that was tested before is answered from the journal."""
        self.doubts = []
        for plateau in self._plateaus():
            left_out = {*self._spikes_in(plateau), *waiting}
            commits = [commit for commit in plateau if commit not in left_out]
            scores = [self.trend.scores[commit] for commit in commits]
            for lead in changepoints.leads(scores, self.trend.noise, self.trend.limit):
                try:
                    check = self._test(lead, commits)
                except Unusable as error:
                    if error.skip.commit in self.evidence.anchors:
                        raise
                    return self._next_change(waiting)  # That commit is skipped now.
                if check and check.judgement.verdict == "inconclusive":
                    self.doubts.append(check)
                elif check:
                    return check
        return None

    def _test(self, lead: changepoints.Lead, commits: list[str]) -> Check | None:
        """Noise can misplace a step, so wider brackets follow one that shows nothing."""
        evidence, is_small = self.evidence, _is_small(lead.size)
        for low, high in ((commits[a], commits[b]) for a, b in lead.brackets):
            evidence.progress.status(f"testing a step from {low[:9]} to {high[:9]}")
            evidence.require([low, high], clean=True)
            if evidence.are_twins(low, high):
                continue
            check = self._checker.check("testing a step", low, high, is_small)
            if abs(check.judgement.change.centre) > check.judgement.limit:
                return check
        return None


def _is_small(expected: float) -> Callable[[Judgement, int], bool]:
    def give_up(judgement: Judgement, pairs: int) -> bool:
        change = judgement.change if expected > 0 else -judgement.change
        ruled_out = change.bounds(judgement.rule.confidence)[1] < judgement.limit
        return abs(change.centre) < judgement.limit and (ruled_out or pairs >= _ENOUGH_PAIRS)

    return give_up
