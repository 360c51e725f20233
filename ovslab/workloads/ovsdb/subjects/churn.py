"""Work that leaves the database as it was, so that any memory which stays behind is a leak.

Each kind has fresh servers: a leak would hide in the memory that an earlier kind has freed.
"""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.client import checked
from ovslab.workloads.ovsdb.driver import Driver, Subject, Transaction, Turns, heap
from ovslab.workloads.ovsdb.protocol import (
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
from ovslab.workloads.ovsdb.subjects.monitors import change_condition, monitor
from ovslab.workloads.steps import require

_ROWS = 100  # In the table, and in a row's sets. A small database lets a small leak show.
_BATCH, _CLAUSES = 10, 30
_OPERATIONS_PER_SLOW_ONE = 5


def _cycles(
    db: Driver, step: str, cycle: Callable[[int], Iterable[Transaction]], rows: int, count: int
) -> Turns:
    """Each cycle affects so many rows. Its number is new in every run."""
    for run in range(db.options.runs):
        numbers = range(_ROWS + run * count, _ROWS + (run + 1) * count)
        yield from db.commit(step, (each for n in numbers for each in cycle(n)), rows * count)


def _row_cycle(n: int) -> Iterator[Transaction]:
    yield tables.insert_item(n)
    yield update("Item", {"name": f"renamed-{n}", "options": map_of({"k": str(n)})}, numbered(n))
    yield delete("Item", numbered(n))


def _rows(db: Driver, count: int) -> Turns:
    yield from _cycles(db, "rows", _row_cycle, 3, count)


def _members(db: Driver, count: int) -> Turns:
    def cycle(n: int) -> Iterator[Transaction]:
        names = [tables.name(_BATCH * n + k) for k in range(_BATCH)]
        yield [
            mutate("Bag", ["strings", "insert", set_of(names)]),
            mutate("Bag", ["pairs", "insert", map_of(dict.fromkeys(names, "value"))]),
        ]
        yield [mutate("Bag", [column, "delete", set_of(names)]) for column in ("strings", "pairs")]

    db.prepare(insert("Bag", {"strings": set_of(map(tables.name, range(_ROWS)))}, 0))
    yield from _cycles(db, "members", cycle, 4, count)
    db.has_members("Bag", 0, strings=_ROWS, pairs=0)


def _strong(db: Driver, count: int) -> Turns:
    def cycle(n: int) -> Iterator[Transaction]:
        children = range(_BATCH * n, _BATCH * (n + 1))
        owner = insert("Owner", {"children": set_of(map(uuid, children))}, APART + n)
        yield [*(insert("Child", {"name": tables.name(c)}, c) for c in children), owner]
        yield delete("Owner", numbered(APART + n))

    yield from _cycles(db, "strong", cycle, _BATCH + 2, count // 2)
    db.holds("Child", 0)


def _weak(db: Driver, count: int) -> Turns:
    """A reference ends in three ways: with its target, by itself, and with its owner."""
    everything = [uuid(n) for n in range(_ROWS)]

    def cycle(n: int) -> Iterator[Transaction]:
        by_name = map_of({"new": uuid(n), "old": uuid(0)})
        owner = {"items": set_of([*everything, uuid(n)]), "items_by_name": by_name}
        yield [tables.insert_item(n), insert("Owner", owner, APART + n)]
        yield delete("Item", numbered(n))
        yield mutate("Owner", ["items", "delete", set_of(everything[:_BATCH])], numbered(APART + n))
        yield delete("Owner", numbered(APART + n))

    yield from _cycles(db, "weak", cycle, 5, count // 2)
    db.holds("Owner", 0)


def _monitored(db: Driver, count: int) -> Turns:
    with db.crowd(3) as crowd:
        methods = "monitor", "monitor_cond", "monitor_cond_since"
        for client, method in zip(crowd, methods, strict=True):
            client.ask(monitor(method))
        for _ in _cycles(db, "monitored", _row_cycle, 3, count // 2):
            for client in crowd:
                client.ask()
            yield
        db.prepare(update("Item", {"note": "last"}, numbered(0)))
        db.service.catch_up()
        require("monitors that still work", sum(b'"last"' in c.ask() for c in crowd), len(crowd))


def _reads(db: Driver, count: int) -> Turns:
    def cycle(n: int) -> Iterator[Transaction]:
        row = n % _ROWS
        wheres = numbered(row), ["name", "==", tables.name(row)], ["serial", "==", row]
        yield [select("Item", where) for where in wheres]

    yield from _cycles(db, "reads", cycle, 3, count)


def _errors(db: Driver, count: int) -> Turns:
    failures = [
        {"op": "abort"},
        insert("Item", tables.item(0)),
        insert("Item", {"zone": "no number"}),
        insert("Owner", {"children": uuid(0)}),
    ]
    for _ in range(db.options.runs):
        doomed = ([tables.insert_item(_ROWS), failures[n % len(failures)]] for n in range(count))
        yield from db.send("errors", {db.client: db.requests(doomed)}, db.one_by_one)
        require("refused transactions", db.client.take().count(b'"error":"'), count)


def _conditions(db: Driver, count: int) -> Turns:
    """Each time, a long condition gains a clause, loses it, and is sent again unchanged."""
    standing: list[Condition] = [["serial", "==", -n] for n in range(1, _CLAUSES + 1)]
    with db.crowd(1) as (client,):
        client.ask(monitor("monitor_cond", standing))
        for run in range(db.options.runs):
            rows = ((run * count + n) % _ROWS for n in range(count))
            wider = ([*standing, numbered(n)] for n in rows)
            changes = [change_condition(c) for one in wider for c in (one, standing, standing)]
            yield from db.send("conditions", {client: changes}, one_by_one=True)
            require("rows that came into view", checked(client.take()).count(b'"insert"'), count)


def _sessions(db: Driver, count: int) -> Turns:
    """Each leaves without a word, holding a monitor."""
    methods = "monitor", "monitor_cond", "monitor_cond_since"
    visits = [
        [request("get_schema", "_Server"), monitor(methods[n % len(methods)])]
        for n in range(count // _OPERATIONS_PER_SLOW_ONE)
    ]

    def visit(requests: list[bytes]) -> bytes:
        with contextlib.closing(db.connect()) as client:
            return client.ask(*requests)

    for _ in range(db.options.runs):
        replies = yield from db.sample("sessions", lambda: list(map(visit, visits)))
        rows = sum(reply.count(b'"name-') for reply in replies)
        require("rows that passing clients received", rows, len(visits) * _ROWS)


_KINDS = {
    "rows": (_rows, "insert, update and delete rows"),
    "members": (_members, "add and remove members"),
    "strong": (_strong, "make and collect children"),
    "weak": (_weak, "make and end weak references"),
    "monitored": (_monitored, "change monitored rows"),
    "reads": (_reads, "select rows"),
    "errors": (_errors, "refuse transactions"),
    "conditions": (_conditions, "change a condition"),
    "sessions": (_sessions, "serve passing clients"),
}


def _run(db: Driver) -> Turns:
    for index, (kind, (churn, _)) in enumerate(_KINDS.items()):
        if index:
            db.peak_mb()
            db.service.stop()
        db.serve()
        db.load(map(tables.insert_item, range(_ROWS)))
        db.service.catch_up()
        yield from churn(db, db.options.operations)
        db.holds("Item", _ROWS)
        db.add(f"{kind}_mb", db.heap_mb())


SUBJECT = Subject(
    _run,
    {kind: label for kind, (_, label) in _KINDS.items()},
    {f"{kind}_mb": heap(f"left to {label}") for kind, (_, label) in _KINDS.items()},
    keeps_data=False,
)
