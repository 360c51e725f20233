"""Makes the loop of frames that hits a table's rules."""

import itertools
import random
from collections import defaultdict
from collections.abc import Sequence

from ovslab.drivers import frames
from ovslab.drivers.frames import Frame
from ovslab.importers.rules.matches import Header, both, parse_match
from ovslab.importers.rules.model import INPUT_PORT, Rule
from ovslab.workloads.classifier.options import MOST_FRAMES
from ovslab.workloads.classifier.table import next_table

# Small tables share one length of loop, so that replaying costs them all the same.
_SHORTEST_LOOP = 256
_ZIPF_FRAMES_PER_FLOW = 8
_TRIES = 8
_LONGEST_PATH = 64


def within_reach(rules: list[Rule]) -> list[Rule]:
    """Those that a frame on the input port can hit. Later tables may find registers set."""
    return [
        rule
        for rule in rules
        if rule.in_port in ("", str(INPUT_PORT))
        and (rule.table or not parse_match(rule.match).beyond)
    ]


class Aim:
    """Finds headers that meet a rule and, in a pipeline, rules of the tables before and after."""

    def __init__(self, rules: list[Rule], chance: random.Random) -> None:
        self._chance = chance
        self._in_table: dict[int | None, list[Rule]] = defaultdict(list)
        self._leading_to: dict[int | None, list[Rule]] = defaultdict(list)
        for rule in rules:
            self._in_table[rule.table].append(rule)
            self._leading_to[next_table(rule.actions)].append(rule)

    def at(self, rule: Rule) -> Header:
        header, first, last = parse_match(rule.match).header, rule, rule
        for _ in range(_LONGEST_PATH):
            if not first.table or not (step := self._one_of(self._leading_to[first.table], header)):
                break
            first, header = step
        for _ in range(_LONGEST_PATH):
            table = next_table(last.actions)
            if table is None or not (step := self._one_of(self._in_table[table], header)):
                break
            last, header = step
        return header

    def _one_of(self, rules: list[Rule], header: Header) -> tuple[Rule, Header] | None:
        for rule in self._chance.sample(rules, min(len(rules), _TRIES)):
            if (merged := both(header, parse_match(rule.match).header)) is not None:
                return rule, merged
        return None


def flows_for(rules: list[Rule], count: int, length: int, chance: random.Random) -> list[Frame]:
    """The rules take turns, in random order, so each gets its share."""
    aim = Aim(rules, chance)
    turns = itertools.islice(itertools.cycle(chance.sample(rules, len(rules))), count)
    return [frames.build(aim.at(rule), length, chance.getrandbits) for rule in turns]


def uniform(flows: Sequence[Frame], chance: random.Random) -> list[Frame]:
    loop = list(flows) * -(-_SHORTEST_LOOP // len(flows))
    chance.shuffle(loop)
    return loop


def zipf(flows: Sequence[Frame], exponent: float, chance: random.Random) -> list[Frame]:
    """The flow of rank n comes with weight n^-exponent, so the rarest may not come at all."""
    weights = [rank**-exponent for rank in range(1, len(flows) + 1)]
    count = min(max(len(flows) * _ZIPF_FRAMES_PER_FLOW, _SHORTEST_LOOP), MOST_FRAMES)
    return chance.choices(flows, weights, k=count)
