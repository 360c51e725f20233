"""Rebuilds the pages of many results, and lists them on one."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from ovslab.errors import InputError
from ovslab.files import write_file
from ovslab.render.html import Page, page_of, render, write_report
from ovslab.results import store
from ovslab.results.model import Result


def rebuild(paths: Sequence[Path], out: Path | None) -> tuple[list[Path], Path | None, list[str]]:
    """The pages, the index if one is called for, and a warning for each unreadable result."""
    folders = list(dict.fromkeys(folder.resolve() for path in paths for folder in _results(path)))
    pages, warnings = {}, []
    for folder in folders:
        try:
            pages[write_report(folder)] = page_of(folder)
        except InputError as error:
            warnings.append(str(error))
    if not pages:
        raise InputError("\n".join(warnings))
    if len(paths) == 1 and store.is_result(paths[0]) and not out:
        return list(pages), None, warnings
    home = (out or Path(os.path.commonpath([folder.parent for folder in folders]))).resolve()
    newest_first = sorted(pages.items(), key=lambda item: item[1].result.created, reverse=True)
    entries = [(quote(os.path.relpath(file, home)), page) for file, page in newest_first]
    listing = Result(kind="index", name="results", warnings=warnings)
    index = Page("index.html.j2", listing, f"{len(pages)} results", context={"entries": entries})
    write_file(home / "index.html", render(index))
    return list(pages), home / "index.html", warnings


def _results(path: Path) -> list[Path]:
    if store.is_result(path):
        return [store.result_folder(path)]
    if inside := sorted(file.parent for file in path.glob("*/result.json")):
        return inside
    raise InputError(f"{path}: no saved result here. Give a folder that holds a result.json.")
