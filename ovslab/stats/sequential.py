"""Keeps the stated error rate true for a comparison that is judged again as its pairs grow."""

import math
from collections.abc import Sequence
from statistics import fmean

FEWEST_PAIRS = 3
AB_PAIRS = 20  # The most, by default.
SEARCH_PAIRS = 45  # More, since a search fails if any of its comparisons does.
MOST_FRESH_PAIRS = 30  # To confirm one change, however few the limit above allows.

# The numbers of pairs at which it may stop, each with its share of the error rate. They add up
# to less than 1, since Yuen's interval is a little too narrow for few pairs.
_LOOKS = {3: 0.05, 4: 0.3, 6: 0.08, 8: 0.12, 14: 0.12, 20: 0.14}
_LOOKS |= dict.fromkeys((30, 45), 0.04) | dict.fromkeys((70, 100, 150, 250, 400, 650), 0.01)
_OTHER_LOOK = 0.1  # At a limit of the user's, and of fresh pairs.
# How often the head might lose a pair, if it is worse. The sign test weighs these alike.
_ALTERNATIVES = (0.7, 0.85, 0.99)


def looks(most_pairs: int) -> list[int]:
    return [*(look for look in _LOOKS if look < most_pairs), most_pairs]


def share_at(pairs: int) -> float:
    return _LOOKS.get(pairs, _OTHER_LOOK)


def passes_sign_test(lost: Sequence[bool], error_rate: float) -> bool:
    """Wald's sequential test of whether the head loses more than every other pair.

    A coin decides which side goes first. So this holds for noise of any shape, and may be asked
    after every pair.
    """
    losses, others = sum(lost), len(lost) - sum(lost)
    logs = (losses * math.log(2 * p) + others * math.log(2 - 2 * p) for p in _ALTERNATIVES)
    return fmean(math.exp(min(log, 100)) for log in logs) >= 1 / error_rate
