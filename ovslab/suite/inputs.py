"""Finds the user's files that a trial reads, so that an edit to one makes another experiment.

It reads commands and scripts, and runs nothing. A file is taken for an input unless the command
shows that it is written: measuring again costs only time, and an old answer may be wrong.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ovslab.files import text_or_nothing, user_path
from ovslab.schema import limits
from ovslab.suite.scripts import is_users_file

_WORD = re.compile(r"\d?&?>>?|[^\s\"'`;|&<>()=,@]+")
_WRITES_NEXT = re.compile(r"\d?&?>>?|tee|touch|-[ow]|of|--?[\w-]*(log|out|pid|write|save)[\w-]*")
_COMMAND_KEYS = ("command", "run", "trigger", "args", "options")
_OUTPUT_SUFFIXES = (".log", ".out", ".err", ".pid")


class Inputs:
    """`roots` are folders from which Python may import, besides a script's own."""

    def __init__(self, roots: Sequence[Path] = ()) -> None:
        search_path = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        self._roots = [*roots, *map(Path, search_path)]
        self._read: set[Path] = set()
        self._written: set[Path] = set()

    @property
    def files(self) -> set[Path]:
        return self._read - self._written

    def add_commands(self, spec: Any, is_command: bool = False) -> None:
        """All that are anywhere in a part of an experiment."""
        if isinstance(spec, dict):
            for key, part in spec.items():
                self.add_commands(part, is_command or key in _COMMAND_KEYS)
        elif is_command:
            self.add_words(" ".join(map(str, spec)) if isinstance(spec, list) else str(spec))
            for word in spec if isinstance(spec, list) else [spec]:
                if " " in str(word):  # A name with spaces.
                    self.add_file(user_path(str(word)))
        elif isinstance(spec, list):
            for part in spec:
                self.add_commands(part)

    def add_words(self, text: str, beside: Path | None = None) -> None:
        """Of a command, or of a script that lies in the folder `beside`."""
        words = _WORD.findall(text)
        for before, word in zip(["", *words], words, strict=False):
            paths = [user_path(word), *([beside / word.rpartition("/")[2]] if beside else [])]
            if before == "-m":
                self.add_module(word, [Path()])
            elif _WRITES_NEXT.fullmatch(before) or word.endswith(_OUTPUT_SUFFIXES):
                self._written.update(path.resolve() for path in filter(is_users_file, paths))
            elif before or "/" in word:  # A bare program comes from $PATH.
                for path in paths:
                    self.add_file(path)

    def add_file(self, path: Path, roots: Sequence[Path] = ()) -> None:
        """With all that it imports or names, if it is a script."""
        if not is_users_file(path) or (path := path.resolve()) in self._read:
            return
        self._read.add(path)
        text = text_or_nothing(path) if path.stat().st_size <= limits.FILE_BYTES else ""
        if path.suffix == ".py" or re.match(r"#!.*python", text):
            self._add_imports(text, path.parent, list(roots or [path.parent]))
        elif path.suffix in (".sh", ".bash") or text.startswith("#!"):
            self.add_words(re.sub(r"(?m)^\s*#.*", "", text), path.parent)

    def add_module(self, name: str, roots: Sequence[Path]) -> None:
        """With the packages that it lies in."""
        parts = name.split(".")
        if parts[0] == "ovslab":  # Our workloads have a version instead.
            return
        for root in (*roots, *self._roots):
            for end in range(1, len(parts) + 1):
                stem = root.joinpath(*parts[:end])
                for file in (Path(f"{stem}.py"), stem / "__init__.py", stem / "__main__.py"):
                    self.add_file(file, list(dict.fromkeys([root, *roots])))

    def _add_imports(self, source: str, folder: Path, roots: list[Path]) -> None:
        try:
            nodes = list(ast.walk(ast.parse(source)))
        except (SyntaxError, ValueError, RecursionError, MemoryError):  # The trial will say why.
            return
        texts = [n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str]
        if "sys.path" in source:
            named = (top / text for text in ["..", *texts] for top in (folder, Path()))
            roots += filter(os.path.isdir, named)
        for name, level in _imported(nodes):
            self.add_module(name, [folder / "/".join([".."] * (level - 1))] if level else roots)
        for text in texts if re.search("import_module|__import__", source) else ():
            if re.fullmatch(r"\w+(\.\w+)*", text):
                self.add_module(text, roots)


def _imported(nodes: Iterable[ast.AST]) -> Iterator[tuple[str, int]]:
    """Each name that may be a module, and how many dots stand before it."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from ((alias.name, 0) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = f"{node.module}." if node.module else ""
            yield from ((package + alias.name, node.level) for alias in node.names)
