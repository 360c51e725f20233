"""What JUnit XML and a Markdown summary both say of a result."""

from dataclasses import dataclass, field
from typing import Literal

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


def unfinished(command: str) -> Digest:
    text = "The command ended without a result. Its log says why."
    return Digest(command, "", "no result", text, [Case("result", "error", text)])
