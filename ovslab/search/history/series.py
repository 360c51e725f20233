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
        self._digests: dict[str, str] = {}
        # By digest: commits that build into the same programs share their trials.
        self._pairs: dict[str, list[Pair]] = defaultdict(list)
        self._probes: dict[int, dict[str, float]] = defaultdict(dict)
        self._builds_read = self._trials_read = 0

    def measured(self) -> set[str]:
        """The commits that need no more work."""
        self._catch_up()
        done = {commit for commit in self._digests if not self._missing(commit)}
        return done | set(self.evidence.journal.skips)

    def measure(self, commits: Sequence[str], until: float = math.inf) -> None:
        """Each worker goes through its own stretch, oldest first, which keeps builds incremental.

        `until` is a monotonic time.
        """
        evidence, done = self.evidence, self.measured()
        left = [commit for commit in commits if commit not in done]
        while left and time.monotonic() < until:
            count = len(commits) - len(left)
            evidence.progress.status(f"commit {count + 1} of {len(commits)}", count, len(commits))
            stride = math.ceil(len(left) / evidence.executor.width)
            batch = left[::stride]
            del left[::stride]
            evidence.require([self.reference])
            evidence.build(batch)
            while groups := self._wanted(batch):
                evidence.ask(self._question, groups, Variant())

    def trend(self, commits: Sequence[str]) -> Trend:
        usable = self.measured() - set(self.evidence.journal.skips)
        pairs = {c: list(self._pairs[self._digests[c]]) for c in commits if c in usable}
        scale = self._scale([pair for those in pairs.values() for pair in those])
        repeats = {commit: _steps(those, scale) for commit, those in pairs.items()}
        scores = {commit: median(steps or [0.0]) for commit, steps in repeats.items()}
        noise = noise_of(set(map(tuple, repeats.values())))
        return Trend(scale, scores, pairs, noise, scale.distance(self._rule.threshold))

    def _catch_up(self) -> None:
        """Read what the journal has gained, so that a long range is not read again and again."""
        journal = self.evidence.journal
        for built in journal.builds[self._builds_read :]:
            if not built.failure:  # The first build is the one that the series measures.
                self._digests.setdefault(built.commit, built.digest)
        for measured in journal.trials[self._trials_read :]:
            figure = self.evidence.figure(measured.trial)
            if measured.question != self._question or figure is None:
                continue
            (probe := self._probes[measured.probe])[measured.commit] = figure
            if len(probe) == 2:
                base = probe.pop(self.reference)
                commit, head = probe.popitem()
                self._pairs[self._digests[commit]].append((base, head))
        self._builds_read, self._trials_read = len(journal.builds), len(journal.trials)

    def _missing(self, commit: str) -> int:
        """Two pairs, and a third to outvote one of them if they disagree."""
        digest = self._digests[commit]
        pairs = self._pairs[digest]
        if digest == self._digests.get(self.reference) or len(pairs) > 2:
            return 0
        if len(pairs) < 2:
            return 2 - len(pairs)
        scale = self._scale(pairs)
        first, second = _steps(pairs, scale)
        return int(abs(first - second) > scale.distance(self._rule.threshold))

    def _wanted(self, batch: Sequence[str]) -> list[tuple[str, str]]:
        self._catch_up()
        usable = (commit for commit in batch if commit not in self.evidence.journal.skips)
        distinct = {self._digests[commit]: commit for commit in usable}.values()
        return [(self.reference, c) for c in distinct for _ in range(self._missing(c))]

    def _scale(self, pairs: Sequence[Pair]) -> Scale:
        base, head = zip(*(pairs or [(1.0, 1.0)]), strict=True)
        return Scale.fit(base, head, self._rule.points)


def _steps(pairs: Sequence[Pair], scale: Scale) -> list[float]:
    return [scale.score(head) - scale.score(base) for base, head in pairs]
