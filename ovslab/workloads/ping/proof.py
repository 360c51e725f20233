"""Checks that a trial's pings went the way that the experiment says."""

from collections import Counter
from collections.abc import Iterator

from ovslab.lab.lab import Lab
from ovslab.lab.net.probe import Probe
from ovslab.openflow import wire
from ovslab.workloads.ping.silence import loop_in

_MOST_COPIES = 4  # Of each reply. Parallel paths can make a few.
_LEARNING_PROBES = 2  # The first teaches the way back, the second the way there.


def contradictions(lab: Lab, probes: list[Probe], warmup: int, fresh_flows: bool) -> Iterator[str]:
    if storm := _storm(lab, probes):
        lab.observed.warnings.clear()  # A late relay, say, is the storm's doing.
        yield storm
        return
    answered = [probe for probe in probes if probe.received_ns]
    yield from _under_the_floor(lab, answered)
    crossings: Counter[str] = Counter()
    undisturbed = (probe for probe in answered if probe.received_ns < lab.events.disrupted_ns)
    for pair, count in Counter((probe.source, probe.target) for probe in undisturbed).items():
        crossings.update(dict.fromkeys(lab.network.route(*pair).nodes[1:-1], 2 * count))
    yield from _packet_ins(lab, crossings, warmup)
    misses = lab.observed.switch_counters.get("datapath_misses")
    if fresh_flows and misses is not None and misses < crossings.total():
        yield (
            f"only {misses:.0f} of {crossings.total()} packets missed the datapath's cache. "
            "fresh_flows needs a flow that matches on ip_dscp, and max-idle under 63 intervals."
        )


def _under_the_floor(lab: Lab, answered: list[Probe]) -> Iterator[str]:
    """The quickest of each pair, against the links as they were while it was on its way."""
    found: dict[tuple[str, str], str] = {}
    for probe in sorted(answered, key=lambda probe: probe.received_ns - probe.sent_ns):
        pair = probe.source, probe.target
        floor = lab.events.floor_ms(*pair, probe.sent_ns, probe.received_ns)
        if probe.rtt_ms < floor and pair not in found:
            found[pair] = (
                f"an RTT of {probe.rtt_ms:g} ms from {pair[0]} to {pair[1]} is under the floor of "
                f"{floor:g} ms, so the links did not delay it."
            )
    yield from found.values()


def _storm(lab: Lab, probes: list[Probe]) -> str | None:
    if (copies := sum(probe.duplicates for probe in probes)) <= _MOST_COPIES * len(probes):
        return None
    storm = f"a broadcast storm: {copies:,} duplicate replies to {len(probes):,} pings"
    if not (loop := loop_in(lab)):
        return f"{storm}. The flows send packets round in a loop."
    return (
        f"{storm}. Packets circle in the loop {loop}. "
        'Use "loops: block", or a controller that breaks loops.'
    )


def _packet_ins(lab: Lab, crossings: Counter[str], warmup: int) -> Iterator[str]:
    if lab.observed.messages is None:
        return
    seen, instances = lab.observed.messages[wire.PACKET_IN], lab.config.controllers
    skipping = [s for i in instances if i.spec.installs_flows is False for s in i.switches]
    expected = sum(crossings[switch] for switch in skipping)
    if seen < expected:
        yield (
            f"install_flows is false, but the controllers saw {seen} packet-ins where the pings "
            f"should have caused {expected}: flows carried some."
        )
    has_other_causes = lab.config.settings.arp == "dynamic" or any(
        event.disrupts for event in lab.config.events
    )
    has_learnt = warmup >= _LEARNING_PROBES and all(i.spec.installs_flows for i in instances)
    if seen and has_learnt and not has_other_causes:
        yield (
            f"install_flows is true, but the controllers saw {seen} packet-ins while sampling: "
            "flows were missing or expired."
        )
