"""Ports join and leave large groups, one small transaction each, as in OVN's northbound database.

It writes little else, so the steps of `storage` show the cost of a long log of differences.
"""

from ovslab.drivers.ovsdb import (
    APART,
    Operation,
    insert,
    mutate,
    numbered,
    set_of,
    uuid,
)
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, heap, step

# A switch holds its ports by strong references, a group by weak ones, and a set their addresses.
_SWITCH, _GROUP, _ADDRESSES = range(APART, APART + 3)
_MEMORY = {"turned_over_mb": heap("after the turnover")}


def _port(n: int) -> Operation:
    return insert("Child", {"name": tables.name(n)}, n)


def _membership(verb: str, n: int) -> list[Operation]:
    return [
        mutate("Owner", ["children", verb, uuid(n)], numbered(_SWITCH)),
        mutate("Owner", ["members", verb, uuid(n)], numbered(_GROUP)),
        mutate("Bag", ["strings", verb, tables.address(n)], numbered(_ADDRESSES)),
    ]


class Turnover(Driver):
    def begin(self) -> None:
        every = range(self.rows)
        ports = set_of(map(uuid, every))
        self.serve()
        self.prepare(
            [*map(_port, every), insert("Owner", {"children": ports}, _SWITCH)],
            insert("Owner", {"members": ports}, _GROUP),
            insert("Bag", {"strings": set_of(map(tables.address, every))}, _ADDRESSES),
        )

    def _oldest(self) -> range:
        return range(self.run * self.count, (self.run + 1) * self.count)

    @step("add ports to large groups", needs=["leave"])
    def arrive(self) -> None:
        new = (self.rows + n for n in self._oldest())
        self.commit(([_port(n), *_membership("insert", n)] for n in new), 4 * self.count)

    @step("take ports out of large groups", needs=["arrive"], metrics=_MEMORY)
    def leave(self) -> None:
        self.commit((_membership("delete", n) for n in self._oldest()), 3 * self.count)

    def end_run(self, is_last: bool) -> None:
        if is_last:
            self.add("turned_over_mb", self.heap_mb())
            self.holds("Child", self.rows)
            self.has_members("Owner", _GROUP, members=self.rows)
