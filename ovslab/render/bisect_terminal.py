"""A search's result for the terminal, and as a mail."""

import textwrap

from ovslab.render import bisect_text, verdict_text
from ovslab.render.verdict_terminal import evidence
from ovslab.results.bisection import Bisection, Culprit

_MAIL_WIDTH = 72
_ASCII = str.maketrans({"→": "->", "×": "x", "−": "-", "–": "-", "∞": "inf", "…": "..."})


def describe(result: Bisection) -> str:
    parts = [f"{result.outcome.upper()}  {bisect_text.summary(result)}"]
    for culprit in result.culprits:
        comparison = culprit.comparison
        lines = [verdict_text.headline(comparison), *_findings(culprit)]
        parts += ["\n".join([*_commits(culprit), *lines]), *evidence(comparison)]
    if result.ends:
        parts.append(f"The ends: {verdict_text.figures_text(result.ends)}")
    parts += map(bisect_text.open_range_text, result.open_ranges)
    return "\n\n".join([*parts, "\n".join([*result.notes, bisect_text.effort_text(result)])])


def mail(result: Bisection) -> str:
    """Plain text that fits a mailing list's width, with a subject line on top."""
    title = bisect_text.culprit_title(result.culprits[0]) if result.culprits else result.outcome
    parts = [f"Subject: {result.name} {result.find}: {title}", _fill(bisect_text.summary(result))]
    for culprit in result.culprits:
        comparison = culprit.comparison
        against = f"Against {culprit.parent[:12]}, on clean builds and interleaved trials:"
        parts += [
            _indent("\n".join(_commits(culprit))),
            _fill(f"{against} {verdict_text.figures_text(comparison)}."),
            *map(_fill, _findings(culprit)),
            *map(_indent, evidence(comparison)),
            _indent(culprit.details[0].diffstat),
        ]
    if result.ends:
        setting = result.ends.head.environment
        parts.append(_fill(f"The ends: {verdict_text.figures_text(result.ends)}."))
        keys = ("datapath", "delay", "controller", "kernel", "cpu")
        facts = "; ".join(f"{key}: {setting[key]}" for key in keys if key in setting)
        parts.append(_fill(f"Experiment {result.name}. {result.description} {facts}."))
    parts += map(_fill, [*map(bisect_text.open_range_text, result.open_ranges), *result.notes])
    parts += (_fill(f"Caution: {warning}") for warning in result.warnings)
    if result.command:
        parts += ["To repeat it:", _indent(result.command)]
    return "\n\n".join(filter(None, parts)).translate(_ASCII) + "\n"


def _commits(culprit: Culprit) -> list[str]:
    """As the OVS project cites them."""
    lines = [f'{commit.hash[:12]} ("{commit.subject}")' for commit in culprit.details]
    if left_out := len(culprit.candidates) - len(lines):
        lines.insert(len(lines) // 2, f"… and {left_out} more")
    if culprit.commit:
        lines.append(f"{culprit.details[0].author}, {culprit.details[0].date[:10]}")
    return lines


def _findings(culprit: Culprit) -> list[str]:
    lines = [*verdict_text.remarks(culprit.comparison), bisect_text.control_text(culprit)]
    return list(filter(None, lines))


def _fill(paragraph: str) -> str:
    paragraph = " ".join(paragraph.translate(_ASCII).split())
    return textwrap.fill(paragraph, _MAIL_WIDTH, break_long_words=False, break_on_hyphens=False)


def _indent(block: str) -> str:
    return textwrap.indent(block, "  ")
