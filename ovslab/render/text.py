"""Plain-text tables and histograms."""

import bisect
from collections.abc import Sequence

from ovslab.render.figure import wants_log
from ovslab.units import format_number

_BINS, _BAR_WIDTH = 8, 36


def table(rows: Sequence[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are set flush left, the others flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join(
            cell.ljust(width) if index < left else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        for row in cells
    )
    return "\n".join(line.rstrip() for line in lines)


def bar(share: float) -> str:
    """Anything above zero shows."""
    return "█" * max(share > 0, round(share * _BAR_WIDTH))


def histogram(values: Sequence[float], unit: str) -> str:
    low, high = min(values), max(values)
    steps = [n / _BINS for n in range(_BINS + 1)]
    if wants_log([low, high]):
        edges = [low * (high / low) ** step for step in steps]
    else:
        edges = [low + (high - low) * step for step in steps]
    ordered = sorted(values)
    ranks = [bisect.bisect_left(ordered, edge) for edge in edges[1:-1]]
    counts = [b - a for a, b in zip([0, *ranks], [*ranks, len(values)], strict=True)]
    labels = [format_number(edge) for edge in edges]
    if len(set(labels)) < len(labels):
        labels = [f"{edge:.6g}" for edge in edges]
    rows = [(labels[n], "to", f"{labels[n + 1]} {unit}", count) for n, count in enumerate(counts)]
    lines = zip(table(rows, left=0).split("\n"), counts, strict=True)
    return "\n".join(f"  {line} {bar(count / max(counts))}".rstrip() for line, count in lines)
