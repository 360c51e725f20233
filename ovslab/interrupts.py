"""Turns Ctrl-C, SIGTERM and a hang-up into one KeyboardInterrupt, at a moment when that is safe.

Ctrl-Z ends the labs before we stop: they are in sessions of their own, and would run on.
"""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import TypeVar

T = TypeVar("T")
_ECHO_SECONDS = 1  # A closed terminal, `sudo` and `timeout` each deliver one signal twice.
_RETRY_SECONDS = 0.01


@dataclass
class _State:
    last: float = -math.inf
    holding: bool = False
    held: bool = False


_state = _State()


def install() -> None:
    """A CI job's timeout or a closed terminal then ends us as Ctrl-C does, with results kept."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, _on_signal)
    # A script's background job starts with SIGINT ignored, yet must be able to stop in good order.
    signal.signal(signal.SIGINT, _on_signal)


@contextlib.contextmanager
def held() -> Iterator[None]:
    """The first interruption waits for the end of this block. A second does not."""
    outer, _state.holding = _state.holding, True
    try:
        yield
    finally:
        _state.holding = outer
    if _state.held and not outer:
        _state.held = False
        raise KeyboardInterrupt


class _Suspended(BaseException):
    pass


def again_after_suspension(work: Callable[[], T]) -> T:
    """Ctrl-Z breaks `work` off, so that it ends its labs and frees the machine. `fg` repeats it."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTSTP) != signal.SIG_DFL:
        return work()
    while True:
        try:
            try:
                signal.signal(signal.SIGTSTP, _on_suspension)
                return work()
            finally:
                signal.signal(signal.SIGTSTP, signal.SIG_DFL)
        except _Suspended:
            os.kill(os.getpid(), signal.SIGTSTP)


def _on_suspension(number: int, frame: FrameType | None) -> None:
    if signal.getsignal(signal.SIGTSTP) == signal.SIG_DFL:  # The work ended while we waited.
        os.kill(os.getpid(), signal.SIGTSTP)
    elif not _waits_for_import(_on_suspension, frame):
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)
        raise _Suspended


def _on_signal(number: int, frame: FrameType | None) -> None:
    if time.monotonic() - _state.last < _ECHO_SECONDS:
        return
    _state.last = time.monotonic()
    _interrupt(number, frame)


def _interrupt(_: int, frame: FrameType | None) -> None:
    if _state.holding and not _state.held:
        _state.held = True
        return
    if not _waits_for_import(_interrupt, frame):
        _state.last = time.monotonic()
        raise KeyboardInterrupt


def _waits_for_import(
    handler: Callable[[int, FrameType | None], None], frame: FrameType | None
) -> bool:
    """An import that is broken off leaves a C extension half made, and the next one crashes."""
    while frame:
        if frame.f_code.co_filename == "<frozen importlib._bootstrap>":
            signal.signal(signal.SIGALRM, handler)
            signal.setitimer(signal.ITIMER_REAL, _RETRY_SECONDS)
            return True
        frame = frame.f_back
    return False
