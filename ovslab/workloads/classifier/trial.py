"""One trial: insert the table, warm the caches, sample, change rules, and find the ports' limit."""

import itertools
import statistics
import time

from ovslab.errors import MeasureError
from ovslab.importers.rules.model import FORWARD
from ovslab.lab.lab import Lab
from ovslab.results.model import Measurement, Samples
from ovslab.workloads.classifier import counters, flow_mods, prerequisites, proof
from ovslab.workloads.classifier.counters import Tally
from ovslab.workloads.classifier.load import Load
from ovslab.workloads.classifier.options import MOST_FLOWS, Options
from ovslab.workloads.classifier.ports import DpdkPorts, Ports, VethPorts

LONGEST_WARMUP = 60
_WINDOW, _WINDOW_IN_TURNS = 0.25, 0.05
_CEILING_WINDOWS, _CEILING_WINDOW = 3, 0.1
_SETTLED = 1e-4  # Upcalls per packet.


class ClassifierTrial:
    def __init__(self, lab: Lab, options: Options, load: Load) -> None:
        self.lab, self.ovs, self.options, self.load = lab, lab.ovs, options, load
        switch = next(iter(lab.network.switches))
        self.bridge = lab.bridge(switch)
        self.ports: Ports = (DpdkPorts if options.ports == "dpdk" else VethPorts)(lab, switch)
        self.result = Measurement(warnings=list(load.notes))

    def measure(self) -> Measurement:
        ovs, load, result = self.ovs, self.load, self.result
        prerequisites.provide(ovs, self.bridge, load.table.rules)
        milliseconds, bundled = flow_mods.insert(ovs, self.bridge, load.table)
        self._record("insert_ms", milliseconds)
        self.ports.start(load.loop)
        self.lab.turns.runs_on = True  # The switch polls, or is flooded.
        self._warm_up(self.options.warmup)
        self._pause()
        warming_upcalls = self._warm_up(0)  # OVS may have dropped flows while it was stopped.
        window = _WINDOW_IN_TURNS if self.lab.turns.peer else _WINDOW
        windows, count = [], max(1, round(self.options.duration / window))
        lookups = None
        with self.lab.sampling():
            for _ in range(count):
                self._pause()
                self._raise_flow_limit()
                counters.clear_lookups(ovs)  # Else it counts the cycles for which it was stopped.
                windows.append(self._watch(1, self.options.duration / count))
                lookups = counters.lookups(ovs).plus(lookups)
        assert lookups
        rates = [after.mpps_since(before) for before, after in windows]
        times = [round(self.options.duration * n / count, 3) for n in range(1, count + 1)]
        result.samples.insert(0, Samples(metric="throughput_mpps", values=rates, times_s=times))
        self._pause()
        megaflows, masks = counters.megaflows_and_masks(ovs.appctl("dpctl/dump-flows") or "")
        rules = counters.rule_hits(ovs, self.bridge, flow_mods.patience(ovs, len(load.table.rules)))
        if lookups.busy_cycles and lookups.packets > 0:
            self._record("cycles_per_packet", round(lookups.busy_cycles / lookups.packets, 1))
        self._record("lookups_per_hit", lookups.subtables_per_hit)
        self._record("megaflows", megaflows)
        self._record("masks", masks)
        self._record("upcalls", warming_upcalls + lookups.upcalls)
        forwarded = sum(after.sent - before.sent for before, after in windows)
        result.work = forwarded
        result.counters = {
            "forwarded": forwarded,
            "emc_hits": lookups.emc,
            "smc_hits": lookups.smc,
            "megaflow_hits": lookups.megaflow,
            "upcalls_while_sampling": lookups.upcalls + lookups.lost,
        }
        result.facts = {
            "ovs_vswitchd": str(ovs.installation.programs["ovs-vswitchd"]),
            "ports": self.options.ports,
            "rules": rules.installed,
            "rules_hit": rules.hit,
            "matched_pct": round(100 * rules.matched_share, 2),
            "flows": load.flows,
            "frames_in_loop": len(load.loop),
            "inserted_as_bundle": bundled,
        }
        offered = sum(after.received - before.received for before, after in windows)
        evidence = proof.Evidence(self.options, load, lookups, rules, offered, forwarded)
        result.problems += proof.problems(evidence)
        if not result.problems:
            if self.options.churn:
                self._change_rules()
            self._record("ceiling_mpps", ceiling := self._ceiling())
            result.warnings += proof.warnings(evidence)
            result.facts["limited_by"], remarks = proof.limit(
                evidence, statistics.median(rates), ceiling
            )
            result.warnings += remarks
        return result

    def _pause(self) -> None:
        """End a round. The lab stops its programs meanwhile, but not our own sender."""
        with self.ports.held():
            self.lab.next_round()

    def _record(self, metric: str, value: float | None) -> None:
        if value is not None:
            self.result.samples.append(Samples(metric=metric, values=[value]))

    def _tally(self) -> Tally:
        return counters.tally(self.ovs, *self.ports.names)

    def _watch(self, windows: int, seconds: float) -> list[Tally]:
        tallies = [self._tally()]
        for _ in range(windows):
            time.sleep(seconds / windows)
            tallies.append(self._tally())
        return tallies

    def _warm_up(self, least_seconds: float) -> int:
        """Wait until every flow has its megaflow. Returns the upcalls that this took."""
        start = time.monotonic()
        before = counters.lookups(self.ovs)
        while True:
            self._raise_flow_limit()
            time.sleep(0.1)
            now, waited = counters.lookups(self.ovs), time.monotonic() - start
            packets = now.packets - before.packets
            misses = now.upcalls + now.lost - before.upcalls - before.lost
            settled = (
                now.packets >= len(self.load.loop) and packets and misses <= _SETTLED * packets
            )
            if waited >= least_seconds + (0 if settled else LONGEST_WARMUP):
                return now.upcalls
            if not now.total and waited > self.lab.processes.patience:
                raise MeasureError("no packet reaches the switch. Its log is in the result.")
            before = now

    def _raise_flow_limit(self) -> None:
        """OVS starts with room for 10,000 megaflows, and would add only 2,000 a second."""
        limit = self.ovs.settings.other_config.get("flow-limit", str(MOST_FLOWS))
        self.ovs.appctl("upcall/set-flow-limit", limit)

    def _change_rules(self) -> None:
        options, before = self.options, self._tally()
        rules = self.load.table.rules
        replaced = flow_mods.churn(self.ovs, self.bridge, rules, options.churn, options.duration)
        after = self._tally()
        self._record("churn_mpps", after.mpps_since(before))
        reached = replaced / (after.seconds - before.seconds)
        self.result.facts["rules_replaced_per_s"] = round(reached, 1)
        if reached < 0.7 * options.churn:
            self.result.warnings.append(
                "The switch took rule changes more slowly than workload.churn asks, so churn_mpps "
                "is of a lower rate of change. Lower workload.churn."
            )

    def _ceiling(self) -> float:
        """The rate of the same frames under one rule that matches all: what I/O alone allows."""
        seconds = flow_mods.patience(self.ovs, len(self.load.table.rules))
        self.ovs.ofctl("del-flows", self.bridge, seconds=seconds)
        self.ovs.ofctl("add-flow", self.bridge, f"actions={FORWARD}", seconds=seconds)
        self.ovs.purge_cache()
        time.sleep(_CEILING_WINDOW)
        tallies = self._watch(_CEILING_WINDOWS, _CEILING_WINDOWS * _CEILING_WINDOW)
        return statistics.median(_rates(tallies))


def _rates(tallies: list[Tally]) -> list[float]:
    return [after.mpps_since(before) for before, after in itertools.pairwise(tallies)]
