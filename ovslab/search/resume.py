"""Chooses a search's folder: that of the same search, if one was left unfinished."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from ovslab.errors import InputError
from ovslab.files import locked_folder
from ovslab.results import store
from ovslab.search import journal


def folder_for(name: str, key: str, out: Path | None, fresh: bool = False) -> Path:
    """A finished search is never continued: running it again means measuring again."""
    parent = out or Path("results")
    for folder in [] if fresh else [parent, *sorted(parent.glob("bisect-*"), reverse=True)]:
        with contextlib.suppress(InputError):
            saved = store.read_document(folder)
            if saved.get("key") == key and not saved.get("finished"):
                return folder.resolve()
    return store.new_folder(f"bisect-{name}", out)


@contextlib.contextmanager
def claimed(folder: Path, key: str) -> Iterator[None]:
    """Keep a second search out of the folder, and another search's journal out of this one."""
    with locked_folder(folder, "the same search is running there now. Wait, or add --fresh."):
        if (folder / journal.FILE).exists() and store.read_document(folder).get("key") != key:
            raise InputError(f"{folder}: holds another search. Choose another folder.")
        yield
