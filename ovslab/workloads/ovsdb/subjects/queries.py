"""Finding rows in a large table: by UUID, by an index, and by looking at each."""

from collections.abc import Iterable

from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, Subject, Turns, heap
from ovslab.workloads.ovsdb.protocol import (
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

_STEPS = {
    "by_uuid": "select by UUID",
    "by_index": "select by an index",
    "by_columns": "select by an index of two columns",
    "write_by_index": "verify and change rows by an index",
    "scan": "scan for a number",
    "scan_members": "scan for a member of a set or map",
    "count": "count rows, by a mutation of nothing",
    "no_change": "set rows to the values that they have",
    "distinct": "select the distinct values of a column",
    "dump": "select many whole rows",
}
_COUNTING: Operation = {"op": "mutate", "table": "Item", "where": [], "mutations": []}
_OPERATIONS_PER_SCAN, _ROWS_PER_DUMPED_ROW = 50, 10
# Where OVS has no index to use, the speed of a step is that of the CPU's shared cache,
# which other programs can change threefold within a tenth of a second.
_SLICES = 10


def _run(db: Driver) -> Turns:
    db.serve()
    db.load(map(tables.insert_item, range(db.options.rows)))
    db.add("loaded_mb", db.heap_mb())
    for _ in range(db.options.runs):
        yield from _queries(db)


def _named(n: int) -> Condition:
    return ["name", "==", tables.name(n)]


def _queries(db: Driver) -> Turns:
    rows, count = db.options.rows, db.options.operations
    chosen = [n * rows // count for n in range(count)]
    scanned = chosen[::_OPERATIONS_PER_SCAN]

    def ask(step: str, queries: Iterable[Operation], found: int, slices: int = 1) -> Turns:
        with db.crowd(1) as (client,):
            db.service.catch_up()
            yield from db.commit(step, queries, found, slices, reader=client)

    yield from ask("by_uuid", (select("Item", numbered(n)) for n in chosen), count)
    yield from ask("by_index", (select("Item", _named(n)) for n in chosen), count, _SLICES)
    places = ((["zone", "==", n % tables.ZONES], ["serial", "==", n]) for n in chosen)
    yield from ask("by_columns", (select("Item", *place) for place in places), count, _SLICES)
    writes = (
        [
            verify("Item", {"serial": n}, _named(n)),
            update("Item", {"note": "seen"}, _named(n)),
            mutate("Item", ["count", "+=", 1], _named(n)),
            delete("Item", _named(rows + n)),
        ]
        for n in chosen[::4]
    )
    yield from db.commit("write_by_index", writes, 2 * len(chosen[::4]), _SLICES)
    ranges = (select("Item", ["serial", ">=", n], ["serial", "<", n + 1]) for n in scanned)
    yield from ask("scan", ranges, len(scanned))
    members = (
        select("Item", [column, "includes", member])
        for n in scanned
        for column, member in (("tags", tables.address(n)), ("options", map_of({"id": str(n)})))
    )
    yield from ask("scan_members", members, 2 * len(scanned))
    yield from db.commit("count", [_COUNTING] * len(scanned), rows * len(scanned))
    dumped = rows // _ROWS_PER_DUMPED_ROW
    same = mutate("Item", ["count", "+=", 0], ["serial", "<", dumped])
    yield from db.commit("no_change", [same], dumped)
    yield from ask("distinct", [select("Item", columns=["zone"])], tables.ZONES)
    yield from ask("dump", [select("Item", ["serial", "<", dumped])], dumped)


SUBJECT = Subject(_run, _STEPS, {"loaded_mb": heap("with the rows loaded")})
