"""Lets a lab start one command of the user's, such as a REST call, on the user's own network.

The command is fixed before the lab exists, and the lab can only say when. It runs once, as the
user who typed `sudo`, and ends with the lab at the latest.

Usage: python -m ovslab.lab.sandbox.trigger DESCRIPTOR PROGRAM [ARGUMENT...]
"""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence

from ovslab.errors import MeasureError
from ovslab.files import invoking_user
from ovslab.lab.sandbox.box import light_python

_KEPT_OUTPUT = 4000
_READY_SECONDS = 60


@contextlib.contextmanager
def standing_by(argv: Sequence[str]) -> Iterator[int]:
    """Yields the descriptor for a `Trigger`. The command gets the network that we are in now."""
    ours, labs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours:
        process = subprocess.Popen(
            light_python("ovslab.lab.sandbox.trigger", ours.fileno(), *argv),
            stdin=subprocess.DEVNULL,
            pass_fds=[ours.fileno()],
            start_new_session=True,
        )
    try:
        yield labs.fileno()
    finally:
        labs.shutdown(socket.SHUT_RDWR)
        labs.close()
        process.wait()


class Trigger:
    """The lab's end."""

    def __init__(self, descriptor: int) -> None:
        self.started_at: float | None = None  # Monotonic, which is the same inside and out.
        self.seconds: float | None = None  # Once it has ended well.
        self._sock = socket.socket(fileno=os.dup(descriptor))
        self._sock.settimeout(_READY_SECONDS)
        self._sock.recv(1)
        self._sock.setblocking(False)

    def pull(self) -> None:
        self._sock.send(b".")

    def ended(self) -> bool:
        """Raises if it failed."""
        with contextlib.suppress(BlockingIOError):
            while self.seconds is None:
                news = json.loads(self._sock.recv(1 << 16) or '{"failure": "was killed"}')
                if "failure" in news:
                    raise MeasureError(f"workload.trigger {news['failure']}")
                self.started_at, self.seconds = news["started_at"], news.get("seconds")
        return self.seconds is not None


def _become_user() -> None:
    user = invoking_user()
    if user.uid != os.geteuid():
        os.environ.update(HOME=str(user.home), USER=user.name, LOGNAME=user.name)
        os.initgroups(user.name, user.gid)
        os.setgid(user.gid)
        os.setuid(user.uid)


def _output_until_exit(lab: socket.socket, command: "subprocess.Popen[bytes]") -> str:
    assert command.stdout
    output, sources = b"", [lab.fileno(), command.stdout.fileno()]
    while True:
        ended = command.poll() is not None
        readable = select.select(sources, [], [], 0 if ended else 0.01)[0]
        if lab.fileno() in readable:
            raise ConnectionError
        if readable:
            chunk = os.read(readable[0], 1 << 16)
            output = (output + chunk)[-_KEPT_OUTPUT:]
            sources = sources if chunk else sources[:1]
        if ended:
            return output.decode(errors="replace").strip()


def _serve(lab: socket.socket, argv: list[str]) -> None:
    def tell(**news: object) -> None:
        lab.send(json.dumps(news).encode())

    lab.send(b".")
    if not lab.recv(1):
        return
    tell(started_at=(start := time.monotonic()))
    try:
        command = subprocess.Popen(
            argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, start_new_session=True
        )
    except OSError as error:
        return tell(failure=f'cannot start "{argv[0]}": {error.strerror}. Check its name.')
    try:
        output = _output_until_exit(lab, command)
        if command.returncode:
            said = "".join(f"\n  {line[:300]}" for line in output.splitlines()[-8:])
            tell(failure=f"failed with exit status {command.returncode}.{said}")
        else:
            tell(started_at=start, seconds=time.monotonic() - start)
        lab.recv(1)  # What it left running may be the job.
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(command.pid, signal.SIGKILL)
        command.wait()


if __name__ == "__main__":
    _become_user()
    with contextlib.suppress(ConnectionError):
        _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
