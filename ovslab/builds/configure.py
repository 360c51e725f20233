"""Takes a clean tree to a Makefile, redoing only the steps whose inputs changed.

What autoconf and configure generate is saved under a hash of all the files they read. So a
restored tree is the one that running them again would give, and counts as clean.
"""

import contextlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ovslab.builds.cache import fingerprint
from ovslab.builds.process import Steps
from ovslab.builds.worktree import WorkTree
from ovslab.files import make_folder, write_file

_SAVED_TREES = 16
# Answers about the toolchain, from tests that no commit can alter. A commit may change how
# it tests for a header or a function, so those are asked anew.
_TOOLCHAIN_ANSWER = re.compile(
    r"(lt_cv_|am_cv_|ovs_cv__W|ac_cv_(build|host|objext|safe_to_define\w+)=|"
    r"ac_cv_(prog_|path_|c_compiler|c_bigendian|c_undeclared|sys_)|"
    r"ac_cv_header_(std(io|lib|int)|strings?|inttypes|unistd|wchar|dlfcn|sys_(stat|types))_h=)"
    r"[^\n]*\}"
)


@dataclass(frozen=True)
class Inputs:
    """Hashes of what each step reads."""

    configure: str
    makefile: str

    @classmethod
    def of(cls, tree: WorkTree, files: dict[str, str], *settings: object) -> "Inputs":
        macros = [name for name in files if name.endswith((".ac", ".m4")) or name == "boot.sh"]
        text = "".join(_text_of(tree.source / name) for name in macros)
        # configure fills in the templates that it names, and runs the scripts.
        named = set(re.findall(r"[\w./-]+", text))
        scripts = [name for name in files if name.startswith("build-aux/") and name in named]
        templates = [name for name in files if name.endswith(".in") and name[:-3] in named]
        rules = [name for name in files if name.endswith((".am", ".mk")) and name != "manpages.mk"]
        return cls(
            fingerprint([(name, files[name]) for name in macros + scripts], settings),
            fingerprint([(name, files[name]) for name in rules + templates]),
        )


def configure(tree: WorkTree, steps: Steps, inputs: Inputs, flags: list[str]) -> None:
    saved = make_folder(tree.folder / "configured")
    exact = saved / f"{inputs.configure}-{inputs.makefile}.tar"
    if exact.exists():
        _restore(exact, steps)
        return
    if near := next(saved.glob(f"{inputs.configure}-*.tar"), None):
        _restore(near, steps)
        steps.run("automake", "--add-missing", "--copy")
    else:
        _generate_and_probe(tree, steps, flags)
    steps.run("./config.status")
    _save(tree, steps, exact)


def _generate_and_probe(tree: WorkTree, steps: Steps, flags: list[str]) -> None:
    """What boot.sh and configure do, but each tool once, and on two cores."""
    script = _text_of(tree.source / "configure.ac")
    if re.search(r"^(LT_INIT|AC_PROG_LIBTOOL)", script, re.MULTILINE):
        steps.run("libtoolize", "--copy", "--force", "--quiet")
    steps.run("aclocal", "-I", "m4")
    steps.run("autoconf")
    answers, private = tree.folder / "toolchain.cache", tree.source / "config.cache"
    write_file(private, _text_of(answers))
    probe = ["./configure", "--no-create", "--cache-file=config.cache", *flags]
    # configure looks for the helper scripts that automake installs; earlier runs left some.
    helpers = tree.folder / "helpers.tar"
    if helpers.exists():
        steps.run("tar", "-xf", str(helpers), "--skip-old-files")
        with steps.beside(*probe):
            _write_templates(steps)
    else:
        _write_templates(steps)
        _pack([name for name in tree.generated_files() if "build-aux/" in name], steps, helpers)
        steps.run(*probe)
    lines = _text_of(private).splitlines()
    write_file(answers, "".join(f"{line}\n" for line in lines if _TOOLCHAIN_ANSWER.fullmatch(line)))


def _write_templates(steps: Steps) -> None:
    steps.run("autoheader")
    steps.run("automake", "--add-missing", "--copy")


def _restore(archive: Path, steps: Steps) -> None:
    steps.run("tar", "-xf", str(archive))
    os.utime(archive)


def _save(tree: WorkTree, steps: Steps, archive: Path) -> None:
    _pack(tree.generated_files(), steps, archive)
    by_age = sorted(archive.parent.glob("*.tar"), key=lambda path: path.stat().st_mtime)
    for old in by_age[:-_SAVED_TREES]:
        old.unlink()


def _pack(names: list[str], steps: Steps, archive: Path) -> None:
    partial = archive.with_name("partial")
    steps.run("tar", "-cf", str(partial), "--", *names)
    partial.replace(archive)


def _text_of(path: Path) -> str:
    with contextlib.suppress(OSError):
        return path.read_text(errors="replace")
    return ""
