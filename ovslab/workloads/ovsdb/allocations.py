"""Counts the servers' calls of malloc. They repeat so closely that a small cost shows in them."""

import operator
import time

from ovslab.errors import MeasureError
from ovslab.results.model import Guard, Metric
from ovslab.workloads.ovsdb.driver import Driver, Turns

METRIC = Metric(label="memory allocations", unit="", guard=Guard(threshold_pct=5, least=1000))
_LOOK_SECONDS, _LONGEST_SECONDS = 0.04, 5


def count(db: Driver) -> Turns:
    """Since the servers started. OVS adds to a total at most once a second, when it is awake."""

    def totals() -> list[int]:
        return [int(s.appctl("coverage/read-counter", "util_xalloc")) for s in db.service.servers]

    stale, end = totals(), db.lab.turns.clock() + _LONGEST_SECONDS
    while any(map(operator.eq, fresh := totals(), stale)):
        if db.lab.turns.clock() > end:
            raise MeasureError("ovsdb-server does not count its allocations.")
        time.sleep(_LOOK_SECONDS)
        yield
    db.add("allocations", sum(fresh))
