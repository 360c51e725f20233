"""Many clients that monitor a table: their first copy of it, its updates, and coming back."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from itertools import repeat
from uuid import UUID

from ovslab.drivers.ovsdb import (
    Condition,
    Operation,
    delete,
    mutate,
    numbered,
    request,
    update,
)
from ovslab.drivers.ovsdb_client import Client, ask_all, checked, exchange
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, heap, peak, step, volume
from ovslab.workloads.step_trial import require

_OF_SNAPSHOTS = {"snapshot_peak_mb": peak("to send first copies")}
_OF_RESYNC = {"resync_mb": volume("size of what a client gets that left after a large update")}
_OF_UPDATES = {
    "update_mb": volume("size of the updates"),
    "monitoring_mb": heap("with clients monitoring"),
}
_OF_RETURNS = {"reconnect_mb": volume("size of what returning clients get")}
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


def _received(clients: Iterable[Client], what: str, word: bytes, expected: int) -> list[bytes]:
    replies = [checked(client.take()) for client in clients]
    require(what, sum(reply.count(word) for reply in replies), expected)
    return replies


def _last_transaction(updates: bytes) -> str:
    return str(_TRANSACTION_ID.findall(updates)[-1].decode())


class Monitors(Driver):
    def begin(self) -> None:
        self.load_items(self.rows)
        self._clients, self._stamps = self.options.clients, 0
        self._connected = contextlib.ExitStack()

    def end_run(self, is_last: bool) -> None:
        self._connected.close()

    def _gather(self, count: int) -> list[Client]:
        """New clients, in place of those before. They stay for the steps that follow."""
        self._connected.close()
        self._crowd = self._connected.enter_context(self.crowd(count))
        return self._crowd

    def _stamp(self) -> str:
        """A value that no row has had, by which its updates are counted."""
        self._stamps += 1
        return f"stamp-{self._stamps}-"

    def _heard(self, stamp: str, expected: int) -> bytes:
        """What the first client did. They read after the work, to take none of its time."""
        self.service.catch_up()
        exchange(dict.fromkeys(self._crowd, ()))
        return _received(self._crowd, "updates that clients received", stamp.encode(), expected)[0]

    def _notify(self, expected: int) -> bytes:
        stamp = self._stamp()
        self.commit(_noting(stamp, self.count), self.count)
        return self._heard(stamp, expected)

    def _fetch(self, crowd: list[Client], asking: Iterable[bytes], rows: int) -> None:
        self.service.catch_up()
        self.send({client: [one] for client, one in zip(crowd, asking, strict=False)})
        _received(crowd, "rows that clients received", b'"name":', rows)

    def _few_fetch(self, method: str) -> None:
        """To fetch the table costs far more than to follow it."""
        few = self._gather(self._clients)[::_CLIENTS_PER_OLD_ONE]
        self._fetch(few, repeat(monitor(method)), len(few) * self.rows)
        ask_all([c for c in self._crowd if c not in few], monitor(method, initial=False))

    def _followed(self, rows: int, shift: int = 0) -> int:
        """How many of the first rows the clients follow all together, each in its zone."""
        zones = ((client + shift) % tables.ZONES for client in range(self._clients))
        return sum(len(range(zone, rows, tables.ZONES)) for zone in zones)

    @step("greet new clients", size="clients")
    def connect_(self) -> None:
        """As the IDL does, before it asks for any data."""
        greeting = [
            request("get_schema", "_Server"),
            request("monitor_cond", "_Server", 1, {"Database": [{}]}),
            request("set_db_change_aware", True),
            request("get_schema", tables.DATABASE),
        ]
        with self.work():
            crowd = [self.connect() for _ in range(self._clients)]
            exchange(dict.fromkeys(crowd, greeting))
            for client in crowd:
                client.close()
        _received(crowd, "schemas that clients received", b'"tables":', 2 * self._clients)

    @step("send first copies by monitor", size="rows")
    def snapshot(self) -> None:
        self._few_fetch("monitor")

    @step("send updates by monitor", needs=["snapshot"])
    def notify(self) -> None:
        self._notify(self._clients * self.count)

    @step("send first copies by monitor_cond", size="rows")
    def snapshot_cond(self) -> None:
        self._few_fetch("monitor_cond")

    @step("send updates by monitor_cond", needs=["snapshot_cond"])
    def notify_cond(self) -> None:
        self._notify(self._clients * self.count)

    @step("send first copies by monitor_cond_since", size="rows", metrics=_OF_SNAPSHOTS)
    def snapshot_since(self) -> None:
        crowd = self._gather(self._clients)
        self.peak_mb()
        self._fetch(crowd, repeat(monitor("monitor_cond_since")), len(crowd) * self.rows)
        self.add("snapshot_peak_mb", self.peak_mb())

    @step("send one large update", needs=["snapshot_since"], size="rows", metrics=_OF_RESYNC)
    def notify_bulk(self) -> None:
        stamp = self._stamp()
        self.commit([update("Item", {"note": stamp})], self.rows)
        last = _last_transaction(self._heard(stamp, self._clients * self.rows))
        # It has missed nothing. But a history of bounded size may have let go of that update.
        with self.crowd(1) as (client,):
            reply = client.ask(monitor("monitor_cond_since", since=last))
        self.add("resync_mb", len(reply) / _MEGABYTE)

    @step("commit what no client monitors", needs=["snapshot_since"])
    def unwatched(self) -> None:
        self.prepare(delete("Wide"), tables.insert_wide(0))
        self.commit([mutate("Wide", ["c0", "+=", 1])] * self.count, self.count)

    @step("send updates by monitor_cond_since", needs=["snapshot_since"], metrics=_OF_UPDATES)
    def notify_since(self) -> None:
        self._updates = self._notify(self._clients * self.count)
        self.add("update_mb", len(self._updates) / _MEGABYTE)
        self.add("monitoring_mb", self.heap_mb())

    @step(
        "bring returning clients up to date",
        needs=["notify_since"],
        size="clients",
        metrics=_OF_RETURNS,
    )
    def reconnect(self) -> None:
        """Only a cluster and its relays keep a history. Others send the whole table again."""
        self._connected.close()
        self.prepare(*_noting(stamp := self._stamp(), _MISSED))
        self.service.catch_up()
        asking = [monitor("monitor_cond_since", since=_last_transaction(self._updates))]
        self.send(dict.fromkeys(self._gather(self._clients), asking))
        replies = _received(self._crowd, "missed updates", stamp.encode(), self._clients * _MISSED)
        self.add("reconnect_mb", len(replies[0]) / _MEGABYTE)

    @step("send each client its own rows", size="rows")
    def snapshot_where(self) -> None:
        asking = (monitor("monitor_cond_since", _zone(n)) for n in range(self._clients))
        self._fetch(self._gather(self._clients), asking, self._followed(self.rows))

    @step("send each client its own updates", needs=["snapshot_where"])
    def notify_where(self) -> None:
        self._notify(self._followed(self.count))

    @step("change the clients' conditions", needs=["snapshot_where"], size="rows")
    def condition_change(self) -> None:
        asking = (change_condition(_zone(n + 1)) for n in range(self._clients))
        self._fetch(self._crowd, asking, self._followed(self.rows, shift=1))

    @step("follow a condition of many clauses", size="rows")
    def clauses(self) -> None:
        (client,), half = self._gather(1), range(self.rows // 2)
        clauses = [numbered(n) if n % 2 else ["name", "==", tables.name(n)] for n in half]
        third = len(clauses) // 3
        growing = [change_condition(clauses[:end]) for end in (2 * third, None)]
        self.send({client: [monitor("monitor_cond", clauses[:third]), *growing]}, one_by_one=True)
        _received([client], "rows that the clauses chose", b'"name":', len(clauses))

    @step("add one clause at a time to a long condition", size="rows")
    def add_clause(self) -> None:
        """The server can look up `==`, but must try each of these on every row."""
        tagged = [["tags", "includes", tables.address(n)] for n in range(_CLAUSES + _ADDED_CLAUSES)]
        (client,) = self._gather(1)
        client.ask(monitor("monitor_cond", tagged[:_CLAUSES]))
        growing = [change_condition(tagged[: n + 1]) for n in range(_CLAUSES, len(tagged))]
        self.send({client: growing}, one_by_one=True)
        _received([client], "rows that the added clauses chose", b'"name":', _ADDED_CLAUSES)

    @step("commit while clients do not read")
    def backlog(self) -> None:
        """Their sockets fill, and the server must keep and merge what it owes them."""
        ask_all(self._gather(self._clients), monitor("monitor_cond", initial=False))
        notes = [*(f"{n}{_FILLER}" for n in range(max(1, self.count // _MISSED))), self._stamp()]
        self.commit((one for note in notes for one in _noting(note, _MISSED)), len(notes) * _MISSED)
        self._heard(notes[-1], self._clients * _MISSED)


def _noting(note: str, rows: int) -> list[Operation]:
    return [update("Item", {"note": note}, numbered(n)) for n in range(rows)]


def _zone(client: int) -> list[Condition]:
    return [["zone", "==", client % tables.ZONES]]
