"""Finds the user's POX checkout and makes the command that runs components in it."""

import contextlib
import functools
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from ovslab import catalog
from ovslab.errors import InputError
from ovslab.files import invoking_user, user_path
from ovslab.lab.sandbox.processes import SCRATCH
from ovslab.schema.controller import BUILD, Controller

GET_POX = "git clone https://github.com/noxrepo/pox ~/pox"


def is_built(named: Path | None) -> bool:
    """Whether `--pox` names the controller's build, and so differs from commit to commit."""
    return BUILD in str(named)


def find(named: Path | None = None) -> Path | None:
    """The checkout from `--pox`, $POX_HOME or ~/pox. One that is named must be there."""
    for source, value in (("--pox", named), ("$POX_HOME", os.environ.get("POX_HOME"))):
        if value:
            folder = user_path(value).resolve()
            folder = folder.parent if folder.name == "pox.py" else folder
            if not (folder / "pox.py").is_file():
                raise InputError(f"{source}: no pox.py in {folder}. Get POX with `{GET_POX}`.")
            return folder
    home = invoking_user().home / "pox"
    return home if os.access(home / "pox.py", os.R_OK) else None


def why_not_starting(checkout: Path) -> str | None:
    """None if this Python can load POX's OpenFlow core."""
    code = "import pox.core; pox.core.initialize(); import pox.openflow.of_01, os; os._exit(0)"
    try:
        done = subprocess.run(
            [sys.executable, "-B", "-c", code],
            cwd=checkout,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=60,
        )
    except subprocess.TimeoutExpired:
        return "it hangs"
    return (done.stderr.strip().splitlines() or ["it exits"])[-1] if done.returncode else None


@functools.cache
def describe(checkout: Path) -> dict[str, str]:
    """Its commit is read from the files: git itself refuses root another user's repository."""
    import git

    try:
        commit = git.SymbolicReference.dereference_recursive(git.Repo(checkout), "HEAD")
    except (git.GitError, ValueError, OSError):
        commit = "unknown"
    return {"pox": str(checkout), "pox_commit": commit}


def flags(arguments: Mapping[str, str]) -> list[str]:
    """Switches, such as --transparent, take no value."""
    named = {key.lstrip("-"): value for key, value in arguments.items()}
    return [f"--{k}" if v == "true" else f"--{k}={v}" for k, v in named.items()]


def command(checkout: Path, spec: Controller, port: int) -> tuple[list[str], dict[str, str]]:
    """Arguments and environment. Call it inside the lab."""
    folders = [catalog.shipped("controllers"), SCRATCH]
    # -B: as root we would leave caches in the user's checkout that they cannot delete.
    argv = [sys.executable, "-B", "-u", str(checkout / "pox.py"), *flags(spec.options)]
    if spec.log_level:
        argv += ["log.level", f"--{spec.log_level.upper()}"]
    argv += ["openflow.of_01", "--address=127.0.0.1", f"--port={port}", "ovslab_nodelay"]
    if spec.ours:
        argv += ["ovslab_learning", f"--install_flows={spec.installs_flows}"]
    for index, component in enumerate(spec.loaded):
        name = component.name
        if (file := Path(name)).is_absolute():
            # Under its own name the file could lose to one of POX's, such as misc or log.
            name = f"component_{port}" + f"_{index}" * bool(index)
            with contextlib.suppress(FileExistsError):  # At a restart.
                (SCRATCH / f"{name}.py").symlink_to(file)
            folders.append(file.parent)
        argv += [name, *flags(component.args)]
    return argv, {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, folders))}
