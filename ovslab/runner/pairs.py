"""Runs pairs of trials, or lone ones, as the schedule says."""

import contextlib
import itertools
import random
import socket
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ovslab import interrupts, quiet
from ovslab.errors import MeasureError
from ovslab.lab.host import machine
from ovslab.lab.lab import Observer
from ovslab.lab.sandbox.box import let_end
from ovslab.lab.sandbox.fork_server import ForkServer
from ovslab.lab.turns import Peer, Slot
from ovslab.progress import SILENT, Progress
from ovslab.results.model import Trial
from ovslab.runner.schedule import MOST_SHARE, Schedule, schedule
from ovslab.runner.side import Side

_THROTTLED_MS = 20
_TOO_BUSY = (
    "A side kept its CPU too busy to share it, so the sides took turns by whole trials. "
    "That is slower and less exact."
)


@dataclass(frozen=True)
class Group:
    """One trial of each side: a pair, or a lone trial."""

    sides: Sequence[Side]
    observers: Sequence[Observer] = ()


class _Labs:
    """A group's labs. Their Pythons load while the caller goes on."""

    def __init__(
        self, group: Group, plan: Schedule, stack: contextlib.ExitStack, server: ForkServer | None
    ) -> None:
        self.sides, self.schedule, self.boxes = group.sides, plan, []
        ends, seed = socket.socketpair(type=socket.SOCK_SEQPACKET), random.getrandbits(32)
        takes_turns = len(self.sides) > 1 and plan.turns != "none"
        with ends[0], ends[1]:
            for index, (side, placement) in enumerate(
                zip(self.sides, plan.placements, strict=True)
            ):
                peer = Peer(
                    ends[index].fileno(), index, seed, plan.turns == "slots", side.longest_seconds
                )
                lab = side.trial_lab(
                    group.observers, peer if takes_turns else None, placement, server
                )
                self.boxes.append(stack.enter_context(lab))

    def wait_until_up(self) -> None:
        self._broken = [self._receive(n, side.setup_seconds) for n, side in enumerate(self.sides)]

    def begin(self, number: int, first_slot: int, slots: int) -> None:
        """`number` is the group's place among those that run at once."""
        plan = self.schedule
        whole = Slot(cpu=plan.cpus[number] if plan.cpus else None)
        for index, box in enumerate(random.sample(self.boxes, len(self.boxes)), first_slot):
            box.send(Slot(index, slots) if plan.turns == "slots" else whole)

    def trials(self) -> list[Trial]:
        limit, plan = sum(side.longest_seconds for side in self.sides), self.schedule
        trials = [t or self._receive(n, limit) or Trial() for n, t in enumerate(self._broken)]
        for side, box, trial, placement in zip(
            self.sides, self.boxes, trials, plan.placements, strict=True
        ):
            if placement != side.config.placement:
                trial.environment = placement.environment
            trial.noise += [_TOO_BUSY] * plan.too_busy
            if not side.checked(trial).valid:
                trial.logs |= box.logs()
        return trials

    def _receive(self, index: int, seconds: float) -> Trial | None:
        try:
            answer: Trial | None = self.boxes[index].receive(seconds)
        except MeasureError as error:
            self.boxes[index].close()  # Or the other lab would wait for its turn.
            return Trial(valid=False, problems=[str(error)])
        return answer


def _run(batch: Sequence[_Labs]) -> list[list[Trial]]:
    start, throttled = time.monotonic(), machine.throttled_ms()
    *firsts, slots = itertools.accumulate((len(labs.sides) for labs in batch), initial=0)
    for box in (boxes := [box for labs in batch for box in labs.boxes]):
        box.send(None)
    for labs in batch:
        labs.wait_until_up()
    if batch[0].schedule.turns == "rounds":
        machine.touch_free_memory()
    for number, (labs, first) in enumerate(zip(batch, firsts, strict=True)):
        labs.begin(number, first, slots)
    groups = [labs.trials() for labs in batch]
    let_end(boxes)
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
    """Runs group after group. With `forking`, their labs start sooner from the second on."""

    def __init__(self, progress: Progress = SILENT, forking: bool = True) -> None:
        self._progress, self._forking = progress, forking
        self._server: ForkServer | None = None
        self._shares: dict[str, float] = {}  # Of a CPU: the most that each side last used.

    def schedule(self, group: Group) -> Schedule:
        needs = [replace(s.needs, cpu_share=self._shares.get(_name(s), 0)) for s in group.sides]
        return schedule(needs, group.sides[0].machine)

    def measure(self, groups: Sequence[Group]) -> Iterator[Trial]:
        """In the order of the groups, and of their sides."""
        left: list[Group] = []
        for group in groups:
            is_whole = self.schedule(group).together
            left += [group] if is_whole else (replace(group, sides=[s]) for s in group.sides)
        while left:
            batch = left[: min(self.schedule(group).at_once for group in left)]
            if trials := self._measure(batch):
                del left[: len(batch)]
                yield from trials

    def close(self) -> None:
        if self._server:
            self._server.close()
        self._server = None

    def _measure(self, groups: Sequence[Group]) -> list[Trial] | None:
        """None if the labs crowded their CPU: a busy side would hide by slowing the other."""
        plans = list(map(self.schedule, groups))

        def run() -> list[list[Trial]]:
            with quiet.measuring(self._progress), contextlib.ExitStack() as stack:
                stack.push(lambda fault, *_: self.close() if fault else None)
                if self._forking and not self._server:
                    self._server = ForkServer()
                return _run(
                    [_Labs(*one, stack, self._server) for one in zip(groups, plans, strict=True)]
                )

        trials = list(itertools.chain(*interrupts.again_after_suspension(run)))
        if plans[0].turns == "slots":
            names = (_name(side) for group in groups for side in group.sides)
            self._shares |= sorted(zip(names, (t.cpu_share for t in trials), strict=True))
            if len(trials) > 1 and sum(trial.cpu_share for trial in trials) > MOST_SHARE:
                return None
        return trials


def lone_trial(side: Side, progress: Progress = SILENT) -> Trial:
    """A trial that broke comes back invalid, with its problems."""
    (trial,) = Pairs(progress, forking=False).measure([Group([side])])
    return trial


def _name(side: Side) -> str:
    builds = side.installation.programs["ovs-vswitchd"], side.installation.companions
    return f"{builds} {side.plan.experiment!r}"
