"""A table and its traffic, made ready outside the lab."""

import functools
import random
from dataclasses import dataclass
from pathlib import Path

from ovslab.drivers import frames
from ovslab.drivers.frames import Frame
from ovslab.errors import InputError
from ovslab.importers.rules.generator import generate
from ovslab.importers.rules.model import INPUT_PORT, RuleTable
from ovslab.importers.rules.reading import read_rules
from ovslab.workloads.classifier import traffic
from ovslab.workloads.classifier.options import MOST_FLOWS, Generate, Options
from ovslab.workloads.classifier.table import fit
from ovslab.workloads.classifier.traces import read_trace


@dataclass(frozen=True)
class Load:
    table: RuleTable
    loop: list[Frame]  # Replayed over and over.
    flows: int
    aimed_at: int | None  # How many rules the traffic was made for; None for a trace.
    notes: list[str]


@dataclass(frozen=True)
class _File:
    """A key for the caches: a plan is checked several times, and a sweep once for each point."""

    path: Path
    version: tuple[int, int]

    @classmethod
    def at(cls, path: Path) -> "_File":
        status = path.stat()
        return cls(path, (status.st_mtime_ns, status.st_size))


def table_of(options: Options) -> RuleTable:
    if options.rules:
        return _read_table(_File.at(options.rules), options.actions == "forward")
    size = options.generate or Generate()
    return _generated(size.rules, size.masks, options.seed)


def trace_of(path: Path, frame_size: int | None) -> tuple[list[Frame], list[str]]:
    return _read_trace(_File.at(path), frame_size and frame_size - frames.FCS)


def prepare(options: Options) -> Load:
    table = table_of(options)
    if options.trace:
        loop, notes = trace_of(options.trace, options.frame_size)
        # OVS sees no payload, and the longest common headers end within 96 bytes.
        return Load(
            table, loop, len({frame.start[:96] for frame in loop}), None, table.notes + notes
        )
    rules = traffic.within_reach(table.rules)
    if not rules:
        raise InputError(
            f"{table.source}: no frame on port {INPUT_PORT} can hit a rule, since all match on "
            "tunnels, registers or other metadata. Add rules on packet headers."
        )
    notes = list(table.notes)
    if len(rules) < len(table.rules):
        notes.append(
            f"{table.source}: {len(table.rules) - len(rules):,} of {len(table.rules):,} rules "
            "match on other ports or on metadata. They are in the table, but get no traffic."
        )
    chance = random.Random(options.seed)
    count = options.flows or min(len(rules), MOST_FLOWS)
    length = (options.frame_size or frames.SHORTEST + frames.FCS) - frames.FCS
    flows = traffic.flows_for(rules, count, length, chance)
    if options.traffic == "zipf":
        loop = traffic.zipf(flows, options.zipf_exponent, chance)
    else:
        loop = traffic.uniform(flows, chance)
    sent = set(loop)
    aimed_at = len({turn % len(rules) for turn, flow in enumerate(flows) if flow in sent})
    return Load(table, loop, len(sent), aimed_at, notes)


@functools.lru_cache(maxsize=8)
def _read_table(file: _File, forward_all: bool) -> RuleTable:
    return fit(read_rules(file.path), forward_all)


@functools.lru_cache(maxsize=2)
def _read_trace(file: _File, length: int | None) -> tuple[list[Frame], list[str]]:
    return read_trace(file.path, length)


_generated = functools.lru_cache(maxsize=2)(generate)
