"""Tells a leak from a higher plateau, by the course of the head's excess over the base."""

from collections.abc import Sequence
from statistics import median

from ovslab.comparison.profile import ranking
from ovslab.comparison.profile.tally import Reader, Tally
from ovslab.results.comparison import MetricVerdict
from ovslab.results.model import Trial
from ovslab.results.profile import Allocator, Memory, Shape
from ovslab.units import format_quantity

_STEPS = 61
_LEAST_SHARE = 0.05  # Of the heap's change, for an allocator to be named.
_LEAST_MB = 0.1
_SENTENCES = {
    "leak": "It looks like a leak. {who} grows to the end of the trial, from {start} to {end} more "
    "than on the other side.",
    "growth": "{who} ends {end} larger, but both sides grow to the end. That is a leak, or a "
    "higher cost for each thing that the workload adds.",
    "plateau": "It is a higher plateau. {who} is {end} larger, and the gap is steady in the last "
    "third of the trial.",
    "spike": "It is a spike. {who} needs {peak} more for a while, and gives most of it back.",
    "unclear": "{who} ends {end} larger. The gap opens too late to tell a leak from a plateau.",
}
_ENDED = (
    "{who} still holds {held} more when the workload ends it. That is a leak or a higher plateau."
)


def changed_peak(judged: Sequence[MetricVerdict]) -> MetricVerdict | None:
    """A test that another metric has settled may end before the memory's verdict is in."""
    moved = (one for one in judged if one.verdict in ("regression", "improvement") or one.doubtful)
    sizes = (one for one in moved if one.unit == "MB" and one.difference)
    peaks = (one for one in sizes if "memory" in one.label and "client_" not in one.metric)
    return max(peaks, key=lambda one: abs(one.difference or 0), default=None)


def course(trials: Sequence[Trial], daemon: str) -> list[float]:
    """The median of the trials, each stretched to the same length."""
    import numpy as np

    curves = []
    for trial in trials:
        if trial.recording and (points := trial.recording.resident_mb.get(daemon)):
            times, sizes = zip(*points, strict=True)
            curves.append(np.interp(np.linspace(times[0], times[-1], _STEPS), times, sizes))
    return [round(float(size), 2) for size in np.median(curves, axis=0)] if curves else []


def taken_along(trials: Sequence[Trial], daemon: str) -> float:
    return median(t.recording.taken_along_mb.get(daemon, 0) for t in trials if t.recording)


def memory_of(
    daemon: str, base: list[float], head: list[float], peak_mb: float, taken_along_mb: float = 0
) -> Memory:
    """`peak_mb` is by how much the verdict found the peak to differ: positive if the head's is
    higher. `taken_along_mb` is the same for daemons that were ended mid-trial, at their end."""
    side, low, high = ("head", base, head) if peak_mb > 0 else ("base", head, base)
    excess = [ours - theirs for ours, theirs in zip(high, low, strict=True)]
    first, *_, last = excess
    late = 2 * len(excess) // 3

    def keeps_rising(sizes: list[float]) -> bool:
        """Whether it gains, in each of the last two thirds, half of what a straight line would."""
        gains = sizes[late] - sizes[late // 2], sizes[-1] - sizes[late]
        return min(gains) > max(sizes[-1] - sizes[0], abs(peak_mb) / 2) / 6

    shape: Shape = "unclear"
    sentence = ""
    if last < abs(peak_mb) / 2 and taken_along_mb * peak_mb > peak_mb**2 / 2:
        sentence = _ENDED
    elif last < abs(peak_mb) / 2:
        shape = "spike"
    elif keeps_rising(excess):
        shape = "growth" if keeps_rising(low) else "leak"
    elif abs(last - excess[late]) < abs(peak_mb) / 6:
        shape = "plateau"
    sizes = {"start": first, "end": last, "peak": abs(peak_mb), "held": abs(taken_along_mb)}
    words = {name: format_quantity(mb, "MB") for name, mb in sizes.items()}
    text = (sentence or _SENTENCES[shape]).format(who=f"On the {side}, {daemon}", **words)
    return Memory(daemon=daemon, shape=shape, sentence=text, base_mb=base, head_mb=head)


def allocators(base: Tally, head: Tally, reader: Reader, sign: float) -> list[Allocator]:
    """One trial a side is enough, since heaptrack counts every allocation."""
    before, after = (side.by(lambda entry: entry.function) for side in (base, head))
    found = (ranking.Change(key, before[key].mean, after[key].mean) for key in {*before, *after})
    least = max(_LEAST_MB, _LEAST_SHARE * abs(head.amount - base.amount))
    moved = [change for change in found if (change.head - change.base) * sign > least]
    return [
        Allocator(
            base_mb=round(change.base, 3),
            head_mb=round(change.head, 3),
            **ranking.place_of(change, base, head, reader),
        )
        for change in sorted(moved, key=lambda change: -change.size)[: ranking.MOST_LISTED]
    ]
