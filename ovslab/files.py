"""Reading users' files, and writing files that belong to the user who typed `sudo`."""

import contextlib
import fcntl
import os
import pwd
import stat
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ovslab.errors import InputError, MeasureError
from ovslab.formats import unread_file
from ovslab.redaction import redacted

MEGABYTE = 1_000_000


@dataclass(frozen=True)
class User:
    uid: int
    gid: int
    name: str
    home: Path


def invoking_user() -> User:
    """Who typed the command, seen through `sudo`."""
    uid, gid = os.getuid(), os.getgid()
    if uid == 0 and os.environ.get("SUDO_UID", "").isdigit():
        uid, gid = int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", gid))
    try:
        entry = pwd.getpwuid(uid)
    except KeyError:
        return User(uid, gid, str(uid), Path.home())
    return User(uid, gid, entry.pw_name, Path.home() if uid == os.getuid() else Path(entry.pw_dir))


def user_path(text: str | os.PathLike[str]) -> Path:
    """A path in which `~` is the invoking user's home, not root's."""
    path = Path(text)
    if path.parts[:1] == ("~",):
        return invoking_user().home.joinpath(*path.parts[1:])
    return path


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise InputError(f"{path}: larger than the limit of {limit / MEGABYTE:g} MB. Split it.")
    return data


def read_text(path: Path, limit: int = 4 * MEGABYTE) -> str:
    """A user's text file, whatever its encoding and line ends."""
    from bs4.dammit import UnicodeDammit

    data = read_bytes(path, limit)
    if not data:  # The library would log that it could not decode it.
        return ""
    if unread := unread_file(path, data):
        raise InputError(unread)
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path}: a binary format that ovslab does not read. Give UTF-8 text.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def text_or_nothing(path: str | Path, last_bytes: int | None = None) -> str:
    """A file that a program wrote, or its end. Empty if it cannot be read."""
    with contextlib.suppress(OSError), Path(path).open("rb") as file:
        if last_bytes:
            file.seek(max(0, file.seek(0, os.SEEK_END) - last_bytes))
        return file.read().decode(errors="replace")
    return ""


def give_to_user(target: Path | int) -> None:
    user = invoking_user()
    if user.uid == os.geteuid():
        return
    # Some file systems (FAT, shared folders of a VM) have no owners to set.
    with contextlib.suppress(PermissionError):
        if isinstance(target, int):
            os.fchown(target, user.uid, user.gid)
        else:
            os.lchown(target, user.uid, user.gid)


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MeasureError(
            f"{path}: cannot write it: {error.strerror}. Free space or choose another folder."
        ) from None


def make_folder(path: Path) -> Path:
    """Create a folder and its parents; those we create belong to the user."""
    with _writing(path):
        for folder in [*reversed(path.parents), path]:
            if not folder.is_dir():
                folder.mkdir(exist_ok=True)
                give_to_user(folder)
    return path


@contextlib.contextmanager
def locked_folder(folder: Path, if_taken: str) -> Iterator[None]:
    """Keep other processes out of a folder; `if_taken` is the error if one is in it already."""
    descriptor = os.open(make_folder(folder), os.O_RDONLY | os.O_DIRECTORY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise MeasureError(f"{folder}: {if_taken}") from None
        yield
    finally:
        os.close(descriptor)


def append_line(path: Path, line: str) -> None:
    """It is on the disk when this returns. We may be root, so no link is followed."""
    make_folder(path.parent)
    flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NOFOLLOW
    with _writing(path), os.fdopen(os.open(path, flags, 0o644), "ab") as file:
        give_to_user(file.fileno())
        file.write(redacted(line).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def write_own_file(path: Path, content: str, mark: str) -> None:
    """For a name that the user did not choose. Only a file that holds `mark` is ours to replace."""
    if os.path.lexists(path) and mark not in text_or_nothing(path):
        raise InputError(
            f"{path}: is there already, and ovslab did not write it. Use another --out."
        )
    write_file(path, content)


def write_file(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, so that a crash or a full disk leaves the old one whole.

    Text loses the secrets in its URLs. Bytes are written as they are.
    """
    make_folder(path.parent)
    data = redacted(content).encode(errors="replace") if isinstance(content, str) else content
    with _writing(path):
        if path.exists() and not stat.S_ISREG(path.stat().st_mode):
            path.write_bytes(data)  # As root, a rename would replace /dev/null itself.
            return
        descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=".writing-")
        try:
            with os.fdopen(descriptor, "wb") as file:
                give_to_user(descriptor)
                os.fchmod(descriptor, 0o644)
                file.write(data)
                file.flush()
                os.fsync(descriptor)
            Path(temporary).replace(path)
        finally:
            Path(temporary).unlink(missing_ok=True)
