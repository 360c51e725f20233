"""The conntrack workload: its options, and the steps of a trial."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, ClassVar

from pydantic import Field, PrivateAttr

from ovslab.errors import MeasureError
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Lab
from ovslab.results.model import Guard, Metric
from ovslab.schema.experiment import Experiment
from ovslab.schema.network import Network
from ovslab.workloads import crossing, steps
from ovslab.workloads.base import Rounds
from ovslab.workloads.conntrack import traffic
from ovslab.workloads.crossing import Crossing
from ovslab.workloads.rates import Count

_STEPS = {
    "new": "commit new connections",
    "reply": "pass replies",
    "known": "pass known connections",
    "ipv6": "commit IPv6 connections",
    "zones": "commit across zones",
    "nat": "translate new connections",
    "fragments": "reassemble fragments",
    "nat_full": "try a full NAT range",
    "zone_full": "try a zone that is at its limit",
    "dump": "list the connections",
    "flush_tuples": "flush single connections",
    "flush_zone": "flush one zone",
    "flush": "flush all connections",
}
_PASSING = ("new", "reply", "known", "ipv6", "zones", "nat")
_GROWTH_GUARD = Guard(threshold_pct=25, least=0.5)
_BATCHES, _LATECOMERS, _ZONES_FLUSHED = 4, 400, 4
_ZONE_LIMIT, _FLUSHED_AMONG = 10, 150


class Conntrack(steps.OnOneSwitch):
    unit_of_work: ClassVar[str] = "packet"
    serial: ClassVar[bool] = True
    oldest_release: ClassVar[tuple[int, int]] = (2, 13)  # For zones' limits in userspace.
    connections: Annotated[Count, Field(ge=_BATCHES, le=200_000)] = Field(
        6000, description="In each step that makes some."
    )
    zones: Annotated[Count, Field(ge=_ZONES_FLUSHED, le=4000)] = 200
    nat_ports: Annotated[Count, Field(ge=1, le=50_000)] = Field(
        10_000, description="The range that runs full."
    )
    _frames: dict[str, list[bytes]] = PrivateAttr({})  # Made by `adapt`, and sent into each lab.

    def metrics(self) -> dict[str, Metric]:
        rate = Metric(label="new connections", unit="connections/s", better="higher")
        growth = steps.growth_of({s: _STEPS[s] for s in (*_PASSING, "fragments")}, _GROWTH_GUARD)
        return steps.metrics_of(_STEPS) | growth | {"connections_per_s": rate}

    def longest_seconds(self) -> float:
        return 120 + (self.connections + self.nat_ports) / 100

    def check(self, experiment: Experiment, network: Network) -> None:
        super().check(experiment, network)
        crossing.check_path(network)

    def adapt(self, experiment: Experiment, installation: Installation) -> Experiment:
        self._frames = traffic.frames_of(self.connections, self.zones, self.nat_ports, _LATECOMERS)
        return super().adapt(experiment, installation)

    def rounds(self, lab: Lab) -> Rounds:
        bridge, timer = steps.first_bridge(lab), steps.Steps(lab)
        steps.set_flows(lab, bridge, traffic.rules(self.nat_ports))
        roomy = (f"zone={traffic.FIRST_ZONE + n},limit=1000000" for n in range(self.zones))
        tight = f"zone={traffic.LIMITED_ZONE},limit={_ZONE_LIMIT}"
        lab.ovs.appctl("dpctl/ct-set-limits", tight, *roomy)
        with lab.sampling():
            yield from self._connect(lab, timer)
            yield from self._flush(lab, timer)
        return timer.measurement(work=6 * self.connections + self.nat_ports)

    def _connect(self, lab: Lab, timer: steps.Steps) -> Iterator[None]:
        there, back = Crossing(lab), Crossing(lab, back=True)

        def in_batches(step: str, send: Callable[[list[bytes]], object]) -> Iterator[None]:
            with timer.growing(step):
                for batch in _batches(self._frames["new" if step == "known" else step]):
                    yield
                    with timer.timed(step):
                        send(batch)
                    if step == "new":
                        timer.add("connections_per_s", 1e3 * len(batch) / timer.last("new_ms"))

        for step in _PASSING:
            yield from in_batches(step, (back if step == "reply" else there).send)
        steps.require("tracked connections", _count(lab), 4 * self.connections)
        # A datapath may pass a datagram on in other pieces, or later.
        yield from in_batches("fragments", there.offer)
        datagrams = len(self._frames["fragments"]) // 2
        steps.require("reassembled datagrams", _count(lab, traffic.FRAGMENT_ZONE), datagrams)
        yield
        there.offer(self._frames["fill"])  # A kernel drops what it cannot translate.
        timer.settle()
        for step in ("nat_full", "zone_full"):
            for batch in _batches(self._frames[step]):
                yield
                with timer.timed(step):
                    there.offer(batch)
        steps.require("connections at the limit", _count(lab, traffic.LIMITED_ZONE), _ZONE_LIMIT)
        taken = _count(lab, traffic.FULL_ZONE)
        if not 0.9 * self.nat_ports <= taken <= self.nat_ports:  # The search for a port gives up.
            steps.require("ports taken of the NAT range", taken, self.nat_ports)

    def _flush(self, lab: Lab, timer: steps.Steps) -> Iterator[None]:
        yield
        with timer.timed("dump"):
            listing = lab.ovs.appctl("dpctl/dump-conntrack", f"zone={traffic.PLAIN_ZONE}") or ""
        steps.require("listed connections", listing.count("\n"), self.connections)
        tuples, plain = traffic.tuples(min(self.connections, _FLUSHED_AMONG)), traffic.PLAIN_ZONE
        yield
        with timer.timed("flush_tuples"):
            for one in tuples:
                lab.ovs.appctl("dpctl/flush-conntrack", f"zone={plain}", one)
        steps.require("flushed connections", self.connections - _count(lab, plain), len(tuples))
        for zone in range(traffic.FIRST_ZONE, traffic.FIRST_ZONE + _ZONES_FLUSHED):
            yield
            with timer.timed("flush_zone"):
                lab.ovs.appctl("dpctl/flush-conntrack", f"zone={zone}")
        steps.require("connections in a flushed zone", _count(lab, traffic.FIRST_ZONE), 0)
        yield
        with timer.timed("flush"):
            lab.ovs.appctl("dpctl/flush-conntrack")
        steps.require("connections after a flush", _count(lab), 0)


def _batches(frames: list[bytes]) -> list[list[bytes]]:
    size = -(-len(frames) // _BATCHES)
    return [frames[start : start + size] for start in range(0, len(frames), size)]


def _count(lab: Lab, *zone: int) -> int:
    answer = lab.ovs.appctl("dpctl/ct-stats-show", *(f"zone={number}" for number in zone))
    if not (total := re.search(r"Total: (\d+)", answer or "")):
        raise MeasureError("the switch does not say how many connections it tracks.")
    return int(total[1])
