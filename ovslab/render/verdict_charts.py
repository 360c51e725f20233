"""The charts of comparisons and searches."""

from statistics import median

from markupsafe import Markup

from ovslab.render.figure import INK, MUTED, SERIES, figure, marker, wants_log
from ovslab.results.bisection import Bisection
from ovslab.results.comparison import Comparison

_MOST_TRIALS = 300
_MOST_NAMES = 4


def trials_chart(comparison: Comparison) -> Markup:
    """Each trial's figure, in the order of measuring, and each side's typical one."""
    label = comparison.criterion.info.axis_label
    sides = comparison.base, comparison.head
    with figure(f"{label} of each trial", "pair" if comparison.paired else "trial", label) as drawn:
        for index, side in enumerate(sides):
            figures, color = side.figures[:_MOST_TRIALS], SERIES[index]
            numbers = range(1, len(figures) + 1)
            drawn.axes.plot(numbers, figures, marker(index), color=color, label=side.label, ms=4)
            if side.typical is not None:
                drawn.axes.axhline(side.typical, color=color, linewidth=0.8)
        drawn.axes.locator_params(axis="x", integer=True, min_n_ticks=1)
        if wants_log(value for side in sides for value in side.figures):
            drawn.log("y")
    return drawn.svg


def range_chart(result: Bisection) -> Markup:
    """Every trial over the commits of the range, with the skips and the culprits."""
    label = result.criterion.info.axis_label
    measured = [visit for visit in result.visits if visit.figures]
    places = {visit.commit: visit.position for visit in result.visits}
    with figure(f"{label} over the range", "commits after the good end", label) as drawn:
        axes = drawn.axes
        levels = [median(visit.figures) for visit in measured]
        axes.plot([visit.position for visit in measured], levels, color=MUTED, linewidth=0.7)
        xs = [visit.position for visit in measured for _ in visit.figures]
        ys = [value for visit in measured for value in visit.figures]
        axes.plot(xs, ys, "o", color=SERIES[0], markersize=3.5, label="trial")
        along_the_bottom = axes.get_xaxis_transform()
        for state, shape, color in [("does not build", "x", INK), ("does not run", "^", SERIES[3])]:
            if skipped := [visit.position for visit in result.visits if visit.state == state]:
                heights = [0.03] * len(skipped)
                axes.plot(
                    skipped, heights, shape, color=color, label=state, transform=along_the_bottom
                )
        for number, culprit in enumerate(result.culprits):
            last = places[culprit.candidates[-1]]
            name = culprit.commit[:9] if culprit.commit else "range"
            name = name if number < _MOST_NAMES else ""
            if culprit.commit:
                axes.axvline(last, color=SERIES[1], linestyle="--", label=name, zorder=1)
            else:
                axes.axvspan(places[culprit.parent], last, color=SERIES[1], alpha=0.25, label=name)
        axes.locator_params(axis="x", integer=True)
        if wants_log(ys):
            drawn.log("y")
        else:
            axes.set_ylim(0, 1.08 * max(ys) or 1)
    return drawn.svg
