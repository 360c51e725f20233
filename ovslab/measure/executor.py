"""The interface of an executor, which runs builds and trials locally or on Dask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ovslab.builds import entries
from ovslab.builds.builder import Build
from ovslab.measure.keys import Variant
from ovslab.results.model import Record, Run, Trial
from ovslab.results.profile import Sampling

_LOG_CHARACTERS = 50_000


class Built(Record):
    """What came of building one commit."""

    commit: str
    clean: bool = False  # Asked for with nothing left over from another commit.
    digest: str = ""  # Equal for equal programs.
    failure: str | None = None
    compiled: bool = True  # False if it came from the cache.
    seconds: float = 0
    log: str = ""  # The end of the build's output.

    @classmethod
    def of(cls, commit: str, build: Build | entries.Record, compiled: bool, log: str) -> "Built":
        known = {name: getattr(build, name) for name in ("clean", "failure", "seconds")}
        end = log[-_LOG_CHARACTERS:]
        return cls(commit=commit, digest=build.digest or "", compiled=compiled, log=end, **known)


@dataclass(frozen=True)
class Order:
    """One trial of each build, all on the same machine."""

    number: int
    builds: tuple[Built, ...]
    variant: Variant
    anchors: tuple[Built, ...] = ()  # The experiment's `auto` choices must suit these too.
    left_out: tuple[str, ...] = ()  # Steps that its trials do not run.
    coverage: bool = False  # Whether its trials read OVS's coverage counters, which takes time.
    capture: bool = False  # Whether they also split up their pings, whatever the variant.
    longer: bool = False  # Whether they have twice the rounds.
    sampling: Sampling = field(default_factory=Sampling)  # For a variant that profiles.


@dataclass(frozen=True)
class Reading:
    """One finished trial of an order."""

    number: int
    commit: str
    trial: Trial
    machine: str = ""


class Executor(Protocol):
    """Results are yielded as they come, in any order, so that each can be saved at once."""

    @property
    def width(self) -> int:
        """How many orders can run at a time."""

    @property
    def one_machine(self) -> bool:
        """False makes every order a pair, so that machines meet only as ratios."""

    def cached(self, commits: Sequence[str]) -> set[str]:
        """Those that need no building."""

    def build_seconds(self, commit: str) -> float:
        """A guess at what building it would take now."""

    def build(self, commits: Sequence[str], clean: bool) -> Iterator[Built]:
        """A commit that does not build is a result, not an error."""

    def at_once(self, order: Order) -> int:
        """How many orders like this one take no longer than one does."""

    def measure(self, orders: Sequence[Order]) -> Iterator[Reading]:
        """A trial that breaks is yielded too, marked invalid."""

    def rest(self) -> None:
        """No order follows for now: end what stands by to start labs."""

    def new_runs(self, order: Order) -> list[Run]:
        """For each build, a run without trials: the experiment, the build and the machine."""
