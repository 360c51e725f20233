"""Ends a lab quickly.

The kernel waits an RCU grace period for each packet socket or tap that closes, and a dying process
closes its files one by one: 15 ms for every port of a userspace switch. So we take copies of those
files, kill their owners, and close the copies all at once.
"""

import contextlib
import os
import threading
from collections.abc import Iterable
from pathlib import Path

from ovslab.lab import linux
from ovslab.lab.processes import Process


def _slow_descriptors(pid: int) -> list[int]:
    rows = Path(f"/proc/{pid}/net/packet").read_text().splitlines()[1:]
    slow = {f"socket:[{row.split()[-1]}]" for row in rows} | {"/dev/net/tun"}
    return [int(fd.name) for fd in Path(f"/proc/{pid}/fd").iterdir() if str(fd.readlink()) in slow]


def hurry(owners: Iterable[Process]) -> None:
    """Only saves time: the namespace's end would do the same."""
    copies = []
    for owner in owners:
        with contextlib.suppress(OSError, AttributeError):  # Before Linux 5.6, or already dead.
            pidfd = os.pidfd_open(owner.popen.pid)
            for descriptor in _slow_descriptors(owner.popen.pid):
                copies.append(linux.borrow_descriptor(pidfd, descriptor))
        owner.popen.kill()
        owner.popen.wait()
    closers = [threading.Thread(target=os.close, args=[copy]) for copy in copies]
    for closer in closers:
        closer.start()
    for closer in closers:
        closer.join()
