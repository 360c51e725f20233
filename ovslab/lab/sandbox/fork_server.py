"""Starts labs by forking one Python that has their modules. Importing them takes 0.3 s."""

import contextlib
import fcntl
import gc
import importlib
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from ovslab.errors import MeasureError
from ovslab.lab.sandbox import launcher, linux, priority

_MOST_DESCRIPTORS = 250  # In one message.


@dataclass(frozen=True)
class _Request:
    modules: Sequence[str]
    numbers: Sequence[int]  # That the descriptors which come with it are to have.
    caller: int
    environment: Mapping[str, str]
    favoured: bool


class Forked:
    """What a caller needs of `subprocess.Popen`, for a process that is the server's child."""

    def __init__(self, pid: int) -> None:
        self.pid, self._ended = pid, False
        self._handle = linux.open_process(pid)

    def poll(self) -> int | None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self.wait(0)
        return None

    def terminate(self) -> None:
        if self.poll() is None:  # The server reaps it only at our next request, so the id is its.
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGTERM)

    def wait(self, timeout: float | None = None) -> int:
        if not self._ended:
            waiting = select.poll()
            waiting.register(self._handle, select.POLLIN)
            if not waiting.poll(None if timeout is None else 1000 * timeout):
                raise subprocess.TimeoutExpired("lab", timeout or 0)
            self._ended = True
            os.close(self._handle)
        return 0


class ForkServer:
    """It ends when we close our end of its socket, however we die, and its labs end with it."""

    def __init__(self) -> None:
        self.modules: set[str] = set()  # To import before the next fork.
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
            )

    def fork(
        self,
        caller: int,
        output: int,
        shared: Sequence[int],
        env: Mapping[str, str],
        favoured: bool,
    ) -> Forked:
        """A launcher that has `caller` and the `shared` descriptors under the same numbers."""
        request = _Request(sorted(self.modules), [1, 2, caller, *shared], caller, env, favoured)
        with contextlib.suppress(ConnectionError):
            socket.send_fds(
                self._socket, [pickle.dumps(request)], [output, output, caller, *shared]
            )
            if pid := self._socket.recv(32):
                return Forked(int(pid))
        raise MeasureError("the process that starts the labs was killed. The same command resumes.")

    def close(self) -> None:
        self._socket.close()
        self._process.kill()
        self._process.wait()


def _serve(requests: socket.socket) -> None:
    while True:
        message, descriptors, _, _ = socket.recv_fds(requests, 1 << 20, _MOST_DESCRIPTORS)
        if not message:
            return
        request: _Request = pickle.loads(message)
        for name in request.modules:
            importlib.import_module(name)
        gc.freeze()
        with contextlib.suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not (pid := os.fork()):
            requests.close()
            _launch(request, descriptors)
        for descriptor in descriptors:
            os.close(descriptor)
        requests.send(b"%d" % pid)


def _launch(request: _Request, descriptors: list[int]) -> NoReturn:
    try:
        os.setsid()
        if request.favoured:
            priority.favour(os.getpid())
        # Out of the way first, since one may have the number that another is to get.
        free = max(*request.numbers, *descriptors) + 1
        copies = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, free) for descriptor in descriptors]
        for descriptor in descriptors:
            os.close(descriptor)
        for copy, number in zip(copies, request.numbers, strict=True):
            os.dup2(copy, number)
            os.close(copy)
        os.environ.clear()
        os.environ.update(request.environment)
        launcher.main(request.caller)
    except BaseException:
        traceback.print_exc()
    sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    with contextlib.suppress(ConnectionError):
        _serve(socket.socket(fileno=int(sys.argv[1])))
