"""Adds up the stacks of one side's trials by the function that owns them."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ovslab.results.model import Trial
from ovslab.results.profile import THIN_WRAPPER, Frame, Kind

Touched = Collection[tuple[str, str]]  # Files and functions.
UNKNOWN = "[unknown]"


class Entry(NamedTuple):
    """One stack of one trial."""

    trial: int
    daemon: str
    thread: str
    frames: tuple[Frame, ...]
    owner: int  # The place of the frame whose own it counts as.
    samples: int
    amount: float  # For each unit of work; of the heap, in all.

    @property
    def function(self) -> tuple[str, str]:
        return self.daemon, self.frames[self.owner].name or UNKNOWN


class Total(NamedTuple):
    by_trial: list[float]
    samples: int

    @property
    def mean(self) -> float:
        return sum(self.by_trial) / len(self.by_trial)


@dataclass
class Reader:
    """Reads both sides alike."""

    touched: Touched = ()
    inlined: bool = True  # Whether to keep inlined functions, which only line tables show.

    def __post_init__(self) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)
        for file, name in self.touched:
            self._files[name].append(file)

    def is_touched(self, frame: Frame) -> bool:
        files = self._files.get(frame.name, ()) if frame.origin == "program" else ()
        return any(file.endswith(frame.file) for file in files)

    def can_own(self, frame: Frame) -> bool:
        """Libraries, the kernel, wrappers and helpers from headers count for their caller."""
        if frame.origin != "program" or not frame.name:
            return False
        is_helper = frame.file.endswith(".h") or THIN_WRAPPER.fullmatch(frame.name)
        return not is_helper or self.is_touched(frame)

    def entries(self, trials: Sequence[Trial], kind: Kind) -> Iterator[Entry]:
        for number, trial in enumerate(trials):
            assert trial.recording
            known, work = trial.recording.frames, 1 if kind == "heap" else trial.work or 1
            owners = set(filter(self.can_own, known))
            for daemon, thread, places, samples, amount in trial.recording.stacks.get(kind, []):
                frames = tuple(known[p] for p in places if self.inlined or not known[p].inlined)
                frames = frames or (Frame(""),)
                ours = [n for n, frame in enumerate(frames) if frame in owners]
                owner = ours[-1] if ours else _way_out(frames)
                yield Entry(number, daemon, thread, frames, owner, samples, amount / work)


def _way_out(frames: Sequence[Frame]) -> int:
    """Of a program without symbols, only what it calls has a name."""
    last = max((n for n, frame in enumerate(frames) if frame.origin == "program"), default=-1)
    return min(last + 1, len(frames) - 1)


class Tally:
    def __init__(self, trials: Sequence[Trial], kind: Kind, reader: Reader) -> None:
        self.count, self.entries = len(trials), list(reader.entries(trials, kind))
        self.samples = sum(entry.samples for entry in self.entries)
        self.amount = sum(entry.amount for entry in self.entries) / max(1, self.count)

    def by(self, key: Callable[[Entry], Hashable]) -> dict[Hashable, Total]:
        """A key that it never met has a total of zero."""
        amounts: dict[Hashable, list[float]] = defaultdict(lambda: [0.0] * self.count)
        samples = Counter[Hashable]()
        for entry in self.entries:
            amounts[group := key(entry)][entry.trial] += entry.amount
            samples[group] += entry.samples
        totals = {group: Total(amounts[group], samples[group]) for group in samples}
        return defaultdict(lambda: Total([0.0] * max(1, self.count), 0), totals)

    def folded(self) -> dict[str, float]:
        """The mean of each stack, under the name that flame graph tools read."""
        means = self.by(lambda entry: ";".join(_labels(entry)))
        return {str(stack): total.mean for stack, total in means.items()}


def _labels(entry: Entry) -> Iterator[str]:
    names = (f.name + "_[k]" * (f.origin == "kernel") or UNKNOWN for f in entry.frames)
    for name in filter(None, (entry.daemon, entry.thread, *names)):
        yield re.sub(r"[;\s]", "_", name)


def folded_files(kind: Kind, base: Tally | None, head: Tally) -> dict[str, str]:
    """In nanoseconds for each unit of work, or in bytes. The third has a column for each side."""
    scale = 2**20 if kind == "heap" else 1e6

    def text(*sides: dict[str, float]) -> str:
        rows = (
            [stack, *(str(round(scale * side.get(stack, 0))) for side in sides)]
            for stack in sorted({stack for side in sides for stack in side})
        )
        return "".join(f"{' '.join(row)}\n" for row in rows)

    if not head.entries and not (base and base.entries):
        return {}
    if base is None:
        return {f"{kind}.folded": text(head.folded())}
    before, after = base.folded(), head.folded()
    sides = {"base": [before], "head": [after], "diff": [before, after]}
    return {f"{kind}-{name}.folded": text(*columns) for name, columns in sides.items()}
