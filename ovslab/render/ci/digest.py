"""Writes a result's digest as JUnit XML or as GitHub's Markdown. Users' text stays text."""

import re
from dataclasses import dataclass, field
from typing import Literal
from xml.etree import ElementTree

from ovslab.redaction import redacted

# JUnit's own words. An inconclusive verdict is an error: it must never read as a pass.
Status = Literal["passed", "failure", "error", "skipped"]


@dataclass(frozen=True)
class Case:
    name: str
    status: Status
    message: str


@dataclass(frozen=True)
class Digest:
    kind: str
    name: str
    badge: str
    headline: str
    cases: list[Case]
    table: list[list[str]] = field(default_factory=list)  # Its first row is the heading.
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    command: str = ""
    created: str = ""
    functions: dict[str, list[list[str]]] = field(default_factory=dict)  # Tables, by their titles.


def unfinished(command: str) -> Digest:
    text = "The command ended without a result. Its log says why."
    return Digest(command, "", "no result", text, [Case("result", "error", text)])


# GitHub drops a step's summary that passes 1 MiB.
_MOST_ROWS, _MOST_NOTES, _LONGEST_CELL, _LONGEST_NOTE = 100, 30, 200, 1000
_NOT_XML = re.compile("[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=:)/(?=/)")


def _printable(text: str) -> str:
    return _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", redacted(text))


def as_junit(digest: Digest) -> str:
    statuses = [case.status for case in digest.cases]
    counts = {
        "tests": str(len(statuses)),
        "failures": str(statuses.count("failure")),
        "errors": str(statuses.count("error")),
    }
    group = _printable(".".join(filter(None, ["ovslab", digest.kind, digest.name])))
    root = ElementTree.Element("testsuites", counts, name="ovslab")
    skipped = str(statuses.count("skipped"))
    suite = ElementTree.SubElement(root, "testsuite", counts, name=group, skipped=skipped)
    if digest.created:
        suite.set("timestamp", digest.created.removesuffix("+00:00"))
    for case in digest.cases:
        message = _printable(case.message)
        test = ElementTree.SubElement(suite, "testcase", classname=group)
        test.set("name", _printable(case.name))
        if case.status == "passed":
            ElementTree.SubElement(test, "system-out").text = message
        else:
            first_line = message.partition("\n")[0]
            ElementTree.SubElement(test, case.status, message=first_line).text = message
    said = [digest.headline, *digest.notes, digest.command]
    ElementTree.SubElement(suite, "system-out").text = _printable("\n".join(filter(None, said)))
    ElementTree.SubElement(suite, "system-err").text = _printable("\n".join(digest.warnings))
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def as_markdown(digest: Digest) -> str:
    title = _plain(f"ovslab {digest.kind} {digest.name}")
    parts = [f"### {title}: {digest.badge.upper()}", _plain(digest.headline)]
    if rows := digest.table[1:]:
        parts.append(_table(digest.table))
        if len(rows) > _MOST_ROWS:
            parts.append(f"The report has {len(rows) - _MOST_ROWS} more rows.")
    notes = [f"- {_plain(note)}" for note in digest.notes[:_MOST_NOTES]]
    notes += [f"- Warning: {_plain(warning)}" for warning in digest.warnings[:_MOST_NOTES]]
    parts.append("\n".join(notes))
    for title, table in list(digest.functions.items())[:_MOST_NOTES]:
        parts += [f"**{_plain(title)}**", _table(table)]
    if command := _printable(digest.command):
        fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", command)))
        parts.append(f"{fence}sh\n{command}\n{fence}")
    return "\n\n".join(filter(None, parts)) + "\n"


def _table(rows: list[list[str]]) -> str:
    cells = [[_plain(cell, _LONGEST_CELL) for cell in row] for row in rows[: _MOST_ROWS + 1]]
    cells.insert(1, ["---"] * len(cells[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def _plain(text: str, longest: int = _LONGEST_NOTE) -> str:
    text = " ".join(_printable(text).split())
    text = text if len(text) <= longest else f"{text[: longest - 1]}…"
    # A word joiner keeps a commit's subject from notifying whoever it mentions.
    return _MARKUP.sub(r"\\\g<0>", text).replace("@", "@\N{WORD JOINER}")
