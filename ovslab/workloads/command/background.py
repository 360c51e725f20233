"""Servers and load that run beside the measured part of a trial, and the proof that they did."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ovslab.lab.lab import Lab
from ovslab.results.model import Measurement
from ovslab.workloads.command.program import BackgroundProgram, Pair, Program
from ovslab.workloads.command.running import Running

START_SECONDS = 30
_LISTENING = {"tcp": "0A", "tcp6": "0A", "udp": "07", "udp6": "07"}
_IDLE_MBPS = 0.02


def longest_seconds(programs: Sequence[BackgroundProgram]) -> float:
    return sum(START_SECONDS + program.settle + 5 for program in programs)


def introduce(lab: Lab, programs: Sequence[Program], pair: Pair) -> None:
    """Static ARP entries between each program and its peers: a refresh would disturb samples."""
    talks = {(p.host_in(pair), peer) for p in programs for peer in p.peers(lab.network, pair)}
    for name, other in talks | {(b, a) for a, b in talks}:
        peer, device = lab.network.hosts[other], lab.wiring.ports[name][0].interface
        entry = [peer.address, "lladdr", str(peer.mac), "dev", device]
        with lab.inside(name):
            lab.processes.run(["ip", "neighbour", "replace", *entry])


@contextlib.contextmanager
def background(
    lab: Lab, programs: Sequence[BackgroundProgram], pair: Pair
) -> Iterator[Measurement]:
    """Starts them in order, and stops them when the block ends, which fills the measurement."""
    result = Measurement()
    started: list[tuple[BackgroundProgram, Running]] = []
    introduce(lab, programs, pair)
    try:
        for program in programs:
            started.append((program, Running(lab, program, pair)))
            _await(lab, *started[-1])
        loads = [p for p in programs if not p.once and p.peers(lab.network, pair)]
        senders = {program.host_in(pair) for program in loads}
        before, start = _traffic(lab, senders), time.monotonic()
        yield result
        if senders:
            rate = (_traffic(lab, senders) - before) * 8e-6 / (time.monotonic() - start)
            result.facts["background_mbps"] = round(rate, 3)
            if rate < _IDLE_MBPS:
                result.warnings.append("The background load moved next to no traffic. See its log.")
        _check_alive(started)
        for _, running in reversed(started):
            running.stop()
            result.samples += running.samples()
    finally:
        for _, running in started:
            running.log_output()


def _await(lab: Lab, program: BackgroundProgram, running: Running) -> None:
    port = program.port
    if program.once:
        running.finish(START_SECONDS, "Remove `once` if it is meant to go on")
    elif port:

        def listening() -> bool:
            return _listens(lab, running.host, port)

        lab.processes.wait_for(lambda: running.status is not None or listening(), START_SECONDS)
        if not listening():
            state = "" if running.status is None else f": it ended ({running.ending})"
            raise running.blame(f"does not listen on port {port}{state}")
    time.sleep(program.settle)


def _check_alive(started: list[tuple[BackgroundProgram, Running]]) -> None:
    """A server may end when its work is done. A load that ends leaves samples without load."""
    for program, running in started:
        if running.status:
            raise running.blame(f"failed ({running.ending})")
        if running.status == 0 and not (program.once or program.port):
            raise running.blame(
                "ended before the measurement did, which then had no load. "
                "Let it run until it is stopped, or mark a step of setup with `once: true`"
            )


def _table(lab: Lab, host: str, name: str) -> list[str]:
    with lab.inside(host), contextlib.suppress(FileNotFoundError):
        return Path("/proc/thread-self/net", name).read_text().splitlines()
    return []


def _listens(lab: Lab, host: str, port: int) -> bool:
    """Connecting to find out would use up a server that takes one client."""
    return any(
        int(fields[1][-4:], 16) == port and fields[3] == state
        for name, state in _LISTENING.items()
        for fields in map(str.split, _table(lab, host, name)[1:])
    )


def _traffic(lab: Lab, hosts: set[str]) -> int:
    """Bytes that these hosts have sent and received."""
    rows = (row.partition(":") for host in hosts for row in _table(lab, host, "dev")[2:])
    counters = (counts.split() for name, _, counts in rows if name.strip() != "lo")
    return sum(int(fields[0]) + int(fields[8]) for fields in counters)
