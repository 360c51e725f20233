"""The verdict on two sets of trials, with an eye on what each side lost."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ovslab.results.criterion import LOSS, MOST_LOST, Criterion, loss_of
from ovslab.results.model import Metric, Trial
from ovslab.stats.estimate import Estimate
from ovslab.stats.verdict import Judgement, Verdict, judge_groups, judge_pairs, judge_samples
from ovslab.units import format_number

_BY_LOSS = Criterion(metric=LOSS, info=Metric(label="loss", unit="%"), stat="mean")
_FEWEST_PROBES = 4  # Assumed for a trial that does not say how many it sent.


@dataclass(frozen=True)
class Ruling:
    criterion: Criterion  # Loss, where that overrules the one asked for.
    base: list[Trial]  # The trials that entered it.
    head: list[Trial]
    judgement: Judgement | None = None  # None if a side has no trial to judge.
    verdict: Verdict = "inconclusive"
    note: str = ""


def rule_on(
    base: Sequence[Trial],
    head: Sequence[Trial],
    criterion: Criterion,
    paired: bool = False,
    comparisons: int = 1,
) -> Ruling:
    """`paired` says that the two sides' trials ran in pairs, in this order."""
    asked = _by(criterion, base, head, paired, comparisons)
    loss = _by(_BY_LOSS, base, head, paired, comparisons)
    if not criterion.is_latency or not loss.judgement:
        return asked
    before, after = loss.judgement.base, loss.judgement.head
    losses = f"{format_number(before)} % of its probes and the head {format_number(after)} %"
    if loss.verdict == "regression":
        return replace(
            loss, note=f"Judged by loss, not by {criterion.label}: lost probes are slow."
        )
    if loss.verdict == "improvement" and before > MOST_LOST:
        return replace(loss, note="Judged by loss: the base has too few replies for a latency.")
    flattered = after > min(MOST_LOST, before + _BY_LOSS.threshold_pct)
    if before > MOST_LOST or (flattered and asked.verdict != "regression"):
        note = f"The base lost {losses}, so latency alone cannot settle it. Try --metric {LOSS}."
        return replace(asked, verdict="inconclusive", note=note)
    return asked


def _by(
    criterion: Criterion,
    base: Sequence[Trial],
    head: Sequence[Trial],
    paired: bool,
    comparisons: int,
) -> Ruling:
    def usable(*trials: Trial) -> bool:
        return all(criterion.figure(trial) is not None for trial in trials)

    if paired:
        pairs = [pair for pair in zip(base, head, strict=True) if usable(*pair)]
        base, head = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    else:
        base, head = list(filter(usable, base)), list(filter(usable, head))
    if not base or not head:
        return Ruling(criterion, base, head)
    rule = criterion.rule(comparisons)
    samples = [[trial.values(criterion.metric) for trial in side] for side in (base, head)]
    figures = [[criterion.of(trial) for trial in side] for side in samples]
    if paired:
        judgement = judge_pairs(figures[0], figures[1], rule)
    elif min(len(base), len(head)) > 1:
        judgement = judge_groups(figures[0], figures[1], rule)
    elif criterion.metric == LOSS:
        change = _share_lost(head) - _share_lost(base)
        judgement = judge_groups(figures[0], figures[1], rule)
        judgement = replace(judgement, change=change, may_be_same=False)
    else:
        judgement = judge_samples(samples[0], samples[1], criterion.of, rule)
    return Ruling(criterion, base, head, judgement, judgement.verdict)


def _share_lost(trials: Sequence[Trial]) -> Estimate:
    """By the count of probes, for want of trials. Agresti and Coull's error is never zero."""
    share = fmean(loss_of(trial) or 0 for trial in trials) / 100
    sent = max(_FEWEST_PROBES, sum(trial.counters.get("sent", 0) for trial in trials))
    adjusted = (min(1, share) * sent + 2) / (sent + 4)
    return Estimate(share, math.sqrt(adjusted * (1 - adjusted) / (sent + 4)), sent)
