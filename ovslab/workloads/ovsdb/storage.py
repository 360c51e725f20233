"""What a subject's data costs afterwards: to replay, compact, reopen, convert and copy."""

from functools import partial

from ovslab.errors import MeasureError
from ovslab.observers.resources import Usage
from ovslab.results.model import Metric
from ovslab.workloads import steps
from ovslab.workloads.ovsdb import protocol, tables
from ovslab.workloads.ovsdb.driver import Driver, Turns, heap, peak, volume
from ovslab.workloads.ovsdb.options import Options

_STEPS = {
    "replay": "open a file of transactions",
    "compact": "compact the file",
    "reopen": "open a compacted file",
    "join": "bring up another server",
    "reattach": "get the relays back after their connections drop",
    "convert": "convert to a new schema",
}
_MAIN_THREAD = steps.metrics_of({"it": "compact, of the thread that serves clients"})["it_cpu_ms"]
_MEGABYTE = 1024**2
_MOST_COMPACTED_RECORDS = 4  # The schema and the data; or a snapshot, a term and a vote.


def _steps(options: Options) -> list[str]:
    """A server among others is not restarted: it would wait for their timers."""
    names = ["replay", "compact", "reopen"] if options.has_one_server else []
    names += ["convert"] if options.model in ("standalone", "clustered") else []
    names += ["join"] if options.model != "standalone" else []
    return names + (["reattach"] if options.model == "relay" else [])


def metrics(options: Options) -> dict[str, Metric]:
    labels = {name: _STEPS[name] for name in _steps(options)}
    peaks = {f"{name}_peak_mb": peak(f"to {label}") for name, label in labels.items()}
    sizes = {"file_mb": volume("size of the database file")}
    if "compact" in labels:
        sizes["compacted_mb"] = heap("after compacting")
        sizes["compact_main_cpu_ms"] = _MAIN_THREAD
    return steps.metrics_of(labels) | peaks | sizes


def run(db: Driver) -> Turns:
    service, first = db.service, db.service.servers[0]
    service.catch_up()
    db.add("file_mb", first.file.stat().st_size / _MEGABYTE)
    for step in _steps(db.options):
        if step == "compact":
            yield from _compact(db)
        elif step == "convert":
            yield from _convert(db)
        elif step == "reattach":
            yield from _reattach(db)
        elif step == "join":
            yield from db.sample(step, partial(service.start_and_wait, service.prepare_another()))
        else:
            first.stop()
            yield from db.sample(step, partial(service.start_and_wait, first))
        db.add(f"{step}_peak_mb", db.peak_mb())


def _compact(db: Driver) -> Turns:
    server = db.service.writer
    usage = Usage(server.process.popen.pid, fresh_peak=False)
    yield from db.sample("compact", lambda: server.appctl("ovsdb-server/compact"))
    db.add("compact_main_cpu_ms", usage.figures()["main"])
    db.add("compacted_mb", db.heap_mb())
    if (records := server.file.read_bytes().count(b"\nOVSDB ") + 1) > _MOST_COMPACTED_RECORDS:
        raise MeasureError(f"the compacted file still has {records:,} records.")


def _reattach(db: Driver) -> Turns:
    """A relay is a client of OVS's own making. One of the two has had no update since it joined."""
    source, *relays = db.service.servers

    def connections() -> int:
        return sum(relay.process.output().count(": connected") for relay in relays)

    def drop_and_wait() -> None:
        source.appctl("ovsdb-server/reconnect")
        # Asking the relays during their back-off would cost them more than the step does.
        if not db.lab.processes.wait_for(lambda: connections() >= wanted):
            raise relays[-1].process.blame("did not connect to its source again")
        db.service.catch_up()

    wanted = connections() + len(relays)
    yield from db.sample("reattach", drop_and_wait)


def _convert(db: Driver) -> Turns:
    conversion = protocol.request("convert", tables.DATABASE, tables.schema(revision=1))
    with db.crowd(1, db.service.writer) as (client,):
        yield from db.sample("convert", lambda: client.ask(conversion))
    converted = db.read(protocol.select(tables.DATABASE, columns=["added0"]))
    steps.require("rows with the new column", len(converted), 1)
