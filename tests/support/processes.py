"""Starts ovslab so that every process which descends from it can be found again."""

import contextlib
import json
import os
import socket
import subprocess
import time
import uuid
from pathlib import Path

from tests.support.cli import OVSLAB


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(0.02)
    return found


def host_state():
    """What a lab must leave as it found it."""
    sysctls = ("net/core/wmem_max", "net/ipv4/neigh/default/gc_thresh1", "kernel/pty/max")
    return {
        "interfaces": socket.if_nameindex(),
        "mounts": Path("/proc/self/mountinfo").read_text(),
        "sysctls": [Path("/proc/sys", name).read_text() for name in sysctls],
    }


def marked(mark):
    """The command lines, by process id, of all that have this mark in their environment."""
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if mark.encode() in (process / "environ").read_bytes():
                found[int(process.name)] = (process / "cmdline").read_text().replace("\0", " ")
    return found


class Running:
    """`ovslab run ... --out FOLDER` in the background."""

    def __init__(self, *arguments, out="out", **environment):
        self.mark, self.out, self._before = uuid.uuid4().hex, Path(out), host_state()
        self.process = subprocess.Popen(
            [*OVSLAB, "run", *arguments, "--out", out],
            env={**os.environ, "TEST_MARK": self.mark, **environment},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            process_group=0,  # As a shell's job: the kernel does not stop an orphaned group.
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()

    def pid_of(self, words):
        return next((pid for pid, line in marked(self.mark).items() if words in line), None)

    def trials(self):
        file = self.out / "result.json"
        return json.loads(file.read_text())["trials"] if file.exists() else []

    def wait_for_sampling(self):
        """Until the first host has sent more packets than any warm-up here does."""

        def sampling():
            with contextlib.suppress(OSError, StopIteration):
                rows = Path(f"/proc/{self.pid_of('mininet:h1 ')}/net/dev").read_text().split("\n")
                return int(next(row for row in rows if "h1-eth0" in row).split()[10]) > 6

        wait_until(sampling)

    def finish(self, seconds=90):
        """The output, once the process has ended and nothing of it is left."""
        output, _ = self.process.communicate(timeout=seconds)
        wait_until(lambda: not marked(self.mark), 20)
        assert host_state() == self._before
        assert "Traceback" not in output, output
        return output
