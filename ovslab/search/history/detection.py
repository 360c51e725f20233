"""Turns a trend's apparent steps into changes, by trials that played no part in finding them."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence

from ovslab.comparison.paired import PairedTest
from ovslab.measure.keys import TrialKey
from ovslab.measure.session import Session, Unusable
from ovslab.results.criterion import Criterion
from ovslab.search.history.series import Trend
from ovslab.stats import changepoints

_SPIKE_DEVIATIONS = 3
_ENOUGH_PAIRS = 9  # To drop a lead whose estimate is under the threshold.


class Detector:
    """Looks only between the changes that are `known`, so that those stay as they were reported.

    Where points are not `dense`, one of them stands for many commits, and is no spike to ignore.
    """

    def __init__(
        self,
        session: Session,
        trends: Sequence[Trend],  # One for each criterion, the main one first.
        known: Iterable[tuple[str, str]],
        most_pairs: int,
        dense: bool,
    ) -> None:
        self.session, self.trends, self.dense = session, trends, dense
        self.known = list(known)
        self.doubts: list[PairedTest] = []
        self.most_pairs = most_pairs

    def spikes(self) -> set[str]:
        return {c for plateau in self._plateaus() for c in self._spikes_in(plateau, self.trends[0])}

    def changes(self, commits: Sequence[str] = ()) -> Iterator[PairedTest]:
        """`commits` are all that are to be measured. No step is sought across those still to
        come, and their neighbours wait for them to tell a spike from a step."""
        scores, skips = self.trends[0].scores, self.session.journal.skips
        usable = (commit for commit in commits if commit not in skips)
        groups = itertools.groupby(usable, scores.__contains__)
        stretches = [list(group) for is_measured, group in groups if is_measured]
        self.known += [(one[-1], other[0]) for one, other in itertools.pairwise(stretches)]
        pending = {commit for commit in commits if commit not in scores and commit not in skips}
        beside = (pair for pair in itertools.pairwise(commits) if not pending.isdisjoint(pair))
        waiting = [commit for pair in beside for commit in pair] if self.dense else []
        while test := self._next_change(waiting):
            self.known.append((test.key.base, test.key.head))
            yield test

    def _plateaus(self) -> list[list[str]]:
        commits = list(self.trends[0].scores)
        places = {commit: number for number, commit in enumerate(commits)}
        spans = [(places[a], places[b]) for a, b in self.known if a in places and b in places]
        plateaus, start = [], 0
        for low, high in sorted(spans):
            plateaus.append(commits[start : low + 1])
            start = max(start, high)
        skips = self.session.journal.skips
        return [[c for c in part if c not in skips] for part in [*plateaus, commits[start:]]]

    def _spikes_in(self, plateau: list[str], trend: Trend) -> set[str]:
        height = max(trend.limit, _SPIKE_DEVIATIONS * trend.noise)
        scores = [trend.scores[commit] for commit in plateau] if self.dense else []
        return {plateau[number] for number in changepoints.spikes(scores, height)}

    def _next_change(self, waiting: list[str]) -> PairedTest | None:
        """A lead that was tested before is answered from the journal."""
        self.doubts = []
        for trend, plateau in itertools.product(self.trends, self._plateaus()):
            left_out = {*self._spikes_in(plateau, trend), *waiting}
            commits = [commit for commit in plateau if commit not in left_out]
            scores = [trend.scores[commit] for commit in commits]
            for lead in changepoints.leads(scores, trend.noise, trend.limit):
                try:
                    test = self._test(lead, commits, trend)
                except Unusable as error:
                    if error.skip.commit in self.session.anchors:
                        raise
                    return self._next_change(waiting)  # That commit is skipped now.
                if test and test.verdicts.verdict in ("regression", "improvement"):
                    return test
                if test and all(test.key != doubt.key for doubt in self.doubts):
                    self.doubts.append(test)
        return None

    def _test(self, lead: changepoints.Lead, commits: list[str], trend: Trend) -> PairedTest | None:
        """Noise can misplace a step, so wider brackets follow one that shows nothing."""
        session, criterion = self.session, trend.criterion
        is_guard = criterion.guard
        worse = lead.size if criterion.info.better == "lower" else -lead.size
        if is_guard and worse < trend.limit:
            return None
        for low, high in ((commits[a], commits[b]) for a, b in lead.brackets):
            session.progress.status(f"testing a step from {low[:9]} to {high[:9]}")
            session.require([low, high], clean=True)
            if session.are_twins(low, high):
                continue
            key = TrialKey("testing a step", low, high)
            test = PairedTest(session, key, session.criteria.suspecting(criterion), self.most_pairs)
            test.run(functools.partial(_is_small, criterion, lead.size))
            one = test.verdicts.of(criterion)
            is_large = one.judgement and abs(one.judgement.change.centre) > one.judgement.limit
            if test.differs or (is_large and (one.is_doubtful or not is_guard)):
                return test
        return None


def _is_small(criterion: Criterion, expected: float, test: PairedTest) -> bool:
    if not (seen := test.verdicts.of(criterion).judgement):
        return True
    change = seen.change if expected > 0 else -seen.change
    ruled_out = change.bounds(seen.rule.confidence)[1] < seen.limit
    is_suspect = test.differs or any(
        one.is_doubtful for one in test.verdicts.judged if one.criterion.guard
    )
    is_enough = ruled_out or test.count >= _ENOUGH_PAIRS
    return abs(change.centre) < seen.limit and is_enough and not is_suspect
