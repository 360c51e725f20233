"""The stored form of a profile, and of the recordings of single trials that it is made from."""

import re
from typing import Literal, NamedTuple

from pydantic import Field

from ovslab.results.record import Record

DAEMONS = ("ovs-vswitchd", "ovsdb-server")
# In these a thread waits for its next job.
IDLE_CALL = re.compile(r"(.*_)?(e?p?poll(_wait)?|select|cond_(timed)?wait)(@.*)?")
# OVS's thin layer over the C library. To name one of these would tell nobody where to look.
THIN_WRAPPER = re.compile(
    r"x\w*alloc\w*|x2nrealloc|x(memdup0?|strdup|v?asprintf|clock_gettime|(nano)?sleep\w*)|"
    r"time_(\w*[mu]sec\w*|timespec__|now|wall|poll|init)|timespec_to_[mu]sec|poll_block|"
    r"ovs_(mutex|rwlock|spin)_\w+|xpthread_\w+|ovsthread_once_\w+"
)
Cause = Literal["work", "waiting", "unclear"]
Shape = Literal["leak", "growth", "plateau", "spike", "unclear"]
Kind = Literal["cpu", "asleep", "heap"]  # What a stack was doing. The heap is in MB, the rest ms.


class Sampling(NamedTuple):
    """How a trial is profiled."""

    period_us: int = 1000  # Of CPU time between samples. With 0, only memory is followed.
    nth_nap: int = 1  # One sleep in so many has its stack taken.
    heap_of: str = ""  # A daemon whose allocations are recorded, in place of all else.


class Frame(NamedTuple):
    name: str  # Empty where the program has no symbol for it.
    origin: Literal["program", "library", "kernel"] = "program"
    file: str = ""
    line: int = 0
    inlined: bool = False
    offset: int = 0  # In the daemon's file, until its line is looked up.


class Stack(NamedTuple):
    daemon: str
    thread: str
    frames: tuple[int, ...]  # Places in the recording's list, the outermost first.
    samples: int
    amount: float


class Recording(Record):
    """What the profilers saw of one trial."""

    frames: list[Frame] = []
    stacks: dict[Kind, list[Stack]] = {}
    resident_mb: dict[str, list[tuple[float, float]]] = {}  # By daemon, over seconds.
    taken_along_mb: dict[str, float] = {}  # The most that a daemon had when it was ended mid-trial.
    whole: bool = True  # If not, its samples are not used.
    notes: list[str] = []  # What could not be recorded, and why.


class Place(Record):
    """A function, and where it stands."""

    name: str
    daemon: str
    thread: str = ""
    file: str = ""
    line: int | None = None  # The one that changed most.
    call: str = ""  # What it calls, if that has most of the change and counts as its own.
    touched: bool = False  # Whether its source differs between the sides.
    callers: list[str] = []  # On the stack that changed most, the nearest first.


class Function(Place):
    """Its own time for each unit of work. In a run's profile, that is `head_ms`."""

    base_ms: float = 0
    head_ms: float


class Allocator(Place):
    """What it had allocated when its daemon's heap was largest."""

    base_mb: float
    head_mb: float


class Memory(Record):
    daemon: str
    shape: Shape
    sentence: str
    base_mb: list[float]  # Resident, at even steps from the start of sampling to its end.
    head_mb: list[float]
    allocators: list[Allocator] = []


class Profile(Record):
    cause: Cause = "unclear"
    findings: list[str] = []  # The cause and the place, in sentences with their figures.
    unit: str = "unit of work"
    trials: int = 0  # Of each side.
    samples: int = 0  # Of CPU time, on the side that has more.
    enough: bool = False  # Whether they sufficed to rank by.
    functions: list[Function] = []  # Those that clearly grew, by their growth.
    shrunk: list[Function] = []
    sleeps: list[Function] = []  # Where time asleep changed as the metric did, with work waiting.
    memory: Memory | None = None
    touched: list[str] = []  # The sampled functions whose source differs between the sides.
    folder: str = "profile"  # Of its folded stacks, within the result's folder.
    folded: dict[str, str] = Field(default={}, exclude=True)  # Those files, until they are saved.
    notes: list[str] = []  # What is missing, and how to get it.

    @property
    def places(self) -> list[Function]:
        """The first few of each list, the largest change first."""
        listed = [*self.sleeps[:2], *self.functions[:5], *self.shrunk[:5]]
        listed.sort(key=lambda function: -abs(function.head_ms - function.base_ms))
        return listed[:5]
