"""Counts the servers' calls of malloc. They repeat so closely that a small cost shows in them."""

import operator
import time

from ovslab.errors import MeasureError
from ovslab.results.model import Guard, Metric
from ovslab.workloads.ovsdb.driver import Driver, step

_METRIC = Metric(label="memory allocations", unit="", guard=Guard(threshold_pct=5, least=1000))
_LOOK_SECONDS, _LONGEST_SECONDS = 0.04, 5


class Allocations(Driver):
    @step(
        "count allocations",
        once=True,
        when=lambda o: o.allocations,
        timed=False,
        metrics={"allocations": _METRIC},
    )
    def allocations(self) -> None:
        """Since the servers started. OVS adds to a total once a second at most, when awake."""

        def totals() -> list[int]:
            return [
                int(s.appctl("coverage/read-counter", "util_xalloc")) for s in self.service.servers
            ]

        stale, end = totals(), self.lab.turns.clock() + _LONGEST_SECONDS
        while any(map(operator.eq, fresh := totals(), stale)):
            if self.lab.turns.clock() > end:
                raise MeasureError("ovsdb-server does not count its allocations.")
            time.sleep(_LOOK_SECONDS)
            self.lab.next_round()
        self.add("allocations", sum(fresh))
