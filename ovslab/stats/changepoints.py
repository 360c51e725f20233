"""Where a series of scores changes its level. These are leads, to be tested on fresh trials."""

import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

_MEDIAN_GAP = 0.954  # Between two normal draws, in deviations.
_LEAST_SHARE = 0.6  # Of the threshold: a smaller step is not worth a test.
_REACHES = (0, 2, 12)  # How many points a lead's brackets take in on each side.


@dataclass(frozen=True)
class Lead:
    """`brackets` are pairs of points around a likely change, the narrowest first."""

    size: float
    brackets: list[tuple[int, int]]


def noise_of(repeats: Iterable[Sequence[float]]) -> float:
    """The deviation of a point, from the scatter of each one's repeats: steps do not inflate it."""
    gaps = [abs(scores[0] - scores[1]) for scores in repeats if len(scores) > 1]
    return median(gaps) / _MEDIAN_GAP / math.sqrt(2) if gaps else 0.0


def spikes(scores: Sequence[float], height: float) -> list[int]:
    """The points that lie more than `height` above both neighbours, or below both."""
    found, before = [], 0
    for index in range(1, len(scores) - 1):
        rise, fall = scores[index] - scores[before], scores[index] - scores[index + 1]
        if min(rise, fall) > height or max(rise, fall) < -height:
            found.append(index)
        else:
            before = index
    return found


def segments(scores: Sequence[float], noise: float) -> list[range]:
    """The level stretches with the least squared error plus a price for each, found exactly."""
    count = len(scores)
    price = 2 * noise**2 * math.log(count + 2)
    sums = np.concatenate([[0.0], np.cumsum(scores)])
    best, starts = np.zeros(count + 1), [0] * (count + 1)
    for end in range(1, count + 1):
        # The sum of all squares is the same for every partition, so it is left out.
        costs = best[:end] + price - (sums[end] - sums[:end]) ** 2 / np.arange(end, 0, -1)
        starts[end] = int(costs.argmin())
        best[end] = costs[starts[end]]
    found = []
    while count:
        found.append(range(starts[count], count))
        count = starts[count]
    return found[::-1]


def leads(scores: Sequence[float], noise: float, limit: float) -> list[Lead]:
    """Steps, largest first. Last comes the whole series, if small steps add up past `limit`."""
    # Past the upper bound, more leads are tested rather than steps missed in silence.
    stretches = segments(scores, min(max(noise, limit / 10), limit))

    def step(before: range, after: range) -> float:
        return median(scores[n] for n in after) - median(scores[n] for n in before)

    found = []
    for before, after in itertools.pairwise(stretches):
        brackets = (
            (max(before[0], before[-1] - reach), min(after[-1], after[0] + reach))
            for reach in _REACHES
        )
        if abs(size := step(before, after)) > _LEAST_SHARE * limit:
            found.append(Lead(size, list(dict.fromkeys(brackets))))
    found.sort(key=lambda lead: -abs(lead.size))
    if len(stretches) > 2 and abs(size := step(stretches[0], stretches[-1])) > limit:
        first, last = (part[len(part) // 2] for part in (stretches[0], stretches[-1]))
        found.append(Lead(size, [(first, last)]))
    return found
