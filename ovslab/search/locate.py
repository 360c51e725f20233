"""Finds the likeliest place of a step between two commits, probing where a second tells most."""

import math
from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ovslab.search.check import Check, Checker
from ovslab.search.gaps import Gaps
from ovslab.stats.estimate import trimmed_mean
from ovslab.stats.graph import Floats, Mask
from ovslab.stats.posterior import Posterior, bits_left, likeliest

SURE = 0.95
_SHORTLIST = 6  # Unbuilt commits whose build time is estimated for each probe.
_PROBES_PER_BIT = 12
_LAST_PROBES = 15  # Roughly what confirming and explaining a culprit take.


@dataclass(frozen=True)
class Spot:
    """`candidates` is empty if the commit is no suspect but lies between two steps."""

    commit: str
    candidates: list[str]
    parents: list[str]


class Locator:
    """`alone` probes a commit by itself, not beside the span's low end. That halves the trials,
    but only a huge step stands out from drift that way."""

    def __init__(
        self, checker: Checker, span: Check, eligible: Mask, attempt: int, alone: bool
    ) -> None:
        self.checker, self.graph, self.evidence = checker, checker.graph, checker.evidence
        self.span, self.alone = span, alone
        self.inside = self.graph.between(span.low, span.high)
        self.prior = (self.inside & eligible).astype(float)
        self.question = f"probe: {span.low} {span.high} {span.variant} {attempt} {alone}"
        self.suspects = self.graph.names(self.prior > 0)
        self._bits = math.log2(1 + len(self.suspects))
        trial = fmean(pair[span.high].seconds.get("total", 1) for pair in span.pairs)
        self._probe_seconds = max(trial, 1e-3) * (1 if alone else 2)
        self._cached = self.evidence.executor.cached(self.graph.names(self.inside))

    def run(self) -> Spot:
        self.evidence.finish_interrupted(self.question)
        while True:
            positions = self._positions()
            posterior = self._posterior(positions)
            probabilities = posterior.probabilities()
            self.suspects = [self.graph.commits[n] for n in likeliest(probabilities)]
            gaps = Gaps(self.graph, self.evidence.built, self.evidence.journal.skips)
            pooled = gaps.pooled(probabilities)
            if pooled.max() >= SURE:
                break
            if middle := self._third_level(positions):
                return Spot(middle, [], [middle])
            tired = sum(map(len, positions.values())) > _PROBES_PER_BIT * (1 + self._bits)
            if tired or not (batch := self._choose(posterior, probabilities, gaps)):
                break
            self._report(probabilities)
            self._probe(batch)
        commit = self.graph.commits[int(pooled.argmax())]
        return Spot(commit, *gaps.behind(commit))

    def _positions(self) -> dict[str, list[float]]:
        """Where each probe lay: 0 at the level of the span's low end, 1 at that of its high end."""
        judgement, low = self.span.judgement, self.span.low
        positions = defaultdict(list)
        for answer in self.evidence.answers(self.question):
            commit = next(commit for commit in answer if commit != low)
            (figure,) = self.evidence.figures([answer], commit)
            (reference,) = [judgement.base] if self.alone else self.evidence.figures([answer], low)
            change = judgement.scale.score(figure) - judgement.scale.score(reference)
            change -= sum(known.centre for known in self.checker.known_changes(low, commit))
            positions[commit].append(change / judgement.change.centre)
        return positions

    def _posterior(self, positions: dict[str, list[float]]) -> Posterior:
        change = self.span.judgement.change
        noise = change.error * math.sqrt(len(self.span.pairs)) / abs(change.centre)
        posterior = Posterior(self.graph, self.prior, noise)
        for commit, seen in positions.items():
            posterior.observe(commit, seen)
        first_with: dict[str, str] = {}
        for commit, built in self.evidence.built.items():
            if built.clean or not self.evidence.always_clean:
                posterior.observe_twins(commit, first_with.setdefault(built.digest, commit))
        return posterior

    def _third_level(self, positions: dict[str, list[float]]) -> str | None:
        """A commit that keeps measuring between the two levels, so that each side has a step."""
        for commit, seen in positions.items():
            if len(seen) >= 4 and commit not in self.evidence.journal.skips:
                low, high = trimmed_mean(seen).bounds(0.95)
                if low > 0.1 and high < 0.9 and 0.25 < (low + high) / 2 < 0.75:
                    return commit
        return None

    def _choose(self, posterior: Posterior, probabilities: Floats, gaps: Gaps) -> list[str]:
        chances = self.graph.sum_over_ancestors(probabilities)
        # Commits outside the path limits serve too, but those inside come first.
        worth = gaps.chances_of_working() * self.inside * (0.9 + 0.1 * self.prior)
        batch: list[int] = []
        while len(batch) < self.evidence.executor.width:
            bits = posterior.bits(chances, chances[batch].tolist()) * worth
            if bits.max() < 1e-6:
                break
            rates = {
                n: bits[n] / self._seconds(self.graph.commits[n]) for n in self._shortlist(bits)
            }
            batch.append(max(rates, key=rates.__getitem__))
        return [self.graph.commits[number] for number in batch]

    def _shortlist(self, bits: Floats) -> list[int]:
        telling = np.flatnonzero(bits >= 0.8 * bits.max())
        spread = telling[:: math.ceil(len(telling) / _SHORTLIST)].tolist()
        ready = sorted(self.graph.index[c] for c in {*self._cached, *self.evidence.built})
        return [int(bits.argmax()), *spread, *ready]

    def _seconds(self, commit: str) -> float:
        return self._build_seconds(commit) + self._probe_seconds

    def _build_seconds(self, commit: str) -> float:
        ready = commit in self._cached or commit in self.evidence.built
        return 0 if ready else self.evidence.executor.build_seconds(commit)

    def _probe(self, batch: list[str]) -> None:
        before = dict(self.evidence.built)
        self.evidence.build(batch)
        digests = {built.digest for built in before.values()}
        groups = []
        for commit in batch:
            if commit in self.evidence.journal.skips:
                continue
            # A new commit with known programs has told what it can without a trial.
            if commit in before or self.evidence.built[commit].digest not in digests:
                groups.append([commit] if self.alone else [self.span.low, commit])
            digests.add(self.evidence.built[commit].digest)
        if groups:
            self.evidence.ask(self.question, groups, self.span.variant)

    def _report(self, probabilities: Floats) -> None:
        bits = bits_left(probabilities)
        rounds = bits / math.log2(1 + self.evidence.executor.width)
        building = fmean(map(self._build_seconds, self.suspects[:: 1 + len(self.suspects) // 3]))
        seconds = rounds * (building + self._probe_seconds) + _LAST_PROBES * self._probe_seconds
        text = f"{len(self.suspects)} commits left, about {math.ceil(seconds / 60)} min"
        self.evidence.progress.status(text, max(0.0, self._bits - bits), self._bits)
