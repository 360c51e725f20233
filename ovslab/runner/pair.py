"""Runs a trial of one bench, or those of two benches together, with both labs up at once.

Light labs, which mostly wait, share one CPU by a timetable. Several pairs of them run abreast.
So do pairs of serial labs, each in its lane: a CPU of its own. Labs that search for leaks time
nothing, so they all run at once.
"""

import contextlib
import itertools
import os
import random
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ovslab import interrupts, quiet
from ovslab.errors import MeasureError
from ovslab.lab import machine
from ovslab.lab.fork_server import ForkServer
from ovslab.lab.observed import Observer
from ovslab.lab.placement import Placement
from ovslab.lab.sandbox import let_end
from ovslab.lab.turns import Seat, Slot
from ovslab.progress import SILENT, Progress
from ovslab.results.model import Trial

if TYPE_CHECKING:
    from ovslab.runner.bench import Bench

_THROTTLED_MS = 20
_FIRST_LABS, _MOST_LABS = 6, 12  # At a time: until their use of the CPU is known, and then.
_MOST_LANES = 3  # Most comparisons need no more pairs.
_MOST_HOSTS_ABREAST = 100  # In all their labs.
# Of the CPU that light labs share. Past it they would delay each other, and so hide a difference.
_MOST_SHARE, _PLANNED_SHARE = 0.3, 0.24
_APART = (
    "A side kept its CPU too busy to share it, so the sides took turns by whole trials. "
    "That is slower and less exact."
)


@dataclass(frozen=True)
class Group:
    """One trial of each bench: a pair, or a lone trial."""

    benches: Sequence["Bench"]
    observers: Sequence[Observer] = ()

    @property
    def light(self) -> bool:
        return self.is_timed and all(bench.light for bench in self.benches)

    @property
    def serial(self) -> bool:
        return self.is_timed and all(bench.serial for bench in self.benches)

    @property
    def is_timed(self) -> bool:
        return not all(bench.blueprint.ovs.find_leaks for bench in self.benches)

    @property
    def is_exclusive(self) -> bool:
        """Whether its labs must come one after the other.

        A remote controller cannot serve two with the same datapath ids. Guests cannot take turns.
        """
        return any(b.blueprint.has_remote_controller or b.blueprint.guest for b in self.benches)


class Labs(contextlib.ExitStack):
    """A group's labs. Entering starts their Pythons, which load while the caller goes on."""

    def __init__(self, group: Group, apart: bool = False, server: ForkServer | None = None) -> None:
        super().__init__()
        self._server = server
        self.group, self.benches, self.apart = group, group.benches, apart
        self.timetable = group.light and not apart

    def __enter__(self) -> "Labs":
        ends = socket.socketpair(type=socket.SOCK_SEQPACKET)
        seed, self.boxes = random.getrandbits(32), []
        with ends[0], ends[1], contextlib.ExitStack() as started:
            for index, bench in enumerate(self.benches):
                seat = Seat(ends[index].fileno(), index, seed, self.timetable, _longest(bench))
                takes_turns = len(self.benches) > 1 and self.group.is_timed
                observers = (*self.group.observers, *bench.options.observers)
                arguments = bench.plan.workload, observers, seat if takes_turns else None
                shared, placement = [seat.descriptor] * takes_turns, self._placement(bench)
                lab = bench.trial_lab(
                    *arguments, shared=shared, placement=placement, server=self._server
                )
                self.boxes.append(started.enter_context(lab))
            self.push(started.pop_all())
        return self

    def _placement(self, bench: "Bench") -> Placement:
        placement = bench.blueprint.placement
        is_unsafe = placement.light and not self.timetable
        return Placement("high") if is_unsafe else placement

    def bring_up(self) -> None:
        for box in self.boxes:
            box.send(None)

    def wait_until_up(self) -> None:
        self._broken = [self._receive(n, b.setup_seconds) for n, b in enumerate(self.benches)]

    def begin(self, first_slot: int, slots: int, lane: int) -> None:
        in_turns = Slot(lane=lane if self.group.serial else None)
        for index, box in enumerate(random.sample(self.boxes, len(self.boxes)), first_slot):
            box.send(Slot(index, slots) if self.timetable else in_turns)

    def trials(self) -> list[Trial]:
        limit = sum(map(_longest, self.benches))
        trials = [t or self._receive(n, limit) or Trial() for n, t in enumerate(self._broken)]
        for bench, box, trial in zip(self.benches, self.boxes, trials, strict=True):
            if (placement := self._placement(bench)) != bench.blueprint.placement:
                trial.environment = placement.environment
            trial.noise += [_APART] * self.apart
            if not bench.checked(trial).valid:
                trial.logs |= box.logs()
        return trials

    def _receive(self, index: int, seconds: float) -> Trial | None:
        try:
            answer: Trial | None = self.boxes[index].receive(seconds)
        except MeasureError as error:
            self.boxes[index].close()  # Or the other lab would wait for its turn.
            return Trial(valid=False, problems=[str(error)])
        return answer


def _longest(bench: "Bench") -> float:
    """Seconds, for which a lab may sample."""
    return (
        bench.plan.workload.longest_seconds()
        + 4 * bench.blueprint.settings.patience
        + bench.setup_seconds * any(event.restart for event in bench.blueprint.events)
    )


def run_labs(batch: Sequence[Labs]) -> list[list[Trial]]:
    start, throttled = time.monotonic(), machine.throttled_ms()
    *firsts, slots = itertools.accumulate((len(labs.benches) for labs in batch), initial=0)
    for labs in batch:
        labs.bring_up()
    for labs in batch:
        labs.wait_until_up()
    if batch[0].group.is_timed and not batch[0].timetable:
        machine.touch_free_memory()
    for lane, (labs, first) in enumerate(zip(batch, firsts, strict=True)):
        labs.begin(first, slots, lane)
    groups = [labs.trials() for labs in batch]
    let_end([box for labs in batch for box in labs.boxes])
    seconds, throttled = time.monotonic() - start, machine.throttled_ms() - throttled
    for trial in itertools.chain(*groups):
        trial.seconds["total"] = round(seconds / slots, 3)
        trial.machine["throttled_ms"] = round(throttled, 1)
        if throttled > _THROTTLED_MS:
            trial.warnings.append(
                "A CPU quota throttled the lab. Raise the container's or service's CPU limit."
            )
    return groups


class Pairs:
    """Runs group after group."""

    def __init__(self, progress: Progress = SILENT) -> None:
        self._progress = progress
        self._server: ForkServer | None = None
        self._shares: dict[str, float] = {}  # Of a CPU: the most that each bench last used.

    def abreast(self, group: Group) -> int:
        """How many such groups may run at a time."""
        if group.is_exclusive or any(bench.blueprint.events for bench in group.benches):
            return 1
        if not group.is_timed:
            return _MOST_LANES
        if not group.light:
            # Lone trials are compared with each other, so they must all meet the same CPU.
            has_lanes = group.serial and len(group.benches) > 1
            return min(_MOST_LANES, len(os.sched_getaffinity(0))) if has_lanes else 1
        hosts = sum(len(bench.blueprint.network.hosts) for bench in group.benches)
        share = self._share(group)
        labs = (_MOST_LABS if share else _FIRST_LABS) / max(1, len(group.benches))
        room = _PLANNED_SHARE / share if share else labs
        return max(1, int(min(labs, room, _MOST_HOSTS_ABREAST / (hosts or 1))))

    def measure(self, groups: Sequence[Group]) -> Iterator[list[Trial]]:
        left = list(groups)
        while left:
            batch = left[: min(map(self.abreast, left))]
            if trials := self._measure(batch):
                del left[: len(batch)]
                yield from trials

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = None

    def _measure(self, groups: Sequence[Group]) -> list[list[Trial]] | None:
        """None if the labs crowded their CPU: a busy side would hide by slowing the other."""

        def run() -> tuple[list[Labs], list[list[Trial]]]:
            with quiet.measuring(self._progress), contextlib.ExitStack() as stack:
                stack.push(lambda fault, *_: self.close() if fault else None)
                self._server = self._server or ForkServer()
                batch = [
                    stack.enter_context(Labs(group, self._is_too_busy(group), self._server))
                    for group in groups
                ]
                return batch, run_labs(batch)

        batch, results = interrupts.again_after_suspension(run)
        made = [dict(zip(a.benches, b, strict=True)) for a, b in zip(batch, results, strict=True)]
        named = [(_name(bench), t.cpu_share) for trials in made for bench, t in trials.items()]
        if batch[0].timetable:
            self._shares |= sorted(named)
        if batch[0].timetable and len(named) > 1 and sum(s for _, s in named) > _MOST_SHARE:
            return None
        return [[trials[b] for b in g.benches] for g, trials in zip(groups, made, strict=True)]

    def _share(self, group: Group) -> float:
        return sum(self._shares.get(_name(bench), 0) for bench in group.benches)

    def _is_too_busy(self, group: Group) -> bool:
        return len(group.benches) > 1 and self._share(group) > _MOST_SHARE


def _name(bench: "Bench") -> str:
    installation = bench.installation
    builds = installation.programs["ovs-vswitchd"], installation.companions
    return f"{builds} {bench.plan.experiment!r}"
