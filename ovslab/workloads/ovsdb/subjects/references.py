"""Strong and weak references, the garbage collection of rows, and the checks of integrity."""

from collections.abc import Iterable

from ovslab.drivers.ovsdb import (
    APART,
    Operation,
    delete,
    insert,
    map_of,
    mutate,
    numbered,
    set_of,
    update,
    uuid,
)
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, heap, step

# The rows of the table Owner: a few with many references, and then many with one.
_STRONG, _WEAK, _MAPPED, _TREE, _SHARER, _FIRST_FAN = range(APART, APART + 6)
_CHAIN, _ROWS_PER_FAN = 5, 4
_ARE_FANS = ["count", "==", -1]
_SHARED = {"shared_mb": heap("after sharing rows")}


def _child(n: int) -> Operation:
    return insert("Child", {"name": tables.name(n)}, n)


def _refer(owner: int, verb: str, n: int) -> Operation:
    column = "children" if owner == _STRONG else "items"
    return mutate("Owner", [column, verb, uuid(n)], numbered(owner))


def _to(numbers: Iterable[int]) -> list[object]:
    return set_of(map(uuid, numbers))


class References(Driver):
    metrics = {"loaded_mb": heap("with the references loaded")}

    def begin(self) -> None:
        every = range(self.rows)
        by_name = {tables.name(n): uuid(n) for n in every[::_ROWS_PER_FAN]}
        self._fans, self._new = len(by_name), range(self.rows, self.rows + self.count)
        self._removed, self._expired = self._new[::2], self._new[1::2]
        self.serve()
        self.load(insert("Item", {"name": tables.name(n), "serial": n}, n) for n in every)
        self.prepare(
            [*map(_child, every), insert("Owner", {"children": _to(every)}, _STRONG)],
            insert("Owner", {"items": _to(every)}, _WEAK),
            insert("Owner", {"items_by_name": map_of(by_name)}, _MAPPED),
        )
        self.load(insert("Owner", {"count": -1}, _FIRST_FAN + n) for n in range(self._fans))
        self.add("loaded_mb", self.heap_mb())

    @step("add to many strong references", needs=["collect"])
    def strong_add(self) -> None:
        self.commit(([_child(n), _refer(_STRONG, "insert", n)] for n in self._new), 2 * self.count)

    @step("refuse to delete rows that are referred to", needs=["strong_add"])
    def refuse(self) -> None:
        deletions = (delete("Child", numbered(n)) for n in self._new)
        self.refused(deletions, self.count, b"referential integrity violation")

    @step("drop a reference and collect its row", needs=["strong_add"])
    def collect(self) -> None:
        self.commit((_refer(_STRONG, "delete", n) for n in self._new), self.count)
        self.holds("Child", 0, ["name", "==", tables.name(self._new[-1])])

    @step("refer to many existing rows at once, and let go of them", size="rows", metrics=_SHARED)
    def share(self) -> None:
        """The rows stay as they are: only their counts of references change."""
        sharer = insert("Owner", {"children": _to(range(self.rows))}, _SHARER)
        self.commit([sharer, delete("Owner", numbered(_SHARER))], 2)
        self.add("shared_mb", self.heap_mb())

    @step("add to many weak references", needs=["weak_expire"])
    def weak_add(self) -> None:
        by_name = map_of({tables.name(n): uuid(n) for n in self._expired})
        self.load(map(tables.insert_item, self._new))
        self.prepare(mutate("Owner", ["items_by_name", "insert", by_name], numbered(_MAPPED)))
        self.commit((_refer(_WEAK, "insert", n) for n in self._new), self.count)

    @step("remove from many weak references", needs=["weak_add"])
    def weak_remove(self) -> None:
        self.commit((_refer(_WEAK, "delete", n) for n in self._removed), len(self._removed))
        self.has_members("Owner", _WEAK, items=self.rows + len(self._expired))

    @step("delete a row from under weak references", needs=["weak_remove"])
    def weak_expire(self) -> None:
        self.commit((delete("Item", numbered(n)) for n in self._expired), len(self._expired))
        self.has_members("Owner", _WEAK, items=self.rows)
        self.has_members("Owner", _MAPPED, items_by_name=self._fans)
        self.load(delete("Item", numbered(n)) for n in self._removed)

    @step("update a column beside many references")
    def beside(self) -> None:
        owners = _STRONG, _WEAK, _MAPPED
        edits = (mutate("Owner", ["count", "+=", 1], numbered(owners[n % 3])) for n in self._new)
        self.commit(edits, self.count)

    @step("update a row that many refer to", needs=["popular_delete"])
    def popular(self) -> None:
        star = self.rows
        self.prepare([tables.insert_item(star), update("Owner", {"items": uuid(star)}, _ARE_FANS)])
        edits = (update("Item", {"count": n + 1}, numbered(star)) for n in range(self.count))
        self.commit(edits, self.count)

    @step("delete a row that many refer to", needs=["popular"], size="rows")
    def popular_delete(self) -> None:
        self.commit([delete("Item", numbered(self.rows))], 1)
        self.holds("Owner", self._fans, _ARE_FANS, ["items", "==", set_of([])])

    @step("insert chains of rows by named UUIDs", needs=["tree_collect"], size="rows")
    def tree_insert(self) -> None:
        size = self.rows // 2 // _CHAIN * _CHAIN
        heads = set_of(["named-uuid", f"link{n}"] for n in range(0, size, _CHAIN))
        tree = [*map(_link, range(size)), insert("Owner", {"children": heads}, _TREE)]
        self.commit([tree], size + 1)
        self.holds("Child", 1, ["name", "==", f"link{size - 1}"])

    @step("collect chains of rows", needs=["tree_insert"], size="rows")
    def tree_collect(self) -> None:
        self.commit([delete("Owner", numbered(_TREE))], 1)
        self.holds("Child", self.rows)


def _link(n: int) -> Operation:
    following = {"next": ["named-uuid", f"link{n + 1}"]} if (n + 1) % _CHAIN else {}
    return insert("Child", {"name": f"link{n}", **following}) | {"uuid-name": f"link{n}"}
