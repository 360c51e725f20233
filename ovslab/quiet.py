"""The machine-wide lock that keeps measurements quiet: builds share it, a trial holds it alone."""

import contextlib
import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

from ovslab.errors import MeasureError
from ovslab.progress import SILENT, Progress


def building(progress: Progress = SILENT) -> AbstractContextManager[None]:
    """Hold this around work that would disturb a trial."""
    return _hold(fcntl.LOCK_SH, progress)


def measuring(progress: Progress = SILENT) -> AbstractContextManager[None]:
    """Hold this around a trial."""
    return _hold(fcntl.LOCK_EX, progress)


@contextlib.contextmanager
def _hold(mode: int, progress: Progress) -> Iterator[None]:
    folder = Path("/run/lock") if Path("/run/lock").is_dir() else Path(tempfile.gettempdir())
    path = os.environ.get("OVSLAB_LOCK") or str(folder / "ovslab.lock")
    with _opened(path) as lock:
        # flock is not fair: without a queue, overlapping builds would starve a trial.
        with _opened(f"{path}.queue") as queue:
            _acquire(queue, fcntl.LOCK_EX, progress)
            _acquire(lock, mode, progress)
        yield


def _acquire(descriptor: int, mode: int, progress: Progress) -> None:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        progress.status("waiting for another ovslab to finish its trial or build")
        fcntl.flock(descriptor, mode)


@contextlib.contextmanager
def _opened(path: str) -> Iterator[int]:
    try:
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o444)
        except FileExistsError:
            # In a sticky folder, O_CREAT is refused on another user's file, even to root.
            descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except OSError as error:
        raise MeasureError(
            f"{path}: cannot open the lock: {error.strerror}. Set OVSLAB_LOCK to a writable path."
        ) from None
    try:
        yield descriptor
    finally:
        os.close(descriptor)
