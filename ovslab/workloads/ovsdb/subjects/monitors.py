"""Many clients that monitor a table: their first copy of it, its updates, and coming back."""

import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from uuid import UUID

from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.client import Client, ask_all, checked, exchange
from ovslab.workloads.ovsdb.driver import Driver, Subject, Turns, heap, peak, volume
from ovslab.workloads.ovsdb.protocol import (
    Condition,
    delete,
    mutate,
    numbered,
    request,
    update,
)
from ovslab.workloads.steps import require

_STEPS = {
    "connect": "greet new clients",
    "snapshot": "send first copies by monitor",
    "notify": "send updates by monitor",
    "snapshot_cond": "send first copies by monitor_cond",
    "notify_cond": "send updates by monitor_cond",
    "snapshot_since": "send first copies by monitor_cond_since",
    "notify_since": "send updates by monitor_cond_since",
    "notify_bulk": "send one large update",
    "unwatched": "commit what no client monitors",
    "reconnect": "bring returning clients up to date",
    "snapshot_where": "send each client its own rows",
    "notify_where": "send each client its own updates",
    "condition_change": "change the clients' conditions",
    "clauses": "follow a condition of many clauses",
    "add_clause": "add one clause at a time to a long condition",
    "backlog": "commit while clients do not read",
}
_METRICS = {
    "snapshot_peak_mb": peak("to send first copies"),
    "monitoring_mb": heap("with clients monitoring"),
    "update_mb": volume("size of the updates"),
    "reconnect_mb": volume("size of what returning clients get"),
    "resync_mb": volume("size of what a client gets that left after a large update"),
}
_NO_TRANSACTION = str(UUID(int=0))
_TRANSACTION_ID = re.compile(rb'"params":\[0,"([-0-9a-f]{36})"')
_MEGABYTE = 1024**2
_CLIENTS_PER_OLD_ONE = 10
_MISSED = 10  # Transactions, while the clients were away. A server remembers up to 100.
_CLAUSES, _ADDED_CLAUSES = 100, 5
_FILLER = "x" * 4000


def monitor(
    method: str, where: Sequence[Condition] = (), initial: bool = True, since: str = _NO_TRANSACTION
) -> bytes:
    wanted = {"select": {"initial": initial}, **({"where": where} if where else {})}
    last = [since] if method == "monitor_cond_since" else []
    return request(method, tables.DATABASE, 0, {"Item": [wanted]}, *last)


def change_condition(where: Sequence[Condition]) -> bytes:
    return request("monitor_cond_change", 0, 0, {"Item": [{"where": where}]})


def _run(db: Driver) -> Turns:
    db.serve()
    db.load(map(tables.insert_item, range(db.options.rows)))
    steps = _Steps(db)
    for _ in range(db.options.runs):
        yield from steps.connect()
        yield from steps.older_methods()
        yield from steps.since()
        yield from steps.conditions()
        yield from steps.long_conditions()
        yield from steps.backlog()


def _received(clients: Iterable[Client], what: str, word: bytes, expected: int) -> list[bytes]:
    replies = [checked(client.take()) for client in clients]
    require(what, sum(reply.count(word) for reply in replies), expected)
    return replies


def _last_transaction(updates: bytes) -> str:
    return str(_TRANSACTION_ID.findall(updates)[-1].decode())


class _Steps:
    def __init__(self, db: Driver) -> None:
        self.db, self._stamps = db, 0
        self.rows, self.count = db.options.rows, db.options.operations
        self.clients = db.options.clients

    def _stamp(self) -> str:
        """A value that no row has had, by which its updates are counted."""
        self._stamps += 1
        return f"stamp-{self._stamps}-"

    def _heard(self, crowd: list[Client], stamp: str, expected: int) -> list[bytes]:
        """Clients read after the step, so that reading takes none of its time."""
        self.db.service.catch_up()
        exchange(dict.fromkeys(crowd, ()))
        return _received(crowd, "updates that clients received", stamp.encode(), expected)

    def _notify(self, step: str, crowd: list[Client], expected: int) -> Turns:
        stamp = self._stamp()
        edits = (update("Item", {"note": stamp}, numbered(n)) for n in range(self.count))
        yield from self.db.commit(step, edits, self.count)
        self.updates = self._heard(crowd, stamp, expected)

    def _fetch(self, step: str, crowd: list[Client], asking: Iterable[bytes], rows: int) -> Turns:
        self.db.service.catch_up()
        yield from self.db.send(step, {c: [one] for c, one in zip(crowd, asking, strict=False)})
        _received(crowd, f"rows that clients received in {step}", b'"name":', rows)

    def connect(self) -> Turns:
        """As the IDL does, before it asks for any data."""
        greeting = [
            request("get_schema", "_Server"),
            request("monitor_cond", "_Server", 1, {"Database": [{}]}),
            request("set_db_change_aware", True),
            request("get_schema", tables.DATABASE),
        ]

        def visit() -> list[Client]:
            crowd = [self.db.connect() for _ in range(self.clients)]
            exchange(dict.fromkeys(crowd, greeting))
            for client in crowd:
                client.close()
            return crowd

        crowd = yield from self.db.sample("connect", visit)
        _received(crowd, "schemas that clients received", b'"tables":', 2 * self.clients)

    def older_methods(self) -> Turns:
        """A few fetch the table, which costs far more than to follow it."""
        for method, suffix in (("monitor", ""), ("monitor_cond", "_cond")):
            with self.db.crowd(self.clients) as crowd:
                few = crowd[::_CLIENTS_PER_OLD_ONE]
                asking = monitor(method)
                yield from self._fetch(
                    f"snapshot{suffix}", few, repeat(asking), len(few) * self.rows
                )
                ask_all([c for c in crowd if c not in few], monitor(method, initial=False))
                yield from self._notify(f"notify{suffix}", crowd, self.clients * self.count)

    def since(self) -> Turns:
        db, asking = self.db, monitor("monitor_cond_since")
        with db.crowd(self.clients) as crowd:
            db.peak_mb()
            yield from self._fetch("snapshot_since", crowd, repeat(asking), len(crowd) * self.rows)
            db.add("snapshot_peak_mb", db.peak_mb())
            stamp = self._stamp()
            yield from db.commit("notify_bulk", [update("Item", {"note": stamp})], self.rows)
            self._resync(self._heard(crowd, stamp, self.clients * self.rows)[0])
            db.prepare(delete("Wide"), tables.insert_wide(0))
            edits = (mutate("Wide", ["c0", "+=", 1]) for _ in range(self.count))
            yield from db.commit("unwatched", edits, self.count)
            yield from self._notify("notify_since", crowd, self.clients * self.count)
            db.add("update_mb", len(self.updates[0]) / _MEGABYTE)
            db.add("monitoring_mb", db.heap_mb())
        yield from self._reconnect(_last_transaction(self.updates[0]))

    def _resync(self, updates: bytes) -> None:
        """It has missed nothing. But a history of bounded size may have let go of that update."""
        with self.db.crowd(1) as (client,):
            reply = client.ask(monitor("monitor_cond_since", since=_last_transaction(updates)))
        self.db.add("resync_mb", len(reply) / _MEGABYTE)

    def _reconnect(self, last: str) -> Turns:
        """Only a cluster and its relays keep a history. Others send the whole table again."""
        db, stamp = self.db, self._stamp()
        db.prepare(*(update("Item", {"note": stamp}, numbered(n)) for n in range(_MISSED)))
        db.service.catch_up()
        with db.crowd(self.clients) as crowd:
            asking = [monitor("monitor_cond_since", since=last)]
            yield from db.send("reconnect", dict.fromkeys(crowd, asking))
            replies = _received(crowd, "missed updates", stamp.encode(), self.clients * _MISSED)
        db.add("reconnect_mb", len(replies[0]) / _MEGABYTE)

    def conditions(self) -> Turns:
        def zone(client: int) -> list[Condition]:
            return [["zone", "==", client % tables.ZONES]]

        def among(rows: int, shift: int = 0) -> int:
            """How many of the first rows the clients follow, all together."""
            zones = ((client + shift) % tables.ZONES for client in range(self.clients))
            return sum(len(range(z, rows, tables.ZONES)) for z in zones)

        with self.db.crowd(self.clients) as crowd:
            yield from self._fetch(
                "snapshot_where",
                crowd,
                (monitor("monitor_cond_since", zone(n)) for n in range(self.clients)),
                among(self.rows),
            )
            yield from self._notify("notify_where", crowd, among(self.count))
            yield from self._fetch(
                "condition_change",
                crowd,
                (change_condition(zone(n + 1)) for n in range(self.clients)),
                among(self.rows, shift=1),
            )

    def long_conditions(self) -> Turns:
        with self.db.crowd(1) as (client,):
            clauses = [
                numbered(n) if n % 2 else ["name", "==", tables.name(n)]
                for n in range(self.rows // 2)
            ]
            third = len(clauses) // 3
            growing = [change_condition(clauses[:end]) for end in (2 * third, None)]
            yield from self.db.send(
                "clauses", {client: [monitor("monitor_cond", clauses[:third]), *growing]}, True
            )
            _received([client], "rows that the clauses chose", b'"name":', len(clauses))
        # The server can look up `==`, but must try each of these on every row.
        tagged = [["tags", "includes", tables.address(n)] for n in range(_CLAUSES + _ADDED_CLAUSES)]
        with self.db.crowd(1) as (client,):
            client.ask(monitor("monitor_cond", tagged[:_CLAUSES]))
            growing = [change_condition(tagged[: n + 1]) for n in range(_CLAUSES, len(tagged))]
            yield from self.db.send("add_clause", {client: growing}, True)
            _received([client], "rows that the added clauses chose", b'"name":', _ADDED_CLAUSES)

    def backlog(self) -> Turns:
        """Their sockets fill, and the server must keep and merge what it owes them."""
        db, stamp = self.db, self._stamp()
        with db.crowd(self.clients) as crowd:
            ask_all(crowd, monitor("monitor_cond", initial=False))
            hot = range(_MISSED)
            notes = [*(f"{n}{_FILLER}" for n in range(max(1, self.count // _MISSED))), stamp]
            edits = (update("Item", {"note": note}, numbered(n)) for note in notes for n in hot)
            yield from db.commit("backlog", edits, len(notes) * len(hot))
            self._heard(crowd, stamp, self.clients * len(hot))


SUBJECT = Subject(_run, _STEPS, _METRICS)
