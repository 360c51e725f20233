"""Finding rows in a large table: by UUID, by an index, and by looking at each."""

from collections.abc import Iterable

from ovslab.drivers.ovsdb import (
    Condition,
    Operation,
    delete,
    map_of,
    mutate,
    numbered,
    select,
    update,
    verify,
)
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, heap, step

_COUNTING: Operation = {"op": "mutate", "table": "Item", "where": [], "mutations": []}
_OPERATIONS_PER_SCAN, _ROWS_PER_DUMPED_ROW = 50, 10
# Where OVS has no index to use, the speed of a step is that of the CPU's shared cache,
# which other programs can change threefold within a tenth of a second.
_SLICES = 10


def _named(n: int) -> Condition:
    return ["name", "==", tables.name(n)]


class Queries(Driver):
    metrics = {"loaded_mb": heap("with the rows loaded")}

    def begin(self) -> None:
        self.load_items(self.rows)
        self.add("loaded_mb", self.heap_mb())
        self._chosen = [n * self.rows // self.count for n in range(self.count)]
        self._scanned = self._chosen[::_OPERATIONS_PER_SCAN]
        self._many = self.rows // _ROWS_PER_DUMPED_ROW

    def _ask(self, queries: Iterable[Operation], found: int, slices: int = 1) -> None:
        with self.crowd(1) as (client,):
            self.service.catch_up()
            self.commit(queries, found, slices, reader=client)

    @step("select by UUID")
    def by_uuid(self) -> None:
        self._ask((select("Item", numbered(n)) for n in self._chosen), self.count)

    @step("select by an index")
    def by_index(self) -> None:
        self._ask((select("Item", _named(n)) for n in self._chosen), self.count, _SLICES)

    @step("select by an index of two columns")
    def by_columns(self) -> None:
        places = ((["zone", "==", n % tables.ZONES], ["serial", "==", n]) for n in self._chosen)
        self._ask((select("Item", *place) for place in places), self.count, _SLICES)

    @step("verify and change rows by an index")
    def write_by_index(self) -> None:
        writes = [
            [
                verify("Item", {"serial": n}, _named(n)),
                update("Item", {"note": "seen"}, _named(n)),
                mutate("Item", ["count", "+=", 1], _named(n)),
                delete("Item", _named(self.rows + n)),
            ]
            for n in self._chosen[::4]
        ]
        self.commit(writes, 2 * len(writes), _SLICES)

    @step("scan for a number", size="rows")
    def scan(self) -> None:
        ranges = [
            select("Item", ["serial", ">=", n], ["serial", "<", n + 1]) for n in self._scanned
        ]
        self._ask(ranges, len(ranges))

    @step("scan for a member of a set or map", size="rows")
    def scan_members(self) -> None:
        members = [
            select("Item", [column, "includes", member])
            for n in self._scanned
            for column, member in (("tags", tables.address(n)), ("options", map_of({"id": str(n)})))
        ]
        self._ask(members, len(members))

    @step("count rows, by a mutation of nothing", size="rows")
    def count_(self) -> None:
        self.commit([_COUNTING] * len(self._scanned), self.rows * len(self._scanned))

    @step("set rows to the values that they have", size="rows")
    def no_change(self) -> None:
        self.commit([mutate("Item", ["count", "+=", 0], ["serial", "<", self._many])], self._many)

    @step("select the distinct values of a column", size="rows")
    def distinct(self) -> None:
        self._ask([select("Item", columns=["zone"])], tables.ZONES)

    @step("select many whole rows", size="rows")
    def dump(self) -> None:
        self._ask([select("Item", ["serial", "<", self._many])], self._many)
