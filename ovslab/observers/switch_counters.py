"""Reads OVS's own counters before and after sampling, as far as its version has them."""

import re
import time
from collections.abc import Mapping

from ovslab.lab.daemons.ovs import Ovs
from ovslab.lab.lab import Lab, Observer
from ovslab.lab.sandbox.processes import Process

_FLUSH_SECONDS = 1.01


class SwitchCounters(Observer):
    def start(self, lab: Lab) -> None:
        self._before = datapath_lookups(lab.ovs) if lab.network.switches else {}
        self._last: dict[str, float] = {}  # Of a switch that an event has stopped.

    def before_exit(self, lab: Lab, daemon: Process) -> None:
        if daemon.name == "ovs-vswitchd":
            self._last = datapath_lookups(lab.ovs)

    def after_start(self, lab: Lab, daemon: Process) -> None:
        """The kernel's datapath counts on, but one in userspace starts again from zero."""
        if daemon.name == "ovs-vswitchd" and lab.ovs.datapath == "netdev":
            self._before = {name: self._before.get(name, 0) - n for name, n in self._last.items()}

    def stop(self, lab: Lab) -> None:
        if not lab.network.switches:
            return
        ovs, counters = lab.ovs, lab.observed.switch_counters
        after = datapath_lookups(ovs) or self._last
        moved = {name: after[name] - self._before.get(name, 0) for name in after}
        if "missed" in moved:
            counters |= {"datapath_hits": moved["hit"], "datapath_misses": moved["missed"]}
            lab.observed.record(upcalls=upcalls_in(moved, ovs.datapath, ovs.installation.release))
        if flows := re.search(r"flows\s*: \(current (\d+)\)", ovs.appctl("upcall/show") or ""):
            counters["memory.datapath_flows"] = int(flows[1])
        if (megaflows := after.get("flows", counters.get("memory.datapath_flows"))) is not None:
            lab.observed.record(megaflows=megaflows)
        for name, count in re.findall(r"(\w[\w -]*):(\d+)", ovs.appctl("memory/show") or ""):
            counters[f"memory.{name.replace(' ', '_')}"] = int(count)


def upcalls_in(lookups: Mapping[str, float], datapath: str, release: tuple[int, ...]) -> float:
    """Lost ones are among the missed, but on the netdev datapath since OVS 2.9."""
    is_apart = datapath == "netdev" and release >= (2, 9)
    return lookups.get("missed", 0) + lookups.get("lost", 0) * is_apart


def datapath_lookups(ovs: Ovs) -> dict[str, float]:
    listing = ovs.appctl("dpctl/show") or ovs.appctl("dpif/show") or ""
    found = re.findall(r"\b(hit|missed|lost|flows):\s*(?:cur: )?(\d+)", listing)
    return {name: int(count) for name, count in reversed(found)}


class Coverage(Observer):
    """OVS's event counters. It costs a trial over two seconds, so not every trial has it.

    A thread adds its counts to the totals when it goes to sleep, but at most once a second. So each
    reading waits out that second, and then wakes the threads that it can.
    """

    outermost = True

    def start(self, lab: Lab) -> None:
        self._before = self._totals(lab)

    def before_exit(self, lab: Lab, daemon: Process) -> None:
        """Its last second may go uncounted: waiting for that would hold up the event."""
        if daemon.name == "ovs-vswitchd":
            self._add(lab, _coverage(lab.ovs))

    def stop(self, lab: Lab) -> None:
        self._add(lab, self._totals(lab))

    def _add(self, lab: Lab, totals: dict[str, int]) -> None:
        counters = lab.observed.switch_counters
        for name, count in totals.items():
            key = f"coverage.{name}"
            counters[key] = counters.get(key, 0) + count - self._before.pop(name, 0)

    @staticmethod
    def _totals(lab: Lab) -> dict[str, int]:
        if not lab.network.switches:
            return {}
        time.sleep(_FLUSH_SECONDS)
        lab.ovs.appctl("revalidator/wait")
        return _coverage(lab.ovs)


def _coverage(ovs: Ovs) -> dict[str, int]:
    rows = re.findall(r"^(\w+)\s.*\s(\d+)$", ovs.appctl("coverage/show") or "", re.M)
    return {name: int(count) for name, count in rows}
