"""The C client library, which every daemon of OVS and OVN uses, as ovs-vsctl exercises it."""

import resource
from collections.abc import Generator, Iterator
from functools import partial
from pathlib import Path

from ovslab.lab import linux
from ovslab.results.model import Metric
from ovslab.workloads import steps
from ovslab.workloads.ovsdb import tables
from ovslab.workloads.ovsdb.client import PATIENCE_SECONDS
from ovslab.workloads.ovsdb.driver import Driver, Subject, Transaction, Turns, peak, step_metrics
from ovslab.workloads.ovsdb.protocol import (
    APART,
    Operation,
    insert,
    map_of,
    mutate,
    numbered,
    set_of,
    update,
    uuid,
)

_STEPS = {
    "fetch": "fetch and show the ports",
    "fetch_shared": "fetch rows that several others refer to",
    "list": "print a table",
    "add": "add many ports",
    "change": "change many ports",
    "delete": "delete many ports",
    "follow": "follow updates",
    "follow_sets": "follow small changes to a large set",
}
_ROOT = "Open_vSwitch"
_MEMBERS_PER_ROW, _OPERATIONS_PER_FOLLOWED_ONE = 10, 5
# Commands that make ovs-vsctl replicate those columns.
_OF_PORTS = (
    "-- --columns=ports list Bridge -- get Port p0 interfaces -- get Interface p0 external_ids"
)
_SHARERS = 2
_OF_SHARED = (
    "--columns=queues list QoS -- --columns=select_src_port list Mirror "
    "-- find Queue dscp=1 -- get Port p0 name"
)
_OF_SETS = "-- get NetFlow br0 active_timeout -- find NetFlow targets=none"


def _metrics() -> dict[str, Metric]:
    """A step's own CPU time is the server's. The client's would vanish in their sum."""
    usual = step_metrics(_STEPS)
    client = {
        f"{step}_client_cpu_ms": usual[f"{step}_cpu_ms"].model_copy(
            update={"label": f"client's CPU to {label}"}
        )
        for step, label in _STEPS.items()
    }
    followed = {step: label for step, label in _STEPS.items() if step.startswith("follow")}
    return client | {f"{s}_client_peak_mb": peak(f"of a client to {followed[s]}") for s in followed}


def _run(db: Driver) -> Turns:
    db.serve(db.lab.ovs.installation.schema)
    every = range(db.options.rows)
    rows = []
    for n in every:
        named = {"name": f"p{n}", "external_ids": map_of({"iface-id": tables.name(n)})}
        rows.append(insert("Interface", named | {"type": "internal", "ofport": n + 1}, n))
        rows.append(insert("Port", named | {"interfaces": uuid(n)}, APART + n))
    bridge = insert("Bridge", {"name": "br0", "ports": set_of(uuid(APART + n) for n in every)}, 0)
    db.prepare([*rows, bridge, update(_ROOT, {"bridges": uuid(0)})])
    addresses = set_of(map(tables.address, range(_MEMBERS_PER_ROW * db.options.rows)))
    large = insert("NetFlow", {"targets": addresses}, APART)
    db.prepare([large, update("Bridge", {"netflow": uuid(APART)})])
    db.prepare(_sharing(every))
    for run in range(db.options.runs):
        yield from _commands(db, run)
        yield from _follow(db, "follow", 2 * run + 1, _OF_PORTS, _port_changes(db, run))
        yield from _follow(db, "follow_sets", 2 * run + 2, _OF_SETS, _set_changes(db))


def _sharing(every: range) -> list[Operation]:
    """A row costs the client more if those that refer to it came first. The tables' names decide
    that, so there are several kinds of reference."""
    queues = map_of({n: uuid(2 * APART + n) for n in every})
    ports, mirrors = set_of(uuid(APART + n) for n in every), range(3 * APART, 3 * APART + _SHARERS)
    return [
        *(insert("Queue", {}, 2 * APART + n) for n in every),
        *(insert("QoS", {"type": "linux-htb", "queues": queues}) for _ in mirrors),
        *(insert("Mirror", {"name": f"m{n}", "select_src_port": ports}, n) for n in mirrors),
        update("Bridge", {"mirrors": set_of(map(uuid, mirrors))}),
    ]


def _vsctl(db: Driver, *words: str) -> list[str | Path]:
    program, socket = db.lab.ovs.installation.programs["ovs-vsctl"], db.service.writer.socket
    return [program, f"--db=unix:{socket}", "--no-wait", "-vsyslog:off", *words]


def _ended_cpu_seconds() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime


def _commands(db: Driver, run: int) -> Turns:
    rows, count = db.options.rows, db.options.operations

    def command(step: str, *words: str) -> Generator[None, None, str]:
        before = _ended_cpu_seconds()
        vsctl = partial(db.lab.processes.run, _vsctl(db, *words), seconds=PATIENCE_SECONDS)
        printed = yield from db.sample(step, vsctl)
        db.add(f"{step}_client_cpu_ms", 1e3 * (_ended_cpu_seconds() - before))
        return printed

    def each(*words: str) -> Iterator[str]:
        return (word.format(f"new{n}") for n in range(count) for word in ("--", *words))

    printed = yield from command("fetch", "show")
    steps.require("ports that were shown", printed.count(" Port "), rows)
    printed = yield from command("fetch_shared", "--", *_OF_SHARED.split())
    steps.require("queues that were shown", printed.count("="), _SHARERS * rows)
    printed = yield from command("list", "--columns=name,ofport,external_ids", "list", "Interface")
    steps.require("interfaces that were listed", printed.count("iface-id"), rows)
    yield from command("add", *each("add-port", "br0", "{}"))
    yield from command("change", *each("set", "Port", "{}", "tag=1", f"external_ids:run={run}"))
    db.holds("Port", count, ["tag", "==", 1])
    yield from command("delete", *each("del-port", "br0", "{}"))
    db.has_members("Bridge", 0, ports=rows)


def _port_changes(db: Driver, run: int) -> list[Transaction]:
    rows, count = db.options.rows, db.options.operations // _OPERATIONS_PER_FOLLOWED_ONE
    changes: list[Transaction] = []
    for n in range(rows, rows + count):
        port = [insert("Interface", {"name": f"p{n}"}, n)]
        port.append(insert("Port", {"name": f"p{n}", "interfaces": uuid(n)}, APART + n))
        changes += [
            [*port, mutate("Bridge", ["ports", "insert", uuid(APART + n)])],
            [
                update(
                    "Interface",
                    {"external_ids": map_of({"iface-id": f"{run}-{n}"})},
                    numbered(n - rows + 1),
                )
            ],
            [mutate("Bridge", ["ports", "delete", uuid(APART + n)])],
        ]
    return changes


def _set_changes(db: Driver) -> list[Transaction]:
    """As to an address set of OVN's."""
    return [
        mutate("NetFlow", ["targets", verb, tables.name(n)])
        for verb in ("insert", "delete")
        for n in range(2 * db.options.operations // _OPERATIONS_PER_FOLLOWED_ONE)
    ]


def _follow(db: Driver, step: str, last: int, replicate: str, changes: list[Transaction]) -> Turns:
    """While it waits for its condition, ovs-vsctl keeps its copy up to date, as a daemon does."""
    argv = _vsctl(db, "wait-until", _ROOT, ".", f"next_cfg={last}", *replicate.split())
    follower = db.lab.processes.start("ovs-vsctl", argv, essential=False)
    pid = follower.popen.pid
    requests, replies = db.requests(changes), []

    def change() -> None:
        for request in requests:  # One by one: it would take several in a single, cheaper pass.
            replies.append(db.client.ask(request))
            db.settle(pid)

    db.settle(pid)
    before = linux.cpu_seconds(pid)
    yield from db.sample(step, change)
    db.affected(step, replies, sum(len(c) if isinstance(c, list) else 1 for c in changes))
    db.add(f"{step}_client_cpu_ms", 1e3 * (linux.cpu_seconds(pid) - before))
    db.add(f"{step}_client_peak_mb", steps.memory_mb(pid, "VmHWM"))
    db.prepare(update(_ROOT, {"next_cfg": last}))
    db.lab.processes.wait_for(lambda: follower.popen.poll() is not None, PATIENCE_SECONDS)
    if follower.popen.returncode != 0:
        raise follower.blame("did not follow the database to its last change")


SUBJECT = Subject(_run, _STEPS, _metrics(), keeps_data=False, programs=("ovs-vsctl",))
