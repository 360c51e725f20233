"""A comparison, or a table of them, for the terminal."""

from ovslab.render import text, verdict_text
from ovslab.render.breakdown import STAGES
from ovslab.results.comparison import Comparison, ComparisonTable
from ovslab.units import format_number

_LONGEST_TITLE = 60


def describe(result: Comparison | ComparisonTable) -> str:
    parts = _table(result) if isinstance(result, ComparisonTable) else _single(result)
    if result.interrupted:
        parts.append("Interrupted: the finished trials are saved.")
    return "\n\n".join(filter(None, parts))


def _single(comparison: Comparison) -> list[str]:
    unit = comparison.criterion.info.axis_label
    rows: list[list[object]] = [[unit, "trials", "samples", "median", "mean", "max"]]
    for side in (comparison.base, comparison.head):
        if (samples := side.samples) and samples.n:
            figures = map(format_number, (samples.median, samples.mean, samples.max))
            rows.append([side.label, len(side.figures), f"{samples.n:,}", *figures])
    lines = [verdict_text.headline(comparison), *verdict_text.remarks(comparison)]
    return ["\n".join(lines), text.table(rows) if rows[1:] else "", *evidence(comparison)]


def evidence(comparison: Comparison) -> list[str]:
    """Tables of the stages and of the counters that moved, as far as they are known."""
    tables = []
    base, head = comparison.base, comparison.head
    if base.breakdown_ms and head.breakdown_ms:
        stages = [
            [STAGES[stage], f"{base.breakdown_ms.get(stage, 0):.2f}", f"{ms:.2f}"]
            for stage, ms in head.breakdown_ms.items()
        ]
        tables.append(text.table([["mean per ping, ms", "before", "after"], *stages]))
    if moves := comparison.explanation.counters:
        rows = [[move.name, format_number(move.base), format_number(move.head)] for move in moves]
        tables.append(text.table([["counters that moved most", "before", "after"], *rows]))
    return tables


def _table(table: ComparisonTable) -> list[str]:
    rows = [["", "verdict", "base → head", "change", "interval", "trials"]]
    remarks = []
    for row in table.comparisons:
        title = verdict_text.row_title(row, table)
        title = title if len(title) <= _LONGEST_TITLE else f"{title[:28]}…{title[-31:]}"
        rows.append([title, verdict_text.verdict_word(row), *verdict_text.row_cells(row)])
        if remark := verdict_text.row_remark(row):
            remarks.append(f"{title}: {remark}")
    word = verdict_text.verdict_word(table.worst).upper()
    heading = f"{word}  {verdict_text.table_summary(table)}\n{verdict_text.correction_text(table)}"
    return [heading.strip(), text.table(rows, left=2), "\n".join(remarks)]
