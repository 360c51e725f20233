"""Small changes to large sets and maps, as OVN makes to its address sets and port groups."""

from typing import Any

from ovslab.drivers.ovsdb import (
    Operation,
    insert,
    map_of,
    mutate,
    numbered,
    request,
    select,
    set_of,
    update,
)
from ovslab.drivers.ovsdb_client import checked
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, heap, step
from ovslab.workloads.step_trial import require

# The rows of the table Bag. Each has one large column, so that a step pays for no other.
_STRINGS, _NUMBERS, _PAIRS = range(3)
_STRINGS_PER_PAIR, _OPERATIONS_PER_SLOW_ONE = 4, 2


def _change(bag: int, verb: str, members: Any) -> Operation:
    return mutate("Bag", [("strings", "numbers", "pairs")[bag], verb, members], numbered(bag))


class Sets(Driver):
    metrics = {"loaded_mb": heap("with the sets loaded")}

    def begin(self) -> None:
        self._names = [tables.name(n) for n in range(self.rows)]
        self._pairs = dict.fromkeys(self._names[::_STRINGS_PER_PAIR], "value")
        self._new = [tables.name(n) for n in range(self.rows, self.rows + self.count)]
        self._fewer = self._new[::_OPERATIONS_PER_SLOW_ONE]
        self.serve()
        self.prepare(
            insert("Bag", {"strings": set_of(self._names)}, _STRINGS),
            insert("Bag", {"numbers": set_of(range(0, 2 * self.rows, 2))}, _NUMBERS),
            insert("Bag", {"pairs": map_of(self._pairs)}, _PAIRS),
        )
        self.add("loaded_mb", self.heap_mb())

    def _has(self, bag: int, **sizes: int) -> None:
        """Reading a set back takes longer than the steps, so only the first run does."""
        if not self.run:
            self.has_members("Bag", bag, **sizes)

    @step("add to a set of strings", needs=["set_remove"])
    def set_add(self) -> None:
        self.commit((_change(_STRINGS, "insert", name) for name in self._new), self.count)

    @step("remove from a monitored set of strings", needs=["set_add"])
    def set_remove(self) -> None:
        with self.crowd(1) as (watcher,):
            wanted = {"Bag": [{"columns": ["strings"], "select": {"initial": False}}]}
            watcher.ask(request("monitor_cond", tables.DATABASE, 0, wanted))
            self.commit((_change(_STRINGS, "delete", name) for name in self._new), self.count)
            self.service.catch_up()
            require("members reported as removed", watcher.ask().count(b'"name-'), self.count)

    @step("add to and remove from a set of numbers")
    def number_set(self) -> None:
        count = len(self._fewer)
        odd = [2 * (n * self.rows // count) + 1 for n in range(count)]
        self.commit((_change(_NUMBERS, v, n) for v in ("insert", "delete") for n in odd), 2 * count)
        self._has(_NUMBERS, numbers=self.rows)

    @step("add to a map", needs=["map_remove"])
    def map_add(self) -> None:
        additions = [_change(_PAIRS, "insert", map_of({name: "value"})) for name in self._fewer]
        self.commit(additions, len(additions))
        self._has(_PAIRS, pairs=len(self._pairs) + len(additions))

    @step("remove from a map", needs=["map_add"])
    def map_remove(self) -> None:
        self.commit((_change(_PAIRS, "delete", key) for key in self._fewer), len(self._fewer))
        self._has(_PAIRS, pairs=len(self._pairs))

    @step("update a column beside a set")
    def beside(self) -> None:
        edits = (update("Bag", {"count": n + 1}, numbered(_STRINGS)) for n in range(self.count))
        self.commit(edits, self.count)

    @step("look for members of a set")
    def includes(self) -> None:
        having = (["strings", "includes", tables.name(max(1, n))] for n in range(self.count))
        self.commit((select("Bag", where, columns=["count"]) for where in having), self.count)

    @step("add and remove many members at once", size="rows")
    def merge(self) -> None:
        many = set_of(tables.name(self.rows + n) for n in range(self.rows // 10))
        self.commit([_change(_STRINGS, verb, many) for verb in ("insert", "delete")], 2)

    @step("write a whole set", size="rows")
    def rewrite(self) -> None:
        self._names[0] += "+"
        self.commit([update("Bag", {"strings": set_of(self._names)}, numbered(_STRINGS))], 1)

    @step("read a whole set", size="rows")
    def read_(self) -> None:
        reading = select("Bag", numbered(_STRINGS), columns=["strings"])
        self.send({self.client: self.requests([reading])})
        require("members that were read", checked(self.client.take()).count(b'"name-'), self.rows)
