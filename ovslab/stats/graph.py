"""A range of commits as a graph: who descends from whom."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]


class CommitGraph:
    """Commits with parents before children. Arrays over commits follow that order."""

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        self.commits = list(parents)
        self.parents = {commit: tuple(those) for commit, those in parents.items()}
        self.index = {commit: number for number, commit in enumerate(self.commits)}
        self._ancestors: list[int] = []  # A bit for each, the commit's own included.
        self._first_parent: list[int] = []
        self._merged: dict[int, NDArray[np.intp]] = {}  # What a merge adds to its first parent.
        for number, commit in enumerate(self.commits):
            numbers = [self.index[parent] for parent in self.parents[commit]]
            bits = 0
            for parent in numbers:
                bits |= self._ancestors[parent]
            if len(numbers) > 1:
                added = bits & ~self._ancestors[numbers[0]]
                self._merged[number] = np.flatnonzero(self._mask(added))
            self._ancestors.append(bits | 1 << number)
            self._first_parent.append(numbers[0] if numbers else -1)

    @classmethod
    def line(cls, commits: Sequence[str]) -> "CommitGraph":
        """A history without merges, oldest first."""
        return cls({commit: commits[max(0, n - 1) : n] for n, commit in enumerate(commits)})

    def __len__(self) -> int:
        return len(self.commits)

    def contains(self, commit: str, ancestor: str) -> bool:
        return bool(self._ancestors[self.index[commit]] >> self.index[ancestor] & 1)

    def ancestors(self, commit: str) -> Mask:
        """The commit and all that it contains."""
        return self._mask(self._ancestors[self.index[commit]])

    def between(self, low: str, high: str) -> Mask:
        """What git calls low..high."""
        return self.ancestors(high) & ~self.ancestors(low)

    def names(self, mask: Mask) -> list[str]:
        return [self.commits[number] for number in np.flatnonzero(mask)]

    def sum_over_ancestors(self, weights: Floats) -> Floats:
        """For every commit, the weight of all that it contains."""
        sums = [*weights.tolist(), 0.0]  # The extra one stands in for a root's parent.
        for number, parent in enumerate(self._first_parent):
            sums[number] += sums[parent]
            if number in self._merged:
                sums[number] += float(weights[self._merged[number]].sum())
        return np.array(sums[:-1])

    def _mask(self, bits: int) -> Mask:
        packed = np.frombuffer(bits.to_bytes(len(self) // 8 + 1, "little"), dtype=np.uint8)
        return np.unpackbits(packed, count=len(self), bitorder="little").astype(bool)
