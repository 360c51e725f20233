"""Runs programs as the user who typed `sudo`, and build steps so that none outlives us."""

import contextlib
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ovslab.files import invoking_user

# Runs "$@" beside a watcher that kills the process group when our end of the pipe closes.
# The kernel closes it however we die, so even `kill -9` leaves no compiler running.
_GUARD = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) & "$@" 3<&-'


class StepFailed(Exception):
    """A step of a build ended badly; the log says why."""


class TimedOut(StepFailed):
    """A build ran past its time limit."""


def as_user() -> dict[str, Any]:
    """Arguments that make `subprocess` drop root's privileges."""
    user = invoking_user()
    if user.uid == os.geteuid():
        return {}
    groups = os.getgrouplist(user.name, user.gid)
    return {"user": user.uid, "group": user.gid, "extra_groups": groups}


def user_environment() -> dict[str, str]:
    user = invoking_user()
    environment = {**os.environ, "LC_ALL": "C", "LANGUAGE": "C"}
    if user.uid != os.geteuid():
        environment |= {"HOME": str(user.home), "USER": user.name, "LOGNAME": user.name}
    return environment


def output_of(*argv: str | Path) -> str | None:
    """What a quick program prints, or None if it does not run."""
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
            env=user_environment(),
            **as_user(),
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else os.fsdecode(done.stdout).strip()


@dataclass(frozen=True)
class Steps:
    """The steps of one build, which share a folder, a log and a deadline."""

    folder: Path
    environment: Mapping[str, str]
    log: Path
    deadline: float  # On the monotonic clock.

    def having(self, variables: Mapping[str, str]) -> "Steps":
        return replace(self, environment={**self.environment, **variables})

    def note(self, line: str) -> None:
        with self.log.open("a", errors="replace") as log:
            print(line, file=log)

    def run(self, *argv: str, name: str | None = None) -> None:
        with self.beside(*argv, name=name):
            pass

    @contextlib.contextmanager
    def beside(self, *argv: str, name: str | None = None) -> Iterator[None]:
        """Run a step while the body of the `with` runs, and wait for it afterwards."""
        self.note(f"$ {shlex.join(argv)}")
        with self._started(argv) as process:
            yield
            try:
                process.wait(max(0, self.deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                raise TimedOut(name or argv[0]) from None
        if process.returncode:
            raise StepFailed(f"{name or argv[0]} failed with status {process.returncode}")

    @contextlib.contextmanager
    def _started(self, argv: Sequence[str]) -> Iterator["subprocess.Popen[bytes]"]:
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                ["/bin/sh", "-c", _GUARD, "ovslab-build", *argv],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **as_user(),
            )
        with process:
            try:
                yield process
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
