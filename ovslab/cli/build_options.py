"""The flags that say how commits are built, for every command that takes REPO@REV.

    @with_build_options
    def run(experiment: str, *, build_options: BuildOptions) -> None: ...

Typer then sees one flag for each option, and the command receives them as one value.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar

import typer

from ovslab.builds.options import BuildOptions
from ovslab.errors import InputError
from ovslab.units import parse_duration, parse_size

T = TypeVar("T")


def _flag(name: str, metavar: str | None, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, show_default=False)


CacheFolder = Annotated[
    str | None,
    _flag("--cache", "DIR", "Keep builds here. Default: $OVSLAB_CACHE, or ~/.cache/ovslab."),
]
CacheSize = Annotated[
    str | None,
    _flag("--cache-size", "SIZE", "Prune the cache to this. Default: $OVSLAB_CACHE_SIZE, or 5GB."),
]


def options_from(
    recipe: Annotated[
        str | None, _flag("--recipe", "RECIPE", "A recipe's name or path; flags override it.")
    ] = None,
    configure_flag: Annotated[
        list[str] | None,
        _flag("--configure-flag", "FLAG", "Pass this to ./configure. May be repeated."),
    ] = None,
    cflags: Annotated[
        str | None, _flag("--cflags", "FLAGS", "The compiler's flags. Default: -O2.")
    ] = None,
    patch: Annotated[
        str | None, _flag("--patch", "FILE", "Apply this patch to every commit.")
    ] = None,
    build_command: Annotated[
        str | None, _flag("--build-command", "COMMAND", "Build with this shell command instead.")
    ] = None,
    python: Annotated[
        str | None, _flag("--python", "PATH", "The Python for old trees, if it is not found.")
    ] = None,
    dpdk: Annotated[bool, _flag("--dpdk", None, "Build with the installed DPDK.")] = False,
    build_timeout: Annotated[
        str | None, _flag("--build-timeout", "TIME", "Give up on a build after this. Default: 1h.")
    ] = None,
    cache: CacheFolder = None,
    cache_size: CacheSize = None,
) -> BuildOptions:
    return BuildOptions(
        recipe=recipe,
        configure_flags=tuple(configure_flag or ()),
        cflags=cflags,
        patch=patch,
        command=build_command,
        python=python,
        dpdk=dpdk,
        timeout=_parsed("--build-timeout", build_timeout, parse_duration),
        cache=cache,
        cache_size=_parsed("--cache-size", cache_size, parse_size),
    )


def with_build_options(command: Callable[..., T]) -> Callable[..., T]:
    """Turn a command's `build_options` parameter into the flags above."""
    flags = inspect.signature(options_from).parameters
    signature = inspect.signature(command, eval_str=True)
    parameters = [p for p in signature.parameters.values() if p.name != "build_options"]
    parameters += [flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags.values()]

    @functools.wraps(command)
    def wrapper(*args: Any, **kwargs: Any) -> T:
        chosen = {name: kwargs.pop(name) for name in flags if name in kwargs}
        return command(*args, **kwargs, build_options=options_from(**chosen))

    vars(wrapper)["__signature__"] = signature.replace(parameters=parameters)
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper


def _parsed(flag: str, text: str | None, parse: Callable[[str], T]) -> T | None:
    try:
        return None if text is None else parse(text)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None
