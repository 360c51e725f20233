"""What a subject's data costs afterwards: to replay, compact, reopen, convert and copy."""

import functools
from collections.abc import Callable, Mapping

from ovslab.drivers import ovsdb as protocol
from ovslab.errors import MeasureError
from ovslab.observers.resources import Usage
from ovslab.results.model import Metric
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, heap, peak, volume
from ovslab.workloads.ovsdb.options import Options
from ovslab.workloads.step_trial import require
from ovslab.workloads.steps import Step, cpu

_OF_THE_FILE = {
    "live_peak_mb": peak("before the steps of storage"),
    "file_mb": volume("size of the database file"),
}
_OF_COMPACTING = {
    "compacted_mb": heap("after compacting"),
    "compact_main_cpu_ms": cpu("compact, of the thread that serves clients"),
}
_MEGABYTE = 1024**2
_MOST_COMPACTED_RECORDS = 4  # The schema and the data; or a snapshot, a term and a vote.


def _stored(
    label: str,
    when: Callable[[Options], bool],
    needs: str = "file",
    more: Mapping[str, Metric] = {},
) -> Callable[[Callable[["Storage"], None]], Step]:
    """A step that also has a peak of memory."""

    def declare(method: Callable[["Storage"], None]) -> Step:
        highest = f"{method.__name__}_peak_mb"

        @functools.wraps(method)
        def with_peak(db: "Storage") -> None:
            method(db)
            db.add(highest, db.peak_mb())

        metrics = {highest: peak(f"to {label}"), **more}
        return Step(
            label, [needs], "rows", once=True, when=lambda o: o.storage and when(o), metrics=metrics
        )(with_peak)

    return declare


def _is_alone(options: Options) -> bool:
    """A server among others is not restarted: it would wait for their timers."""
    return options.has_one_server


class Storage(Driver):
    @Step(
        "look at the file", once=True, when=lambda o: o.storage, timed=False, metrics=_OF_THE_FILE
    )
    def file(self) -> None:
        self.add("live_peak_mb", self.peak_mb())
        self.service.catch_up()
        self.add("file_mb", self.service.servers[0].file.stat().st_size / _MEGABYTE)

    @_stored("open a file of transactions", _is_alone)
    def replay(self) -> None:
        self._restart()

    @_stored("compact the file", _is_alone, more=_OF_COMPACTING)
    def compact(self) -> None:
        server = self.service.writer
        usage = Usage(server.process.popen.pid, fresh_peak=False)
        with self.work():
            server.appctl("ovsdb-server/compact")
        self.add("compact_main_cpu_ms", usage.figures()["main"])
        self.add("compacted_mb", self.heap_mb())
        if (records := server.file.read_bytes().count(b"\nOVSDB ") + 1) > _MOST_COMPACTED_RECORDS:
            raise MeasureError(f"the compacted file still has {records:,} records.")

    @_stored("open a compacted file", _is_alone, needs="compact")
    def reopen(self) -> None:
        self._restart()

    @_stored("convert to a new schema", lambda o: o.model in ("standalone", "clustered"))
    def convert(self) -> None:
        conversion = protocol.request("convert", tables.DATABASE, tables.schema(revision=1))
        with self.crowd(1, self.service.writer) as (client,), self.work():
            client.ask(conversion)
        converted = self.read(protocol.select(tables.DATABASE, columns=["added0"]))
        require("rows with the new column", len(converted), 1)

    @_stored("bring up another server", lambda o: o.model != "standalone")
    def join(self) -> None:
        another = self.service.prepare_another()
        with self.work():
            self.service.start_and_wait(another)

    @_stored(
        "get the relays back after their connections drop",
        lambda o: o.model == "relay",
        needs="join",
    )
    def reattach(self) -> None:
        """A relay is a client of OVS's own making. One has had no update since it joined."""
        source, *relays = self.service.servers

        def connections() -> int:
            return sum(relay.process.output().count(": connected") for relay in relays)

        wanted = connections() + len(relays)
        with self.work():
            source.appctl("ovsdb-server/reconnect")
            # Asking the relays during their back-off would cost them more than the step does.
            if not self.lab.processes.wait_for(lambda: connections() >= wanted):
                raise relays[-1].process.blame("did not connect to its source again")
            self.service.catch_up()

    def _restart(self) -> None:
        first = self.service.servers[0]
        first.stop()
        with self.work():
            self.service.start_and_wait(first)
