"""What ties tests/stored to a release: the interface that it offered, and the repository and the
toolchain on which its searches were made."""

import inspect
from pathlib import Path

import typer

import ovslab
from ovslab.cli import build_app
from ovslab.commands.request import Request, Shared
from tests.support.repos import History

BRIEF = ["workload.count=7", "workload.interval=40ms"]


def stored_history(folder: Path) -> tuple[History, str]:
    """Nine commits, and the one from which the switch loads the library in $STALL_LIBRARY."""
    history = History(folder)
    history.commits(5)
    stall = {"src/ovs-vswitchd.sh": "export LD_PRELOAD=$STALL_LIBRARY"}
    culprit = history.commit("Doze off", stall)
    history.commits(3)
    return history, culprit


def use_stored_toolchain(monkeypatch) -> None:
    """A saved bisect is found by its compiler and platform too."""
    monkeypatch.setenv("CC", "echo stored")
    monkeypatch.setattr("platform.machine", lambda: "stored")
    monkeypatch.setattr("platform.libc_ver", lambda: ("", ""))


def _parameters(function) -> list[str]:
    def text(parameter):
        default = parameter.default
        if default is parameter.empty:
            return f"{parameter.kind.name} {parameter.name}"
        plain = isinstance(default, str | int | float | tuple | None)
        return f"{parameter.kind.name} {parameter.name}={default if plain else ...!r}"

    parameters = list(inspect.signature(function).parameters.values())
    if parameters and parameters[-1].name == "shared":
        request = inspect.signature(Request).parameters
        keyword = inspect.Parameter.KEYWORD_ONLY
        parameters += (request[name].replace(kind=keyword) for name in Shared.__annotations__)
    return list(map(text, parameters))


def _members(cls) -> dict[str, list[str]]:
    ours = [base for base in cls.__mro__ if base.__module__.startswith("ovslab")]
    names = {name for base in ours for name in (*vars(base), *inspect.get_annotations(base))}
    members = {name: getattr(cls, name, None) for name in sorted(names) if name[0] != "_"}
    return {
        f"{cls.__name__}.{name}": _parameters(member) if inspect.isroutine(member) else []
        for name, member in members.items()
    }


def _flags(name, command) -> dict[str, list[str]]:
    found = {name: [flag for p in command.params for flag in (*p.opts, *p.secondary_opts)]}
    for part, inner in getattr(command, "commands", {}).items():
        found |= _flags(f"{name} {part}", inner)
    return found


def interface() -> dict[str, dict[str, list[str]]]:
    """The parameters of each exported name and public member, and the flags of each command."""
    python = {}
    for name in ovslab.__all__:
        exported = getattr(ovslab, name)
        if inspect.isclass(exported):
            python |= {name: [], **_members(exported)}
        else:
            python[name] = _parameters(exported)
    python["BuildOptions"] = _parameters(ovslab.BuildOptions)
    return {"python": python, "flags": _flags("ovslab", typer.main.get_command(build_app()))}
