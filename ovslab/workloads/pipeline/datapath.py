"""Counts what packets pay for in the datapath: the actions of its flows, and its lookups."""

import re

_TOKEN = re.compile(r"[^(),]+\(?|\(|\)")
# What lies in these is a list of actions. What lies in any other is that action's argument.
_LISTS = ("clone(", "actions(", "gt(", "le(", "le_1(")
_CHOICES = ("sample(", "check_pkt_len(", "dec_ttl(")  # These hold lists among their arguments.
# The words changed in OVS 4.0.
_LOOKUPS = re.compile(r"(?i)megaflow hits: *(\d+)\s+(?:avg[^:]*: |\([^,]*, )([\d.]+)")


def count_lookups(statistics: str) -> list[int]:
    """Of subtables, for each thread in the output of `dpif-netdev/pmd-stats-show`."""
    return [round(int(hits) * float(each)) for hits, each in _LOOKUPS.findall(statistics)]


def count_actions(dump: str) -> int:
    """In the output of `dpctl/dump-flows`. How an action's arguments are printed does not count."""
    return sum(map(_count, re.findall(r" actions:(\S+)", dump)))


def _count(actions: str) -> int:
    count, within = 0, ["actions("]
    for token in _TOKEN.findall(actions):
        if token == ")":
            within.pop()
            continue
        count += within[-1] in _LISTS
        if token.endswith("("):
            within.append(token if within[-1] in _LISTS + _CHOICES else "(")
    return count
