"""Finds the likeliest place of a step, visiting the commits where a second tells most."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ovslab.comparison.paired import PairedTest
from ovslab.measure.keys import TrialKey
from ovslab.results.criterion import BROKEN
from ovslab.stats.estimate import Estimate, trimmed_mean
from ovslab.stats.graph import CommitGraph, Floats
from ovslab.stats.posterior import Posterior, bits_left, likeliest

SURE = 0.95
_SHORTLIST = 6  # Unbuilt commits whose build time is estimated for each visit.
_VISITS_PER_BIT = 12
_LAST_VISITS = 4  # Roughly what confirming a culprit and running its control take.
_MOST_IN_A_ROW = 12  # After so many failures with no success between, the rest goes untried.
_LATER_BUILDS = 0.6  # Of the next one's time, since they lie ever closer together.
_LEAST_BITS_ABREAST = 0.02
_USUAL_GAP = 8  # Commits.


class Gaps:
    def __init__(self, graph: CommitGraph, working: Collection[str], broken: Collection[str]):
        self.graph = graph
        self._failed = {graph.index[commit]: False for commit in working}
        self._failed |= {graph.index[commit]: True for commit in broken}
        self.untestable = set(broken)
        for failed, run in itertools.groupby(sorted(self._failed), self._failed.get):
            if failed and len(numbers := list(run)) >= _MOST_IN_A_ROW:
                self.untestable.update(graph.commits[numbers[0] : numbers[-1]])

    def chances_of_working(self) -> Floats:
        """Breakage comes in stretches, so the neighbours of a broken commit are suspect too."""
        places, known = np.arange(len(self.graph)), sorted(self._failed)
        chances = np.ones(len(places))
        if self.untestable:
            distance = np.min([abs(places - n) for n in known if self._failed[n]], axis=0)
            broken = np.interp(places, known, [self._failed[n] for n in known])
            chances -= broken * _USUAL_GAP / (_USUAL_GAP + distance)
            chances[[self.graph.index[commit] for commit in self.untestable]] = 0
        return chances

    def behind(self, commit: str) -> tuple[list[str], list[str]]:
        """The commits that no trial can tell from this one (itself last), and their parents."""
        hidden = [commit]
        parents: list[str] = []
        for child in hidden:
            for parent in self.graph.parents[child]:
                group = hidden if parent in self.untestable else parents
                if parent not in group:
                    group.append(parent)
        return sorted(hidden, key=self.graph.index.__getitem__), parents

    def pooled(self, probabilities: Floats) -> Floats:
        """Each testable commit's probability, with that of the commits hidden behind it."""
        pooled = probabilities.copy()
        for commit, parents in self.graph.parents.items() if self.untestable else ():
            if commit in self.untestable:
                pooled[self.graph.index[commit]] = 0
            elif not self.untestable.isdisjoint(parents):
                hidden = [self.graph.index[other] for other in self.behind(commit)[0]]
                pooled[self.graph.index[commit]] = probabilities[hidden].sum()
        return pooled


@dataclass(frozen=True)
class Spot:
    """`candidates` is empty if the commit is no suspect but lies between two steps."""

    commit: str
    candidates: list[str]
    parents: list[str]


class Locator:
    """A key that is `alone` visits a commit by itself, not beside the span's low end. That halves
    the trials, but only a huge step stands out from drift that way."""

    def __init__(
        self,
        graph: CommitGraph,
        span: PairedTest,
        key: TrialKey,
        prior: Floats,
        known_changes: Callable[[str, str], list[Estimate]],
    ) -> None:
        self.graph, self.span, self.key, self.session = graph, span, key, span.session
        self._known_changes = known_changes
        self._by_breaks = span.criteria.main.metric == BROKEN and not span.criteria.reverse
        self.inside = graph.between(key.base, key.head)
        self.prior = self.inside * prior
        self.suspects = self.graph.names(self.prior > 0)
        self._bits = math.log2(1 + len(self.suspects))
        # Trials that ran at once have shared their total time.
        took = (pair[key.head].seconds for pair in span.pairs)
        trials = 1 if key.alone else 2
        self._visit_seconds = fmean(
            max(trials * t.get("total", 1), t.get("setup", 0) + t.get("sampling", 0), 1e-3)
            for t in took
        )
        self._cached = self.session.executor.cached(self.graph.names(self.inside))

    def run(self) -> Spot:
        self.session.finish_interrupted(self.key)
        while True:
            positions = self._positions()
            posterior = self._posterior(positions)
            probabilities = posterior.probabilities()
            self.suspects = [self.graph.commits[n] for n in likeliest(probabilities)]
            gaps = Gaps(self.graph, self.session.built, self.session.journal.skips)
            pooled = gaps.pooled(probabilities)
            if pooled.max() >= SURE:
                break
            if middle := self._third_level(positions):
                return Spot(middle, [], [middle])
            tired = len(self.session.pairs(self.key)) > _VISITS_PER_BIT * (1 + self._bits)
            if tired or not (batch := self._choose(posterior, probabilities, gaps)):
                break
            self._report(probabilities)
            self._visit(batch)
        commit = self.graph.commits[int(pooled.argmax())]
        return Spot(commit, *gaps.behind(commit))

    def _positions(self) -> dict[str, list[float]]:
        """Where each visit lay: 0 at the level of the span's low end, 1 at that of its high end."""
        judgement, low = self.span.judgement, self.key.base
        positions = defaultdict(list)
        for pair in self.session.pairs(self.key):
            commit = next(commit for commit in pair if commit != low)
            figure = self.span.criteria.main.figure(pair[commit])
            reference = self.span.criteria.main.figure(pair[low]) if low in pair else judgement.base
            if figure is None or reference is None:
                continue
            change = judgement.scale.step(reference, figure)
            change -= sum(known.centre for known in self._known_changes(low, commit))
            positions[commit].append(change / judgement.change.centre)
        return positions

    def _posterior(self, positions: dict[str, list[float]]) -> Posterior:
        change = self.span.judgement.change
        noise = change.error * math.sqrt(self.span.count) / abs(change.centre)
        posterior = Posterior(self.graph, self.prior, noise)
        for commit, seen in positions.items():
            if self._by_breaks:
                broke = [position > 0.5 for position in seen]
                posterior.observe_breaks(commit, broke, change.centre)
            else:
                posterior.observe(commit, seen)
        first_with: dict[str, str] = {}
        for commit, built in self.session.built.items():
            if built.clean or not self.session.always_clean:
                posterior.observe_twins(commit, first_with.setdefault(built.digest, commit))
        return posterior

    def _third_level(self, positions: dict[str, list[float]]) -> str | None:
        """A commit that keeps measuring between the two levels, so that each side has a step."""
        for commit, seen in positions.items():
            if len(seen) >= 4 and not self._by_breaks and commit not in self.session.journal.skips:
                low, high = trimmed_mean(seen).bounds(0.95)
                if low > 0.1 and high < 0.9 and 0.25 < (low + high) / 2 < 0.75:
                    return commit
        return None

    def _choose(self, posterior: Posterior, probabilities: Floats, gaps: Gaps) -> list[str]:
        chances = self.graph.sum_over_ancestors(probabilities)
        # Commits outside the path limits serve too, but those inside come first.
        worth = gaps.chances_of_working() * self.inside * (0.9 + 0.1 * self.prior)
        batch: list[int] = []
        width = self.session.executor.width
        at_once = self.session.at_once(self.span.key)
        at_once *= 2 if self.key.alone and at_once > width else 1  # They are counted in pairs.
        while len(batch) < at_once:
            if len(batch) == width:  # Trials that run at once are nearly free, but builds are not.
                worth[[not self._is_ready(commit) for commit in self.graph.commits]] = 0
            bits = posterior.bits(chances, chances[batch].tolist()) * worth
            if bits.max() < (1e-6 if len(batch) < width else _LEAST_BITS_ABREAST):
                break
            rates = {
                n: bits[n] / self._seconds(self.graph.commits[n]) for n in self._shortlist(bits)
            }
            batch.append(max(rates, key=rates.__getitem__))
        return [self.graph.commits[number] for number in batch]

    def _shortlist(self, bits: Floats) -> list[int]:
        telling = np.flatnonzero(bits >= 0.8 * bits.max())
        spread = telling[:: math.ceil(len(telling) / _SHORTLIST)].tolist()
        ready = sorted(self.graph.index[c] for c in {*self._cached, *self.session.built})
        return [int(bits.argmax()), *spread, *ready]

    def _seconds(self, commit: str) -> float:
        return self._build_seconds(commit) + self._visit_seconds

    def _build_seconds(self, commit: str) -> float:
        return 0 if self._is_ready(commit) else self.session.executor.build_seconds(commit)

    def _is_ready(self, commit: str) -> bool:
        return commit in self._cached or commit in self.session.built

    def _visit(self, batch: list[str]) -> None:
        before = dict(self.session.built)
        self.session.build(batch)
        digests = {built.digest for built in before.values()}
        groups = []
        for commit in batch:
            if commit in self.session.journal.skips:
                continue
            # A new commit with known programs has told what it can without a trial.
            if commit in before or self.session.built[commit].digest not in digests:
                groups.append([commit] if self.key.alone else [self.key.base, commit])
            digests.add(self.session.built[commit].digest)
        if groups:
            self.session.measure([(self.key, group) for group in groups])

    def _report(self, probabilities: Floats) -> None:
        bits = bits_left(probabilities)
        rounds = bits / math.log2(1 + self.session.executor.width)
        unbuilt = [commit for commit in self.suspects if commit not in self._cached]
        building = 0.0
        # A cache that holds a commit for each halving was most likely filled by this very search.
        if unbuilt and len(self._cached) < 0.7 * self._bits:
            building = fmean(map(self._build_seconds, unbuilt[:: 1 + len(unbuilt) // 3]))
            building *= _LATER_BUILDS
        seconds = rounds * (building + self._visit_seconds) + _LAST_VISITS * self._visit_seconds
        text = f"{len(self.suspects)} commits left, about {math.ceil(seconds / 60)} min"
        self.session.progress.status(text, max(0.0, self._bits - bits), self._bits)
