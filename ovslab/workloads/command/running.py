"""One of the user's programs, running on a host of the lab or beside its switches."""

import contextlib
import os
import re
import resource
import select
import signal
import time
from pathlib import Path
from typing import Any

from ovslab.errors import MeasureError
from ovslab.files import MEGABYTE, give_to_user, invoking_user, text_or_nothing
from ovslab.lab.daemons.ovs import RUN_FOLDER, TOOLS_FOLDER
from ovslab.lab.lab import Lab
from ovslab.lab.sandbox.linux import open_process
from ovslab.lab.sandbox.processes import SCRATCH
from ovslab.results.model import Samples
from ovslab.workloads.command.program import Pair, Program

LARGEST_OUTPUT = 16 * MEGABYTE
LARGEST_FILE = 512 * MEGABYTE  # Output is kept in memory, so a program must not print forever.
_LOGGED_BYTES = 200_000
_GRACE_SECONDS = 2
_OTHER_TOOLS = re.compile(r"\b(?:ovs-dpctl|ovsdb-client|ovs-testcontroller)\b")


class Running:
    def __init__(self, lab: Lab, program: Program, pair: Pair) -> None:
        self.program, self.host = program, program.host_in(pair)
        for tool in set(_OTHER_TOOLS.findall(" ".join(program.command))):
            if not (TOOLS_FOLDER / tool).exists():
                lab.observed.warnings.append(
                    f"This build has no {tool}, so the system's ran. A change in it cannot show."
                )
        if program.is_beside_switch(lab.network, pair) and not _in_user_namespace():
            for socket in RUN_FOLDER.iterdir():  # Or OVS's tools would need root.
                give_to_user(socket)
        self._stdout = SCRATCH / f"program-{len(lab.processes.started)}.out"
        with self._stdout.open("wb") as file, lab.inside(self.host):
            options = _identity(program)
            self.started = time.monotonic()
            self.process = lab.processes.start(
                f"{program.name} on {self.host}",
                program.argv(lab.network, pair, lab.bridge),
                essential=False,
                stdout=file,
                **options,
            )
        with contextlib.suppress(OSError):  # It may have ended already.
            resource.prlimit(self.process.popen.pid, resource.RLIMIT_FSIZE, (LARGEST_FILE,) * 2)

    @property
    def status(self) -> int | None:
        return self.process.popen.poll()

    def wait(self, seconds: float) -> bool:
        """Whether it ended in time. Popen.wait would poll, and blur the duration."""
        if self.status is None:
            with os.fdopen(open_process(self.process.popen.pid), "rb") as ending:
                poller = select.poll()
                poller.register(ending)
                poller.poll(seconds * 1000)
        return self.status is not None

    def finish(self, seconds: float, remedy: str) -> float:
        """Wait for its success, and return the seconds that it ran."""
        ended = self.wait(seconds)
        duration = time.monotonic() - self.started
        if not ended:
            self.stop()
            raise self.blame(f"still ran after {seconds:g} s. {remedy}")
        if self.status:
            raise self.blame(f"failed ({self.ending})")
        return duration

    def stop(self) -> None:
        """Ctrl-C first, at which programs print their summaries."""
        for number in (signal.SIGINT, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.popen.pid, number)
            if self.wait(_GRACE_SECONDS):
                return

    @property
    def ending(self) -> str:
        status = self.status or 0
        return f"exit status {status}" if status >= 0 else str(signal.strsignal(-status))

    def samples(self) -> list[Samples]:
        if not self.program.extract:
            return []
        files = (self._stdout, self.process.log)
        if sum(file.stat().st_size for file in files) > LARGEST_OUTPUT:
            raise self.blame(f"printed more than the limit of {LARGEST_OUTPUT // MEGABYTE} MB")
        output, errors = (file.read_text(errors="replace") for file in files)
        samples = []
        for name, extraction in self.program.extract.items():
            try:
                samples.append(Samples(metric=name, values=extraction.values(output, errors)))
            except ValueError as error:
                raise self.blame(f"gave no {name}: {error}") from None
        return samples

    def log_output(self) -> None:
        """Moves the end of standard output into the log, which is saved with the trial."""
        if self._stdout.exists():
            both = text_or_nothing(self._stdout, _LOGGED_BYTES) + self.process.output()
            self.process.log.write_bytes(both.encode())
            self._stdout.unlink()

    def blame(self, what: str) -> MeasureError:
        self.log_output()
        return self.process.blame(what)


def _in_user_namespace() -> bool:
    """There, root already is the user and no other id exists."""
    return Path("/proc/self/uid_map").read_text().split()[2] == "1"


def _identity(program: Program) -> dict[str, Any]:
    """Options for Popen. Call it on the program's host."""
    # Numbers and words as patterns expect them, and Python's output as soon as it is printed.
    environment = {**os.environ, "LC_ALL": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
    user = invoking_user()
    if program.root or user.uid == 0 or _in_user_namespace():
        return {"env": environment}
    # This host's own setting, without which ping needs privileges.
    Path("/proc/sys/net/ipv4/ping_group_range").write_text(f"{user.gid} {user.gid}")
    return {
        "env": {**environment, "HOME": str(user.home), "USER": user.name, "LOGNAME": user.name},
        "user": user.uid,
        "group": user.gid,
        "extra_groups": os.getgrouplist(user.name, user.gid),
    }
