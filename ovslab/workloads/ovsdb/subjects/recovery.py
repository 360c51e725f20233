"""A member of a cluster falls behind or dies, the leader leaves, and the quorum is lost."""

import re
import signal
import time
from functools import partial

from ovslab.errors import MeasureError
from ovslab.lab.ovs import accepts
from ovslab.results.model import Guard, Metric
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.client import PATIENCE_SECONDS
from ovslab.workloads.ovsdb.driver import Driver, Subject, Turns, peak
from ovslab.workloads.ovsdb.protocol import mutate, numbered, update
from ovslab.workloads.ovsdb.service import Server

_STEPS = {
    "lag": "outrun a member, which then catches up",
    "lag_snapshot": "bring back a member that needs a snapshot",
    "rejoin": "bring back a member that died",
}
_METRICS = {
    "lag_snapshot_peak_mb": peak("to send a member a snapshot"),
    "hand_over_ms": Metric(
        label="time without a leader when one exits",
        unit="ms",
        guard=Guard(threshold_pct=100, least=200),
    ),
    "leaderless_cpu_ms": Metric(
        label="CPU per second without a quorum", unit="ms", guard=Guard(threshold_pct=100, least=20)
    ),
}
_SHORTEST_TIMER_MS = 100
_CANDIDATE_SECONDS = 1.4  # A follower stands for election within its timer and one more second.
_ROUND_SECONDS = 0.02


def _run(db: Driver) -> Turns:
    db.serve()
    db.load(map(tables.insert_item, range(db.options.rows)))
    member = db.service.reader
    for run in range(db.options.runs):
        for step, outrun in ("lag", _lag), ("lag_snapshot", _lag_snapshot), ("rejoin", _rejoin):
            db.service.catch_up()
            db.peak_mb()
            note, oldest = f"{step} {run}", _oldest_entry(db, member)
            # All in one turn, since a pair's labs may stop and continue programs between turns.
            yield from db.sample(step, partial(outrun, db, member, note))
            if outrun is _lag_snapshot:
                db.add("lag_snapshot_peak_mb", db.peak_mb())
                if _oldest_entry(db, member) == oldest:
                    raise member.process.blame("caught up without a snapshot")
            db.holds("Item", db.options.operations, ["note", "==", note])
    yield from _hand_over(db)
    yield from _lose_quorum(db)


def _write(db: Driver, note: str) -> None:
    db.prepare(*(update("Item", {"note": note}, numbered(n)) for n in range(db.options.operations)))


def _lag(db: Driver, member: Server, note: str) -> None:
    member.process.popen.send_signal(signal.SIGSTOP)
    _write(db, note)
    member.process.popen.send_signal(signal.SIGCONT)
    db.service.catch_up()


def _lag_snapshot(db: Driver, member: Server, note: str) -> None:
    """One that was only stopped would find the missed entries in its socket."""
    member.stop()
    _write(db, note)
    db.service.writer.appctl("ovsdb-server/compact")
    _bring_back(db, member)


def _rejoin(db: Driver, member: Server, note: str) -> None:
    member.stop()
    _write(db, note)
    _bring_back(db, member)


def _bring_back(db: Driver, member: Server) -> None:
    """It hears of the leader only with a heartbeat or a commit, so we keep committing."""

    def knows_leader() -> bool:
        db.prepare(mutate("Item", ["count", "+=", 1], numbered(0)))
        return accepts(member.control) and _status(db, member, "Leader") != "unknown"

    member.start()
    if not db.lab.processes.wait_for(knows_leader, PATIENCE_SECONDS):
        raise member.process.blame("did not find its cluster again")
    db.service.catch_up()


def _oldest_entry(db: Driver, server: Server) -> str | None:
    """Of its log. A snapshot replaces those before it."""
    return _status(db, server, "Log")


def _hand_over(db: Driver) -> Turns:
    """A leader that exits names its successor, so nobody waits for the election timer."""
    service = db.service
    leader = _leader(db)
    db.settle()
    yield
    start = time.perf_counter()
    service.retire(leader, gently=True)
    service.catch_up()
    db.add("hand_over_ms", 1e3 * (time.perf_counter() - start))


def _lose_quorum(db: Driver) -> Turns:
    """By the clock on the wall, so the two labs of a pair wait in the same seconds."""
    service, leader = db.service, _leader(db)
    survivor = next(server for server in service.servers if server is not leader)
    yield
    leader.appctl("cluster/change-election-timer", service.database, str(_SHORTEST_TIMER_MS))
    if not db.lab.processes.wait_for(
        lambda: _status(db, survivor, "Election timer") == str(_SHORTEST_TIMER_MS)
    ):
        raise survivor.process.blame("did not take the new election timer")
    service.catch_up()  # A follower goes by the new timer from the leader's next word.
    for server in [server for server in service.servers if server is not survivor]:
        service.retire(server)
    start, used = time.monotonic(), survivor.cpu_seconds()
    while (seconds := time.monotonic() - start) < _CANDIDATE_SECONDS:
        time.sleep(_ROUND_SECONDS)
        yield
    db.add("leaderless_cpu_ms", 1e3 * (survivor.cpu_seconds() - used) / seconds)
    if _status(db, survivor, "Role") != "candidate":
        raise survivor.process.blame("does not stand for election, though it has no leader")


def _leader(db: Driver) -> Server:
    for server in db.service.servers:
        if _status(db, server, "Role") == "leader":
            return server
    raise MeasureError("the cluster has no leader.")


def _status(db: Driver, server: Server, key: str) -> str | None:
    status = server.appctl("cluster/status", db.service.database)
    found = re.search(rf"^{key}: \[?(\w+)", status, re.MULTILINE)
    return found[1] if found else None


SUBJECT = Subject(_run, _STEPS, _METRICS, keeps_data=False, fewest_members=3)
