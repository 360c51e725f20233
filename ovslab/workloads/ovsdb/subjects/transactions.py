"""Transactions of every kind and size, beside a large table."""

from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.client import checked, exchange
from ovslab.workloads.ovsdb.driver import Driver, Subject, Turns, heap
from ovslab.workloads.ovsdb.protocol import (
    Operation,
    delete,
    insert,
    mutate,
    numbered,
    request,
    select,
    update,
    verify,
)
from ovslab.workloads.steps import require

_STEPS = {
    "insert": "insert rows one by one",
    "update": "update rows one by one",
    "mutate": "mutate rows one by one",
    "verify": "verify, update and commit durably",
    "concurrent": "commit from many clients",
    "refuse": "abort and refuse transactions",
    "delete": "delete rows one by one",
    "bulk_insert": "insert many rows at once",
    "bulk_update": "update many rows at once",
    "bulk_delete": "delete many rows at once",
    "wide_insert": "insert wide rows",
    "wide_update": "update a column of wide rows",
    "text": "store long strings",
    "text_read": "select long strings",
    "blocked": "let waiting transactions through",
    "lock": "take and release locks",
}
_PROSE = 'ip4.src == 10.0.0.0/8 && inport == "port\\1" && tcp.dst == {80, 443}; /* naïve */\n'
_PLAIN = "reg0[1] = 1; ct_commit { ct_mark.blocked = 0; }; next; "
_ROWS_PER_WIDE_ROW, _LINES, _READINGS = 5, 200, 8
_LONGEST_WAIT_MS = 3_600_000


def _run(db: Driver) -> Turns:
    db.serve()
    db.load(map(tables.insert_item, range(db.options.rows)))
    db.service.catch_up()  # Or the other servers hold a part of the rows that differs each time.
    db.add("loaded_mb", db.heap_mb())
    for run in range(1, db.options.runs + 1):
        yield from _small(db, run)
        yield from _bulk(db, run)
        yield from _large_rows(db, run)
        yield from _blocked(db, run)
        yield from _locks(db)
    db.holds("Item", db.options.rows)


def _small(db: Driver, run: int) -> Turns:
    rows, count = db.options.rows, db.options.operations
    new = range(rows, rows + count)
    yield from db.commit("insert", map(tables.insert_item, new), count)
    yield from db.commit(
        "update", (update("Item", {"note": "up"}, numbered(n)) for n in new), count
    )
    increment = ["count", "+=", 1]
    yield from db.commit("mutate", (mutate("Item", increment, numbered(n)) for n in new), count)
    ending: list[Operation] = [
        {"op": "comment", "comment": f"run {run}"},
        {"op": "commit", "durable": True},
    ]
    guarded = (
        [verify("Item", {"count": 1}, where), update("Item", {"count": 2}, where), *ending]
        for where in map(numbered, new)
    )
    yield from db.commit("verify", guarded, count)
    db.service.catch_up()
    # In a cluster they write through a follower, which must pass each commit to the leader.
    server = db.service.reader if db.options.model == "clustered" else db.service.writer
    with db.crowd(db.options.clients, server) as crowd:
        shares = {
            client: db.requests(
                mutate("Item", increment, numbered(n)) for n in new[i :: len(crowd)]
            )
            for i, client in enumerate(crowd)
        }
        yield from db.send("concurrent", shares, db.one_by_one)
        db.affected("concurrent", (client.take() for client in crowd), count)
    twin, abort = insert("Item", tables.item(0)), {"op": "abort"}
    doomed = ([delete("Item", numbered(n)), abort if n % 2 else twin] for n in new)
    yield from db.send("refuse", {db.client: db.requests(doomed)}, db.one_by_one)
    require("refused transactions", db.client.take().count(b'"error":"'), count)
    done = ["count", "==", 3]
    yield from db.commit("delete", (delete("Item", numbered(n), done) for n in new), count)


def _bulk(db: Driver, run: int) -> Turns:
    rows = db.options.rows
    new, are_new = range(rows, 2 * rows), ["serial", ">=", rows]
    yield from db.commit("bulk_insert", [[insert("Item", tables.item(n)) for n in new]], rows)
    yield from db.commit("bulk_update", [update("Item", {"count": run}, are_new)], rows)
    yield from db.commit("bulk_delete", [delete("Item", are_new)], rows)


def _large_rows(db: Driver, run: int) -> Turns:
    count = db.options.operations
    few = count // _ROWS_PER_WIDE_ROW
    db.prepare(delete("Wide"))
    yield from db.commit("wide_insert", map(tables.insert_wide, range(few)), few)
    edits = (update("Wide", {"c0": -1 - n}, numbered(n % few)) for n in range(count))
    yield from db.commit("wide_update", edits, count)
    texts = (f"{run} {n} {(_PLAIN if n % 2 else _PROSE) * _LINES}" for n in range(few))
    notes = (update("Item", {"note": text}, numbered(n)) for n, text in enumerate(texts))
    yield from db.commit("text", notes, few)
    db.service.catch_up()
    plain = (select("Item", numbered(n), columns=["note"]) for n in range(1, few, 2))
    with db.crowd(1) as (reader,):
        reading = _READINGS * list(plain)
        yield from db.commit("text_read", reading, len(reading), reader=reader)


def _blocked(db: Driver, run: int) -> Turns:
    """Each client waits for one row's value. The server tries them again at every commit."""
    gate, count = numbered(0), db.options.operations
    waiting = verify("Item", {"count": -run}, gate) | {"timeout": _LONGEST_WAIT_MS}
    asking = db.requests([[waiting, select("Item", gate, columns=["count"])]])
    others = (mutate("Item", ["count", "+=", 1], numbered(n)) for n in range(1, count))
    commits = db.requests([*others, update("Item", {"count": -run}, gate)])
    with db.crowd(db.options.clients, db.service.writer) as crowd:
        yield from db.sample(
            "blocked", lambda: exchange(dict.fromkeys(crowd, asking) | {db.client: commits}, True)
        )
        db.affected("blocked", (c.take() for c in (*crowd, db.client)), len(crowd) + count)


def _locks(db: Driver) -> Turns:
    count = db.options.operations
    asks = [request(method, f"lock{n}") for method in ("lock", "unlock") for n in range(count)]
    yield from db.send("lock", {db.client: asks})
    require("locks granted", checked(db.client.take()).count(b'"locked":true'), count)


SUBJECT = Subject(_run, _STEPS, {"loaded_mb": heap("with the rows loaded")})
