"""Finds the user's own code that an experiment runs, for its identity and for other machines."""

import contextlib
import modulefinder
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/etc", "/dev", "/proc", "/sys")
_SCRIPT_SUFFIXES = (".py", ".sh", ".bash", ".pl", ".rb", ".lua", ".jar")


def is_users_file(path: Path) -> bool:
    is_file = os.path.isfile(path)  # noqa: PTH113 (never raises)
    return is_file and not any(map(path.resolve().is_relative_to, _SYSTEM_FOLDERS))


def command_files(words: Sequence[str]) -> dict[str, Path]:
    """The user's own files in a controller's command, by the words that name them."""
    named = (word for index, word in enumerate(words) if index or "/" in word)
    paths = {word: Path(os.path.abspath(word)) for word in named}  # noqa: PTH100 (keeps links)
    return {word: path for word, path in paths.items() if is_users_file(path)}


def is_script(path: Path) -> bool:
    """Another file in a command may be its log, which changes with every run."""
    return path.suffix in _SCRIPT_SUFFIXES or os.access(path, os.X_OK)


class _Finder(modulefinder.ModuleFinder):
    def find_module(self, name: str, *where: Any, **more: Any) -> Any:
        try:
            return super().find_module(name, *where, **more)
        except AttributeError:  # It trips over a folder without __init__.py, such as ~/pox.
            raise ImportError(name) from None


def modules_beside(path: Path) -> list[Path]:
    """What a Python file imports from its own folder."""
    if path.suffix != ".py":
        return []
    finder = _Finder([str(path.parent)])
    with contextlib.suppress(SyntaxError, ValueError, ImportError):  # The trial will say why.
        finder.run_script(str(path))
    found = (getattr(module, "__file__", None) for module in finder.modules.values())
    return sorted(Path(file) for file in found if file)


def renamed(spec: Any, names: Mapping[str, str]) -> Any:
    """An experiment with other names for its files."""
    if isinstance(spec, dict):
        return {key: renamed(part, names) for key, part in spec.items()}
    if isinstance(spec, list):
        return [renamed(part, names) for part in spec]
    return names.get(spec, spec) if isinstance(spec, str) else spec
