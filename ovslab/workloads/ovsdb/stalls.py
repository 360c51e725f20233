"""Notices when the servers sleep although a client waits: one has missed a wake-up.

Each request would then wait seconds for some timer, and the trial would not end. So we count the
stall and wake them.
"""

import socket
from collections.abc import Iterator, Sequence
from pathlib import Path

from ovslab.files import text_or_nothing
from ovslab.results.model import Guard, Metric
from ovslab.workloads.ovsdb.service import Server

METRIC = Metric(label="requests that stalled", unit="", guard=Guard(threshold_pct=100, least=3))
_FIRST_LOOK_SECONDS, _LONGEST_LOOK_SECONDS = 0.004, 0.25


def is_running(pid: int) -> bool:
    threads = Path(f"/proc/{pid}/task").glob("*/stat")
    return any(text_or_nothing(stat).rpartition(") ")[2].startswith("R") for stat in threads)


class Stalls:
    def __init__(self) -> None:
        self.count = 0

    def rouse(self, servers: Sequence[Server]) -> Iterator[float]:
        """The waits of one silence, for a `Client`."""
        seconds, used, is_counted = _FIRST_LOOK_SECONDS, None, False
        while True:
            yield seconds
            up = [server for server in servers if server.pid]
            before, used = used, sum(server.cpu_seconds() for server in up)
            if used == before and not any(is_running(server.pid or 0) for server in up):
                self.count += not is_counted
                is_counted = True
                for server in up:
                    with socket.socket(socket.AF_UNIX) as knock:
                        knock.setblocking(False)
                        knock.connect_ex(str(server.socket))
            seconds = min(2 * seconds, _LONGEST_LOOK_SECONDS)

    def warnings(self) -> list[str]:
        if not self.count:
            return []
        return [
            "The servers slept while a client waited, and we woke them. "
            "Left alone, those steps would have taken longer."
        ]
