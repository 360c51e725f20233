"""Work that leaves the database as it was, so that any memory which stays behind is a leak.

Each kind has fresh servers: a leak would hide in the memory that an earlier kind has freed.
"""

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator

from ovslab.drivers.ovsdb import (
    APART,
    Condition,
    delete,
    insert,
    map_of,
    mutate,
    numbered,
    request,
    select,
    set_of,
    update,
    uuid,
)
from ovslab.drivers.ovsdb_client import Client, checked
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, Transaction, heap, step
from ovslab.workloads.ovsdb.subjects.monitors import change_condition, monitor
from ovslab.workloads.step_trial import require
from ovslab.workloads.steps import Step

_ROWS = 100  # In the table, and in a row's sets. A small database lets a small leak show.
_BATCH, _CLAUSES = 10, 30
_OPERATIONS_PER_SLOW_ONE = 5


def _row_cycle(n: int) -> Iterator[Transaction]:
    yield tables.insert_item(n)
    yield update("Item", {"name": f"renamed-{n}", "options": map_of({"k": str(n)})}, numbered(n))
    yield delete("Item", numbered(n))


def _kind(label: str) -> Callable[[Callable[["Churn"], None]], Step]:
    def declare(churn: Callable[["Churn"], None]) -> Step:
        left = f"{churn.__name__.rstrip('_')}_mb"

        @functools.wraps(churn)
        def on_fresh_servers(db: "Churn") -> None:
            if hasattr(db, "service"):
                db.peak_mb()
                db.service.stop()
            db.load_items(_ROWS)
            db.service.catch_up()
            churn(db)
            db.holds("Item", _ROWS)
            db.add(left, db.heap_mb())

        return step(label, once=True, metrics={left: heap(f"left to {label}")})(on_fresh_servers)

    return declare


class Churn(Driver):
    keeps_data = False

    def _cycles(
        self,
        cycle: Callable[[int], Iterable[Transaction]],
        rows: int,
        count: int,
        readers: Iterable[Client] = (),
    ) -> None:
        """Each cycle affects so many rows. Its number is new in every run."""
        for run in range(self.options.runs):
            numbers = range(_ROWS + run * count, _ROWS + (run + 1) * count)
            self.commit((each for n in numbers for each in cycle(n)), rows * count)
            for client in readers:
                client.ask()

    @_kind("insert, update and delete rows")
    def rows_(self) -> None:
        self._cycles(_row_cycle, 3, self.count)

    @_kind("add and remove members")
    def members(self) -> None:
        def cycle(n: int) -> Iterator[Transaction]:
            names = [tables.name(_BATCH * n + k) for k in range(_BATCH)]
            yield [
                mutate("Bag", ["strings", "insert", set_of(names)]),
                mutate("Bag", ["pairs", "insert", map_of(dict.fromkeys(names, "value"))]),
            ]
            yield [
                mutate("Bag", [column, "delete", set_of(names)]) for column in ("strings", "pairs")
            ]

        self.prepare(insert("Bag", {"strings": set_of(map(tables.name, range(_ROWS)))}, 0))
        self._cycles(cycle, 4, self.count)
        self.has_members("Bag", 0, strings=_ROWS, pairs=0)

    @_kind("make and collect children")
    def strong(self) -> None:
        def cycle(n: int) -> Iterator[Transaction]:
            children = range(_BATCH * n, _BATCH * (n + 1))
            owner = insert("Owner", {"children": set_of(map(uuid, children))}, APART + n)
            yield [*(insert("Child", {"name": tables.name(c)}, c) for c in children), owner]
            yield delete("Owner", numbered(APART + n))

        self._cycles(cycle, _BATCH + 2, self.count // 2)
        self.holds("Child", 0)

    @_kind("make and end weak references")
    def weak(self) -> None:
        """A reference ends in three ways: with its target, by itself, and with its owner."""
        everything = [uuid(n) for n in range(_ROWS)]

        def cycle(n: int) -> Iterator[Transaction]:
            by_name = map_of({"new": uuid(n), "old": uuid(0)})
            owner = {"items": set_of([*everything, uuid(n)]), "items_by_name": by_name}
            yield [tables.insert_item(n), insert("Owner", owner, APART + n)]
            yield delete("Item", numbered(n))
            yield mutate(
                "Owner", ["items", "delete", set_of(everything[:_BATCH])], numbered(APART + n)
            )
            yield delete("Owner", numbered(APART + n))

        self._cycles(cycle, 5, self.count // 2)
        self.holds("Owner", 0)

    @_kind("change monitored rows")
    def monitored(self) -> None:
        with self.crowd(3) as crowd:
            methods = "monitor", "monitor_cond", "monitor_cond_since"
            for client, method in zip(crowd, methods, strict=True):
                client.ask(monitor(method))
            self._cycles(_row_cycle, 3, self.count // 2, crowd)
            self.prepare(update("Item", {"note": "last"}, numbered(0)))
            self.service.catch_up()
            require(
                "monitors that still work", sum(b'"last"' in c.ask() for c in crowd), len(crowd)
            )

    @_kind("select rows")
    def reads(self) -> None:
        def cycle(n: int) -> Iterator[Transaction]:
            row = n % _ROWS
            wheres = numbered(row), ["name", "==", tables.name(row)], ["serial", "==", row]
            yield [select("Item", where) for where in wheres]

        self._cycles(cycle, 3, self.count)

    @_kind("refuse transactions")
    def errors(self) -> None:
        failures = [
            {"op": "abort"},
            insert("Item", tables.item(0)),
            insert("Item", {"zone": "no number"}),
            insert("Owner", {"children": uuid(0)}),
        ]
        for _ in range(self.options.runs):
            doomed = (
                [tables.insert_item(_ROWS), failures[n % len(failures)]] for n in range(self.count)
            )
            self.refused(doomed, self.count)

    @_kind("change a condition")
    def conditions(self) -> None:
        """Each time, a long condition gains a clause, loses it, and is sent again unchanged."""
        standing: list[Condition] = [["serial", "==", -n] for n in range(1, _CLAUSES + 1)]
        with self.crowd(1) as (client,):
            client.ask(monitor("monitor_cond", standing))
            for run in range(self.options.runs):
                rows = ((run * self.count + n) % _ROWS for n in range(self.count))
                wider = ([*standing, numbered(n)] for n in rows)
                changes = [change_condition(c) for one in wider for c in (one, standing, standing)]
                self.send({client: changes}, one_by_one=True)
                require(
                    "rows that came into view",
                    checked(client.take()).count(b'"insert"'),
                    self.count,
                )

    @_kind("serve passing clients")
    def sessions(self) -> None:
        """Each leaves without a word, holding a monitor."""
        methods = "monitor", "monitor_cond", "monitor_cond_since"
        visits = [
            [request("get_schema", "_Server"), monitor(methods[n % len(methods)])]
            for n in range(self.count // _OPERATIONS_PER_SLOW_ONE)
        ]

        def visit(requests: list[bytes]) -> bytes:
            with contextlib.closing(self.connect()) as client:
                return client.ask(*requests)

        for _ in range(self.options.runs):
            with self.work():
                replies = list(map(visit, visits))
            rows = sum(reply.count(b'"name-') for reply in replies)
            require("rows that passing clients received", rows, len(visits) * _ROWS)
