"""Judges each criterion by itself. In pairs, a change counts only once fresh pairs confirm it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ovslab.results.criterion import BROKEN, LOSS, Criteria, Criterion, loss_of
from ovslab.results.model import Trial
from ovslab.stats.estimate import Estimate, trimmed_mean
from ovslab.stats.sequential import FEWEST_PAIRS, MOST_FRESH_PAIRS
from ovslab.stats.verdict import (
    Judgement,
    Rule,
    Verdict,
    confirms,
    is_settled,
    judge_breaks,
    judge_groups,
    judge_look,
    judge_samples,
)

CHANGES = ("regression", "improvement")
_FEWEST_PROBES = 4  # Assumed for a trial that does not say how many it sent.


@dataclass(frozen=True)
class Judged:
    """One criterion, and the trials that have a figure for it: of a confirmed change, the fresh."""

    criterion: Criterion
    base: list[Trial]
    head: list[Trial]
    judgement: Judgement | None = None  # None if a side has no such trial.
    is_lacking: bool = False  # Whether the base gives this figure, and the head seldom or never.
    screened: int | None = None  # The pairs after which it became a suspect.

    @property
    def verdict(self) -> Verdict:
        return self.judgement.verdict if self.judgement else "inconclusive"

    @property
    def is_doubtful(self) -> bool:
        """Whether it may be worse, and that is not proven."""
        return bool(self.judgement and self.judgement.may_be_worse and self.verdict != "regression")

    @property
    def settled(self) -> bool:
        return bool(self.judgement and is_settled(self.judgement, len(self.base)))

    @property
    def awaits_confirmation(self) -> bool:
        """Whether it seems to have changed, and may have more fresh pairs to show that."""
        seen = self.judgement
        if not seen or not seen.unconfirmed or self.screened is None:
            return False
        plainly = replace(seen, share=1).seems in _sought(self.criterion)
        return plainly and len(self.base) - self.screened < MOST_FRESH_PAIRS

    def figures(self) -> tuple[list[float], list[float]]:
        base, head = ([self.criterion.figure(t) or 0 for t in s] for s in (self.base, self.head))
        return base, head


def _sought(criterion: Criterion) -> Sequence[str]:
    """A guard finds no improvement. But loss speaks for a latency that it leaves no samples of."""
    return CHANGES[:1] if criterion.guard and criterion.metric != LOSS else CHANGES


def judge_each(
    base: Sequence[Trial],
    head: Sequence[Trial],
    criteria: Criteria,
    paired: bool,
    known: Sequence[Estimate],
) -> list[Judged]:
    judged = [_by(criterion, criteria, base, head, paired, known) for criterion in criteria.every]
    # Only the suspects share the error rate, for no other criterion can err.
    suspects = sum(bool(one.screened) for one in judged)
    for index, one in enumerate(judged):
        if one.screened is not None:
            sharing = Rule(comparisons=criteria.comparisons * (suspects if one.screened else 1))
            judged[index] = _confirmed(one, known, sharing.error_rate)
    return judged


def _confirmed(suspect: Judged, known: Sequence[Estimate], error_rate: float) -> Judged:
    """By its fresh pairs alone, if they confirm a change. Otherwise it stays as it is."""
    assert suspect.judgement
    start = suspect.screened
    fresh = replace(suspect, base=suspect.base[start:], head=suspect.head[start:])
    if len(fresh.base) < FEWEST_PAIRS:
        return suspect
    base, head = fresh.figures()
    seen = judge_look(base, head, suspect.judgement.rule).beyond(known)
    offset = sum(one.centre for one in known)
    if seen.verdict in _sought(suspect.criterion) and confirms(
        seen, base, head, offset, error_rate
    ):
        return replace(fresh, judgement=seen)
    return suspect


def _by(
    criterion: Criterion,
    criteria: Criteria,
    base: Sequence[Trial],
    head: Sequence[Trial],
    paired: bool,
    known: Sequence[Estimate],
) -> Judged:
    rule, criterion = criteria.rule(criterion), criterion.at_work_of(base)
    sides = [[(trial, criterion.figure(trial)) for trial in side] for side in (base, head)]
    given = [[figure is not None for trial, figure in side if trial.valid] for side in sides]
    is_lacking = all(given) and fmean(given[0]) >= 0.5 and fmean(given[1]) < fmean(given[0]) / 2
    if paired:
        whole = [None not in (one[1], other[1]) for one, other in zip(*sides, strict=True)]
        sides = [[row for row, keep in zip(side, whole, strict=True) if keep] for side in sides]
    base, head = ([trial for trial, figure in side if figure is not None] for side in sides)
    before, after = ([figure for _, figure in side if figure is not None] for side in sides)
    judged = Judged(criterion, base, head, is_lacking=is_lacking)
    if not base or not head:
        return judged
    if criterion.metric == BROKEN:
        own_rate = replace(rule, comparisons=criteria.comparisons)
        judgement = judge_breaks(before, after, own_rate, paired, not criteria.confirm)
    elif paired and criteria.confirm:
        seen = judge_look(before, after, replace(rule, comparisons=1)).beyond(known)
        judgement = replace(seen, unconfirmed=True)
        is_named = criterion.name in criteria.suspects
        start = 0 if is_named else _first_suspicion(judgement, criterion, before, after, known)
        return replace(judged, judgement=judgement, screened=start)
    elif paired:
        judgement = judge_look(before, after, rule)
    elif min(len(base), len(head)) > 1:
        judgement = judge_groups(before, after, rule)
    elif criterion.metric == LOSS:
        change = _share_lost(head) - _share_lost(base)
        judgement = replace(judge_groups(before, after, rule), change=change, may_be_same=False)
    else:
        samples = [[criterion.samples(trial) for trial in side] for side in (base, head)]
        judgement = judge_samples(samples[0], samples[1], criterion.of, rule)
    return replace(judged, judgement=judgement.beyond(known))


def _first_suspicion(
    whole: Judgement,
    criterion: Criterion,
    base: Sequence[float],
    head: Sequence[float],
    known: Sequence[Estimate],
) -> int | None:
    """The fewest pairs that put its estimate past the threshold. All later ones are fresh."""
    steps, offset = list(map(whole.scale.step, base, head)), sum(one.centre for one in known)
    sign, trim = -1 if whole.rule.higher_is_better else 1, whole.scale.trim(whole.rule)
    for count in range(FEWEST_PAIRS, len(steps) + 1):
        harm = sign * (trimmed_mean(steps[:count], trim=trim).centre - offset)
        if (abs(harm) if "improvement" in _sought(criterion) else harm) > whole.limit:
            return count
    return None


def _share_lost(trials: Sequence[Trial]) -> Estimate:
    """By the count of probes, for want of trials. Agresti and Coull's error is never zero."""
    share = fmean(loss_of(trial) or 0 for trial in trials) / 100
    sent = max(_FEWEST_PROBES, sum(trial.counters.get("sent", 0) for trial in trials))
    adjusted = (min(1, share) * sent + 2) / (sent + 4)
    return Estimate(share, math.sqrt(adjusted * (1 - adjusted) / (sent + 4)), sent)
