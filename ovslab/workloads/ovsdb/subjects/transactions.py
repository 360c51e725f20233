"""Transactions of every kind and size, beside a large table."""

from ovslab.drivers.ovsdb import (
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
from ovslab.drivers.ovsdb_client import checked
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, heap, step
from ovslab.workloads.step_trial import require

_PROSE = 'ip4.src == 10.0.0.0/8 && inport == "port\\1" && tcp.dst == {80, 443}; /* naïve */\n'
_PLAIN = "reg0[1] = 1; ct_commit { ct_mark.blocked = 0; }; next; "
_ROWS_PER_WIDE_ROW, _LINES, _READINGS = 5, 200, 8
_LONGEST_WAIT_MS = 3_600_000


class Transactions(Driver):
    metrics = {"loaded_mb": heap("with the rows loaded")}

    def begin(self) -> None:
        self.load_items(self.rows)
        self.service.catch_up()  # Or the others hold a part of the rows that differs each time.
        self.add("loaded_mb", self.heap_mb())
        self._new, self._few = (
            range(self.rows, self.rows + self.count),
            self.count // _ROWS_PER_WIDE_ROW,
        )

    def end_run(self, is_last: bool) -> None:
        if is_last:
            self.holds("Item", self.rows)

    @step("insert rows one by one", needs=["delete"])
    def insert(self) -> None:
        self.commit(map(tables.insert_item, self._new), self.count)
        self._counted = 0  # What the column `count` of the new rows must be.

    @step("update rows one by one", needs=["insert"])
    def update(self) -> None:
        self.commit((update("Item", {"note": "up"}, numbered(n)) for n in self._new), self.count)

    @step("mutate rows one by one", needs=["insert"])
    def mutate(self) -> None:
        self.commit(map(_increment, self._new), self.count)
        self._counted += 1

    @step("verify, update and commit durably", needs=["insert"])
    def verify(self) -> None:
        old, new = {"count": self._counted}, {"count": self._counted + 1}
        ending: list[Operation] = [
            {"op": "comment", "comment": f"run {self.run + 1}"},
            {"op": "commit", "durable": True},
        ]
        rows = map(numbered, self._new)
        self.commit(
            ([verify("Item", old, n), update("Item", new, n), *ending] for n in rows), self.count
        )
        self._counted += 1

    @step("commit from many clients", needs=["insert"])
    def concurrent(self) -> None:
        """In a cluster they write through a follower, which passes each commit to the leader."""
        self.service.catch_up()
        server = self.service.reader if self.options.model == "clustered" else self.service.writer
        with self.crowd(self.options.clients, server) as crowd:
            shares = (map(_increment, self._new[i :: len(crowd)]) for i in range(len(crowd)))
            self.send(dict(zip(crowd, map(self.requests, shares), strict=True)), self.one_by_one)
            self.affected((client.take() for client in crowd), self.count)
        self._counted += 1

    @step("abort and refuse transactions", needs=["insert"])
    def refuse(self) -> None:
        twin, abort = insert("Item", tables.item(0)), {"op": "abort"}
        doomed = ([delete("Item", numbered(n)), abort if n % 2 else twin] for n in self._new)
        self.refused(doomed, self.count)

    @step("delete rows one by one", needs=["insert"])
    def delete(self) -> None:
        done = ["count", "==", self._counted]
        self.commit((delete("Item", numbered(n), done) for n in self._new), self.count)

    @step("insert many rows at once", needs=["bulk_delete"], size="rows")
    def bulk_insert(self) -> None:
        new = range(self.rows, 2 * self.rows)
        self.commit([[insert("Item", tables.item(n)) for n in new]], self.rows)

    @step("update many rows at once", needs=["bulk_insert"], size="rows")
    def bulk_update(self) -> None:
        are_new = ["serial", ">=", self.rows]
        self.commit([update("Item", {"count": self.run + 1}, are_new)], self.rows)

    @step("delete many rows at once", needs=["bulk_insert"], size="rows")
    def bulk_delete(self) -> None:
        self.commit([delete("Item", ["serial", ">=", self.rows])], self.rows)

    @step("insert wide rows")
    def wide_insert(self) -> None:
        self.prepare(delete("Wide"))
        self.commit(map(tables.insert_wide, range(self._few)), self._few)

    @step("update a column of wide rows", needs=["wide_insert"])
    def wide_update(self) -> None:
        edits = (update("Wide", {"c0": -1 - n}, numbered(n % self._few)) for n in range(self.count))
        self.commit(edits, self.count)

    @step("store long strings")
    def text(self) -> None:
        texts = (
            f"{self.run + 1} {n} {(_PLAIN if n % 2 else _PROSE) * _LINES}" for n in range(self._few)
        )
        notes = (update("Item", {"note": text}, numbered(n)) for n, text in enumerate(texts))
        self.commit(notes, self._few)

    @step("select long strings", needs=["text"])
    def text_read(self) -> None:
        self.service.catch_up()
        plain = [select("Item", numbered(n), columns=["note"]) for n in range(1, self._few, 2)]
        with self.crowd(1) as (reader,):
            self.commit(_READINGS * plain, _READINGS * len(plain), reader=reader)

    @step("let waiting transactions through")
    def blocked(self) -> None:
        """Each client waits for one row's value. The server tries them again at every commit."""
        gate, opened = numbered(0), {"count": -1 - self.run}
        waiting = verify("Item", opened, gate) | {"timeout": _LONGEST_WAIT_MS}
        asking = self.requests([[waiting, select("Item", gate, columns=["count"])]])
        commits = self.requests(
            [*map(_increment, range(1, self.count)), update("Item", opened, gate)]
        )
        with self.crowd(self.options.clients, self.service.writer) as crowd:
            self.send(dict.fromkeys(crowd, asking) | {self.client: commits}, one_by_one=True)
            self.affected((c.take() for c in (*crowd, self.client)), len(crowd) + self.count)

    @step("take and release locks")
    def lock(self) -> None:
        asks = [request(verb, f"lock{n}") for verb in ("lock", "unlock") for n in range(self.count)]
        self.send({self.client: asks})
        require("locks granted", checked(self.client.take()).count(b'"locked":true'), self.count)


def _increment(n: int) -> Operation:
    return mutate("Item", ["count", "+=", 1], numbered(n))
