"""The host's end of a guest: boots it once for many labs, and notices when it panics or hangs."""

import atexit
import contextlib
import math
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

from ovslab.errors import MeasureError
from ovslab.lab.guest import qemu
from ovslab.lab.guest.agent import ALIVE, ENDED, MESSAGE, START, STOP
from ovslab.lab.host.abilities import Abilities
from ovslab.lab.installation import search_path
from ovslab.lab.sandbox.box import sandbox

_MOST_GUESTS = 3
_BOOT_SECONDS, _ANSWER_SECONDS = {True: 90, False: 240}, {True: 30, False: 90}  # By use of KVM.
_QUIET_SECONDS = 20  # Only then is it asked whether it lives, since that disturbs a trial.
_CONSOLE_CHARACTERS = 100_000
_guests: dict[tuple[Path, bool], "Guest"] = {}  # The one used last comes last.


class Guest(contextlib.ExitStack):
    """It boots while the caller goes on. `wait_until_up` must come before any other use."""

    def __init__(self, image: Path, favoured: bool) -> None:
        super().__init__()
        self.kvm, self.is_lost = qemu.uses_kvm(image), False
        self._abilities: Abilities | None = None
        self._port, theirs = Pipe()
        self.callback(self._port.close)
        with theirs:
            arguments, shared = (image, self.kvm, theirs.fileno()), [theirs.fileno()]
            box = sandbox(qemu.run, *arguments, descriptors=shared, favoured=favoured)
            self._box = self.enter_context(box)

    @property
    def console(self) -> str:
        return self._box.output()[-_CONSOLE_CHARACTERS:].replace("\r", "")

    @property
    def has_stopped(self) -> bool:
        return self._box.process.poll() is not None

    def wait_until_up(self) -> Abilities:
        if not self._abilities:
            if not (greeting := self.receive(seconds := _BOOT_SECONDS[self.kvm])):
                raise self.lose(f"did not boot in {seconds} s")
            self._abilities = pickle.loads(greeting)
        assert self._abilities
        return self._abilities

    def send(self, message: bytes) -> None:
        with contextlib.suppress(ConnectionError):  # The next `receive` reports it.
            self._port.send_bytes(message)

    def receive(self, seconds: float) -> bytes | None:
        try:
            return self._port.recv_bytes() if self._port.poll(seconds) else None
        except (EOFError, OSError):
            self._box.wait()
            raise self.lose("stopped") from None

    def listen(self, seconds: float) -> bytes | None:
        """The agent's next message about its lab. A long silence is checked for a hang."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0:
            if not (message := self.receive(min(left, _QUIET_SECONDS))):
                self.send(ALIVE)
                if not (message := self.receive(patience := _ANSWER_SECONDS[self.kvm])):
                    raise self.lose(f"hung: it gave no answer in {patience} s")
            if message != ALIVE:
                return message
        return None

    def lose(self, how: str) -> MeasureError:
        self.is_lost, lines = True, self.console.strip().splitlines() or [""]
        if panics := [line.partition("] ")[2] or line for line in lines if "Kernel panic" in line]:
            return MeasureError(f'the guest panicked: "{panics[0]}". See console.log.')
        return MeasureError(f'the guest {how}. Its console.log ends with "{lines[-1][:200]}".')


class GuestLab:
    """Stands for a `Sandbox`. A guest's failure shows in `receive`, and so breaks only a trial."""

    def __init__(self, guest: Guest, work: bytes, check: Callable[[Abilities], None]) -> None:
        self._guest, self._is_running = guest, False
        self._failure: MeasureError | None = None
        try:
            check(guest.wait_until_up())
        except MeasureError as error:
            self._failure = error
            return
        variables = {**os.environ, "PATH": search_path()}
        self._is_running = True
        guest.send(START + pickle.dumps((sys.path, variables, str(Path.cwd()), work)))

    def send(self, message: object) -> None:
        if self._is_running:
            self._guest.send(MESSAGE + pickle.dumps(message))

    def receive(self, seconds: float | None) -> Any:
        if self._failure:
            raise self._failure
        if not (message := self._guest.listen(seconds or math.inf)):
            raise MeasureError(f"the lab hung: no word from it in {seconds:.0f} s.")
        if message.startswith(ENDED):
            self._is_running, said = False, message[1:].decode(errors="replace").strip()
            raise MeasureError(f"the lab's process was killed or crashed. {said}".strip())
        return pickle.loads(message[1:])

    def logs(self) -> dict[str, str]:
        return {"console.log": self._guest.console}

    def hang_up(self) -> None:
        if self._is_running:
            self._guest.send(STOP)

    def wait(self) -> None:
        """A lab that cannot end leaves a kernel that is not fit for another."""
        guest = self._guest
        with contextlib.suppress(MeasureError):
            while self._is_running and not guest.is_lost:
                message = guest.receive(_ANSWER_SECONDS[guest.kvm])
                guest.is_lost = not message
                self._is_running = not (message and message.startswith(ENDED))
        self._is_running = False

    def close(self) -> None:
        self.hang_up()
        self.wait()


@atexit.register
def _shut_down(keep: int = 0) -> None:
    while len(_guests) > keep:
        _guests.pop(next(iter(_guests))).close()


@contextlib.contextmanager
def lab_in_guest(
    image: Path,
    check: Callable[[Abilities], None],
    function: Callable[..., None],
    *arguments: object,
    favoured: bool,
) -> Iterator[GuestLab]:
    """As `sandbox`, under another kernel. `check` raises if that lacks something."""
    key = image, favoured
    if key not in _guests:
        _shut_down(keep=_MOST_GUESTS - 1)
    if key in _guests and _guests[key].has_stopped:  # With the thread that booted it.
        _guests.pop(key).close()
    guest = _guests.pop(key, None) or Guest(image, favoured)
    with contextlib.ExitStack() as unless_it_is_fit:
        unless_it_is_fit.callback(guest.close)
        lab = GuestLab(guest, pickle.dumps((function, arguments)), check)
        yield lab
        lab.close()
        if not guest.is_lost:
            _guests[key] = guest
            unless_it_is_fit.pop_all()
