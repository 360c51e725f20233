"""Each commit's figure relative to a reference that was measured beside it."""

import math
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from ovslab.search.evidence import Evidence
from ovslab.search.executor import Variant
from ovslab.stats.changepoints import noise_of
from ovslab.stats.scale import Scale

Pair = tuple[float, float]  # The reference's figure, and the commit's.
Known = dict[str, list[Pair] | None]  # By commit; None for the reference's own programs.


@dataclass(frozen=True)
class Trend:
    """The commits that are fully measured, oldest first."""

    scale: Scale
    scores: dict[str, float]  # Each one's, less the reference's.
    pairs: dict[str, list[Pair]]
    noise: float
    limit: float


class Series:
    def __init__(self, evidence: Evidence, reference: str) -> None:
        self.evidence, self.reference = evidence, reference
        self._question = f"beside the reference: {reference}"
        self._rule = evidence.criterion.rule()

    def measured(self) -> set[str]:
        """The commits that need no more work."""
        pairs = self._pairs()
        done = {commit for commit in pairs if not self._missing(commit, pairs)}
        return done | set(self.evidence.journal.skips)

    def measure(self, commits: Sequence[str], until: float = math.inf) -> None:
        """Oldest first, which keeps builds incremental. `until` is a monotonic time."""
        evidence, done = self.evidence, self.measured()
        left = [commit for commit in commits if commit not in done]
        while left and time.monotonic() < until:
            count = len(commits) - len(left)
            evidence.progress.status(f"commit {count + 1} of {len(commits)}", count, len(commits))
            size = evidence.executor.width
            batch, left = left[:size], left[size:]
            evidence.require([self.reference])
            evidence.build(batch)
            while groups := self._wanted(batch):
                evidence.ask(self._question, groups, Variant())

    def trend(self, commits: Sequence[str]) -> Trend:
        known, skips = self._pairs(), self.evidence.journal.skips
        pairs = {
            commit: known[commit] or []
            for commit in commits
            if commit in known and commit not in skips and not self._missing(commit, known)
        }
        scale = self._scale([pair for those in pairs.values() for pair in those])
        repeats = {commit: _steps(those, scale) for commit, those in pairs.items()}
        scores = {commit: median(steps or [0.0]) for commit, steps in repeats.items()}
        noise = noise_of(set(map(tuple, repeats.values())))
        return Trend(scale, scores, pairs, noise, scale.distance(self._rule.threshold))

    def _digests(self) -> dict[str, str]:
        """Of each commit's first build, which is the one that the series measured."""
        builds = reversed(self.evidence.journal.builds)
        return {built.commit: built.digest for built in builds if not built.failure}

    def _pairs(self) -> Known:
        """Commits that build into the same programs share their trials."""
        digests, by_digest = self._digests(), defaultdict(list)
        for answer in self.evidence.answers(self._question):
            commit = next(commit for commit in answer if commit != self.reference)
            (base,), (head,) = (
                self.evidence.figures([answer], side) for side in (self.reference, commit)
            )
            by_digest[digests[commit]].append((base, head))
        own = digests.get(self.reference)
        return {c: None if digest == own else by_digest[digest] for c, digest in digests.items()}

    def _missing(self, commit: str, known: Known) -> int:
        """Two pairs, and a third to outvote one of them if they disagree."""
        pairs = known[commit]
        if pairs is None or len(pairs) > 2:
            return 0
        if len(pairs) < 2:
            return 2 - len(pairs)
        scale = self._scale(pairs)
        first, second = _steps(pairs, scale)
        return int(abs(first - second) > scale.distance(self._rule.threshold))

    def _wanted(self, batch: Sequence[str]) -> list[tuple[str, str]]:
        known, digests = self._pairs(), self._digests()
        usable = (commit for commit in batch if commit not in self.evidence.journal.skips)
        distinct = {digests[commit]: commit for commit in usable}.values()
        return [(self.reference, c) for c in distinct for _ in range(self._missing(c, known))]

    def _scale(self, pairs: Sequence[Pair]) -> Scale:
        base, head = zip(*(pairs or [(1.0, 1.0)]), strict=True)
        return Scale.fit(base, head, self._rule.points)


def _steps(pairs: Sequence[Pair], scale: Scale) -> list[float]:
    return [scale.score(head) - scale.score(base) for base, head in pairs]
