"""What the user may choose about building. Fields left unset take the recipe's value."""

from dataclasses import dataclass
from typing import Literal, get_args

from ovslab.errors import InputError, suggest
from ovslab.units import format_duration

DEFAULT_CACHE_SIZE = 5_000_000_000
Role = Literal["ovs", "controller", "kernel"]


@dataclass(frozen=True)
class BuildOptions:
    recipe: str | None = None  # A name in the `bisect` catalog, or a path.
    configure_flags: tuple[str, ...] = ()  # Added after the recipe's.
    cflags: str | None = None
    patch: str | None = None  # The path of a patch for every commit.
    command: str | None = None  # A shell command that replaces the whole build.
    python: str | None = None  # The interpreter for trees that cannot use ours.
    dpdk: bool = False
    timeout: float | None = None  # Seconds for one build.
    cache: str | None = None
    cache_size: int | None = None  # Bytes.
    vary: Role = "ovs"  # Whose repository is built.
    ovs: str = "system"  # The fixed switch, where that is not OVS's.

    def __post_init__(self) -> None:
        if self.vary not in (roles := get_args(Role)):
            raise InputError(f'--vary: cannot vary "{self.vary}". {suggest(self.vary, roles)}')

    def for_another(self, role: Role) -> "BuildOptions":
        """The same cache, with none of the flags."""
        return BuildOptions(cache=self.cache, cache_size=self.cache_size, vary=role)

    def arguments(self) -> list[str]:
        """The command-line flags that give these options, for a command that repeats a run."""
        values = [
            ("--vary", None if self.vary == "ovs" else self.vary),
            ("--ovs", None if self.ovs == "system" else self.ovs),
            ("--recipe", self.recipe),
            *(("--configure-flag", flag) for flag in self.configure_flags),
            ("--cflags", self.cflags),
            ("--patch", self.patch),
            ("--build-command", self.command),
            ("--python", self.python),
            ("--build-timeout", None if self.timeout is None else format_duration(self.timeout)),
            ("--cache", self.cache),
            ("--cache-size", self.cache_size),
        ]
        flags = [f"{flag}={value}" for flag, value in values if value is not None]
        return [*flags, "--dpdk"] if self.dpdk else flags
