"""The errors that users see as one message, and the exit codes."""

import difflib
from collections.abc import Iterable
from enum import IntEnum

from ovslab.redaction import redacted


class Exit(IntEnum):
    OK = 0
    REGRESSION = 1
    BAD_INPUT = 2
    CANNOT_MEASURE = 3
    INCONCLUSIVE = 4
    INTERRUPTED = 130


class OvslabError(Exception):
    """A failure whose message gives the cause and the remedy."""

    exit_code = Exit.CANNOT_MEASURE

    def __str__(self) -> str:
        return redacted(super().__str__())


class InputError(OvslabError):
    """A file, flag or name that the user must correct."""

    exit_code = Exit.BAD_INPUT


class MeasureError(OvslabError):
    """The input is fine, but this machine or build could not measure it."""


def suggest(wrong: object, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or lists the known names."""
    names = list(known)
    by_lower = {name.lower(): name for name in names}
    if near := difflib.get_close_matches(str(wrong).lower(), by_lower, n=1, cutoff=0.7):
        return f'Did you mean "{by_lower[near[0]]}"?'
    return f"Choose from: {name_list(names)}." if names else ""


def name_list(names: Iterable[str], most: int = 16) -> str:
    names = list(names)
    if len(names) > most:
        return f"{', '.join(names[:3])} … {names[-1]} ({len(names)} in all)"
    return ", ".join(names)


class StepFailed(MeasureError):
    def __init__(self, step: str, cause: str) -> None:
        super().__init__(f"in the step {step}, {cause}")
        self.step = step
