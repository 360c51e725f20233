"""Doing nothing: what idle clients cost, and how soon one that has fallen silent is dropped."""

import contextlib
import select
import socket
import time

from ovslab.drivers.ovsdb import insert, request, update, uuid
from ovslab.drivers.ovsdb_client import ask_all
from ovslab.errors import MeasureError
from ovslab.observers.resources import Usage
from ovslab.results.model import Guard, Metric
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.driver import Driver, heap, step
from ovslab.workloads.ovsdb.subjects.monitors import monitor
from ovslab.workloads.step_trial import require

_TIMER = Guard(threshold_pct=20, least=100)
_METRICS = {
    "probe_ms": Metric(label="time until a silent client is probed", unit="ms", guard=_TIMER),
    "drop_ms": Metric(label="time until a silent client is dropped", unit="ms", guard=_TIMER),
    "idle_cpu_ms": Metric(
        label="CPU per idle second", unit="ms", guard=Guard(threshold_pct=75, least=5)
    ),
    "idle_wakeups": Metric(
        label="wake-ups per idle second", unit="", guard=Guard(threshold_pct=50, least=5)
    ),
    "idle_mb": heap("with idle clients"),
}
_ADDRESS = ("127.0.0.1", 6640)  # On the lab's own loopback.
_PROBE_MS = 1000  # The shortest that OVS allows.
_ROUND_SECONDS, _LONGEST_SECONDS, _SHORTEST_SECONDS = 0.01, 20, 2


class Idle(Driver):
    keeps_data = False

    @step("stay idle", size="clients", once=True, timed=False, metrics=_METRICS)
    def idle(self) -> None:
        """The silent client has a server to itself: any other wake-up could hide a missed timer."""
        with contextlib.closing(_silent_client(self)) as silent:
            self.load_items(self.rows)
            with self.crowd(self.options.clients) as crowd:
                ask_all(crowd, monitor("monitor_cond_since", initial=False))
                self.settle()
                self.lab.next_round()
                _wait(self, silent)
                self.add("idle_mb", self.heap_mb())
                # An idle cluster may have elected another leader, to which this is passed on.
                self.prepare(update("Item", {"note": "awake"}, ["serial", "==", 0]))
                self.service.catch_up()
                require(
                    "clients still served",
                    sum(b"awake" in heard for heard in ask_all(crowd)),
                    len(crowd),
                )


def _silent_client(db: Driver) -> socket.socket:
    lone = db.options.model_copy(update={"model": "standalone", "servers": 1})
    remote = f"--remote=db:{tables.DATABASE},{tables.DATABASE},listeners"
    db.serve(arguments=[remote], options=lone)
    listener = {"target": "ptcp:{1}:{0}".format(*_ADDRESS), "inactivity_probe": _PROBE_MS}
    db.prepare([insert("Listener", listener, 0), update(tables.DATABASE, {"listeners": uuid(0)})])
    return socket.socket()


def _wait(db: Driver, silent: socket.socket) -> None:
    """By the clock on the wall, so the two labs of a pair wait in the same seconds."""
    if not db.lab.processes.wait_for(lambda: silent.connect_ex(_ADDRESS) == 0):
        raise MeasureError("ovsdb-server does not listen on the TCP port that its database names.")
    silent.settimeout(db.lab.processes.patience)
    # A connection may get its probe interval only in the server's next pass, so it speaks twice.
    for _ in range(2):
        silent.sendall(request("echo"))
        silent.recv(4096)
    usages = [Usage(server.process.popen.pid, fresh_peak=False) for server in db.service.servers]
    start, used = time.monotonic(), db.daemons_cpu()
    seen: dict[str, float] = {}
    while (seconds := time.monotonic() - start) < (
        _SHORTEST_SECONDS if "drop_ms" in seen else _LONGEST_SECONDS
    ):
        if select.select([] if "drop_ms" in seen else [silent], [], [], _ROUND_SECONDS)[0]:
            message, elapsed = silent.recv(4096), 1e3 * (time.monotonic() - start)
            if b'"method":"echo"' in message:
                seen.setdefault("probe_ms", elapsed)
            elif not message:
                seen["drop_ms"] = elapsed
        db.lab.next_round()
    if "drop_ms" in seen and "probe_ms" not in seen:
        raise MeasureError("ovsdb-server dropped a silent client without probing it first.")
    for metric in ("probe_ms", "drop_ms"):
        db.add(metric, seen.get(metric, 1e3 * _LONGEST_SECONDS))
    cpu_ms = 1e3 * (db.daemons_cpu() - used)
    db.total_cpu_ms += cpu_ms
    db.add("idle_cpu_ms", cpu_ms / seconds)
    db.add("idle_wakeups", sum(usage.figures()["wakeups"] for usage in usages) / seconds)
