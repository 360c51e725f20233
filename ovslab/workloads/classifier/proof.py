"""Holds a trial's counters against what it meant to measure.

Warnings hold no figures that vary, so that a run says each once; the trials' facts have them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from ovslab.workloads.classifier.counters import Lookups, RuleHits
from ovslab.workloads.classifier.load import Load
from ovslab.workloads.classifier.options import Options

_MOST_UPCALLS = 0.01
_NEARLY_ALL = 0.9
_IO_BOUND = 0.75  # Of the ceiling. Even a lookup that cost nothing would gain a third at most.


@dataclass(frozen=True)
class Evidence:
    options: Options
    load: Load
    lookups: Lookups
    rules: RuleHits
    offered: int
    forwarded: int

    @property
    def caches(self) -> list[tuple[str, str, bool, int]]:
        return [
            ("exact-match cache", "emc", self.options.emc, self.lookups.emc),
            ("signature cache", "smc", self.options.smc, self.lookups.smc),
        ]

    @property
    def forwarded_share(self) -> float:
        # A veth counts frames that the switch never read, and DPDK's counters are read together.
        taken = self.offered if self.options.ports == "dpdk" else self.lookups.packets
        return self.forwarded / max(1, taken)


def problems(evidence: Evidence) -> Iterator[str]:
    lookups, rules = evidence.lookups, evidence.rules
    if not lookups.total:
        yield "the switch took no packet while sampling."
        return
    if rules.matched_share < 0.5:
        yield (
            f"only {rules.matched_share:.0%} of the packets hit a rule in table 0, so this would "
            "measure misses. Use traffic that belongs to this table."
        )
    elif not evidence.forwarded:
        yield (
            "no packet reached the output port: the rules that they hit drop them. "
            "Use --set workload.actions=forward."
        )
    if (missed := lookups.share(lookups.upcalls + lookups.lost)) > _MOST_UPCALLS:
        yield (
            f"{missed:.0%} of the packets still caused upcalls after the warm-up, so this would "
            "measure the slow path. Lower workload.flows, or use --set workload.actions=forward."
        )
    cached = lookups.emc + lookups.smc
    for name, key, wanted, hits in evidence.caches:
        if hits and not wanted:
            yield (
                f"workload.{key} is off, but the {name} served {hits:,} packets: "
                "this build cannot switch it off."
            )
        elif wanted and not hits and lookups.megaflow > cached:
            yield f"workload.{key} is on, but this build's {name} served no packet."


def warnings(evidence: Evidence) -> Iterator[str]:
    options, load, lookups, rules = (
        evidence.options,
        evidence.load,
        evidence.lookups,
        evidence.rules,
    )
    if (repeats := len(load.table.rules) - rules.installed) > 0:
        yield (
            f"{load.table.source}: {repeats:,} of {len(load.table.rules):,} rules replaced an "
            "earlier one of the same match and priority."
        )
    if load.aimed_at and rules.hit < _NEARLY_ALL * min(load.aimed_at, rules.installed):
        yield (
            "Over a tenth of the rules that got traffic saw none of it: other rules took their "
            "packets first, or no path leads to their table. Each trial's rules_hit has the count."
        )
    if rules.matched_share < 0.99:
        yield "Some packets hit no rule and were dropped. Each trial's matched_pct has the share."
    elif evidence.forwarded_share < 0.8:
        yield (
            "The rules drop part of the traffic, and throughput_mpps counts only what leaves. "
            "Use --set workload.actions=forward, or judge --metric cycles_per_packet."
        )
    if lookups.share(lookups.simple) > 1 - _NEARLY_ALL:
        yield (
            "Packets took OVS's simple-match shortcut and never reached its classifier, since "
            "their rules match on no address or port."
        )
    elif (options.emc or options.smc) and lookups.share(lookups.emc + lookups.smc) < 0.5:
        yield "The caches served under half of the packets. Lower workload.flows to stay in them."


def limit(evidence: Evidence, rate: float, ceiling: float) -> tuple[str, list[str]]:
    """What held the rate down, and a warning unless that is the lookup."""
    dpdk = evidence.options.ports == "dpdk"
    handled = rate / min(1, max(evidence.forwarded_share, 1e-9))
    # Over veth, a switch that read all it was offered was waiting for the sender.
    starved = not dpdk and evidence.lookups.packets >= 0.95 * evidence.offered
    if not starved and handled < _IO_BOUND * ceiling:
        return "lookup", []
    remedy = "Take a larger table or smaller frames" if dpdk else "Use a build with DPDK"
    return "I/O", [
        f"I/O, not lookup, is the limit: over {'DPDK ports' if dpdk else 'veth'} the switch is "
        "little faster with one rule that matches all (ceiling_mpps), so a change in the "
        f"classifier hardly shows in the rate. {remedy}, or judge --metric lookups_per_hit."
    ]
