"""Reads the userspace datapath's counters, in the words of each release."""

import re
import time
from dataclasses import dataclass
from typing import NamedTuple

from ovslab.errors import MeasureError
from ovslab.lab.daemons.ovs import Ovs


class Tally(NamedTuple):
    seconds: float
    received: int  # At the input port.
    sent: int  # From the output port.

    def mpps_since(self, start: "Tally") -> float:
        return round((self.sent - start.sent) / (self.seconds - start.seconds) / 1e6, 6)


def tally(ovs: Ovs, input_port: str, output_port: str) -> Tally:
    listing = ovs.appctl("dpctl/show", "-s") or ""
    now = time.monotonic()

    def packets(port: str, direction: str) -> int:
        pattern = rf"port \d+: {re.escape(port)}\s.*?{direction} packets:(\d+)"
        if not (found := re.search(pattern, listing, re.DOTALL)):
            raise MeasureError(f"dpctl/show -s has no counters of the port {port}.")
        return int(found[1])

    return Tally(now, packets(input_port, "RX"), packets(output_port, "TX"))


@dataclass(frozen=True)
class Lookups:
    """Where lookups ended, in all threads, since the counters were last cleared."""

    simple: int  # A shortcut for megaflows that match on little more than the port.
    emc: int
    smc: int
    megaflow: int
    upcalls: int
    lost: int
    recirculated: int
    subtables_per_hit: float | None
    busy_cycles: int  # Counted by poll threads only.

    @property
    def total(self) -> int:
        return self.simple + self.emc + self.smc + self.megaflow + self.upcalls + self.lost

    @property
    def packets(self) -> int:
        return self.total - self.recirculated

    def plus(self, other: "Lookups | None") -> "Lookups":
        if not other:
            return self
        counts = {k: v + vars(other)[k] for k, v in vars(self).items() if k != "subtables_per_hit"}
        subtables = sum((one.subtables_per_hit or 0) * one.megaflow for one in (self, other))
        per_hit = round(subtables / counts["megaflow"], 2) if counts["megaflow"] else None
        return Lookups(**counts, subtables_per_hit=per_hit)

    def share(self, count: int) -> float:
        return count / max(1, self.total)


def lookups(ovs: Ovs) -> Lookups:
    """pmd-perf-show has taken the place of pmd-stats-show, and before that left out a thread."""
    text = ovs.appctl("dpif-netdev/pmd-stats-show") or ovs.appctl("dpif-netdev/pmd-perf-show")
    if not text:
        raise MeasureError("ovs-vswitchd has neither pmd-stats-show nor pmd-perf-show.")
    return parse_lookups(text)


def parse_lookups(text: str) -> Lookups:
    def total(label: str) -> int:
        return sum(map(int, re.findall(rf"^[\s-]*(?:{label}):\s*(\d+)", text, re.I | re.M)))

    per_thread = re.findall(
        r"megaflow hits:\s*(\d+)\s*(?:avg[^:]*:\s*|\([^,]*, )([\d.]+)", text, re.IGNORECASE
    )
    megaflow = total("megaflow hits")
    subtables = sum(int(hits) * float(mean) for hits, mean in per_thread)
    cycles = total("processing cycles") or sum(
        int(packets) * int(each)
        for packets, each in re.findall(r"Rx packets:\s*(\d+).*?(\d+) cycles/pkt", text)
    )
    passes = total("datapath passes")
    return Lookups(
        simple=total("simple match hits"),
        emc=total("emc hits"),
        smc=total("smc hits"),
        megaflow=megaflow,
        upcalls=total("miss|miss with success upcall|upcalls"),
        lost=total("lost|miss with failed upcall|lost upcalls"),
        recirculated=passes - total("rx packets") if passes else total("packet recirculations"),
        subtables_per_hit=round(subtables / megaflow, 2) if megaflow else None,
        busy_cycles=cycles,
    )


def clear_lookups(ovs: Ovs) -> None:
    ovs.appctl("dpif-netdev/pmd-stats-clear")


_VALUE = re.compile(r"=[^,/()]*|(?<=\()[^=,/()]*(?=[/)])")
# These share the bits of the flow key, and so a subtable.
_PORTS = re.compile(r"\b(?:tcp|udp|sctp)\(")


def megaflows_and_masks(dump: str) -> tuple[int, int]:
    """From `dpctl/dump-flows`. A megaflow without its values is its mask."""
    keys = [line.partition(" packets:")[0] for line in dump.split("\n") if " packets:" in line]
    return len(keys), len(set(_PORTS.sub("(", _VALUE.sub("", "\n".join(keys))).splitlines()))


class RuleHits(NamedTuple):
    installed: int
    hit: int  # Rules that saw a packet.
    matched_share: float  # Of the lookups in table 0.


def rule_hits(ovs: Ovs, bridge: str, seconds: float) -> RuleHits:
    ovs.appctl("revalidator/wait")  # It is the revalidators that credit packets to rules.
    packets = re.findall(r"\bn_packets=(\d+)", ovs.ofctl("dump-flows", bridge, seconds=seconds))
    first = re.search(r"lookup=(\d+), matched=(\d+)", ovs.ofctl("dump-tables", bridge))
    share = int(first[2]) / max(1, int(first[1])) if first else 0
    return RuleHits(len(packets), len(packets) - packets.count("0"), share)
