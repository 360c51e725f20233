"""Makes events happen in a running lab, and keeps the record of when they did."""

import bisect
import contextlib
import math
import threading
import time
from collections.abc import Iterator, Sequence

from ovslab.errors import MeasureError, OvslabError
from ovslab.lab.observed import Observed
from ovslab.lab.restarts import Restarts
from ovslab.lab.sandbox.processes import Process
from ovslab.lab.testbed import Testbed
from ovslab.results.model import Occurrence
from ovslab.schema.events import Conditions, Event, floor_ms, in_order
from ovslab.schema.network import Way
from ovslab.units import format_duration

_LATE_SECONDS = 0.25


class Events:
    """Times are in nanoseconds of the clock that stamps packets."""

    def __init__(self, lab: Testbed, observed: Observed) -> None:
        self.lab, self._observed = lab, observed
        self.start_ns = time.time_ns()  # Of sampling.
        self.occurred: list[Occurrence] = []
        self.disrupted_ns = math.inf  # From then on, flows and paths may not be as they were.
        self._restarts = Restarts(lab)
        self._one_at_a_time = threading.Lock()
        # While an event takes effect, the links may be as before it or as after it.
        self._states = [Conditions(lab.network)]
        self._begun: list[float] = [-math.inf]
        self._replaced: list[float] = []
        self._floors: dict[tuple[int, int, str, str], float] = {}
        self._commands: list[tuple[Process, Occurrence]] = []

    @property
    def now(self) -> Conditions:
        return self._states[-1]

    def delay_ns(self, way: Way, time_ns: int) -> int:
        return round(self._states[bisect.bisect(self._begun, time_ns) - 1].shape(way).delay * 1e9)

    def floor_ms(self, source: str, target: str, sent_ns: int, received_ns: int) -> float:
        """The least RTT that the links allowed a probe at that time."""
        first, end = bisect.bisect(self._replaced, sent_ns), bisect.bisect(self._begun, received_ns)
        if (key := (first, end, source, target)) not in self._floors:
            self._floors[key] = floor_ms(self._states[first:end], source, target)
        return self._floors[key]

    def apply(self, event: Event) -> None:
        """Returns when it has taken effect, or when its command has started."""
        with self._one_at_a_time, self.lab.inside(None):
            state, record = self.now.after(event), Occurrence(text=event.text, planned_s=event.at)

            def beginning() -> None:
                record.at_s = self._seconds()
                self._states.append(state)
                self._begun.append(time.time_ns())
                self.occurred.append(record)
                if event.disrupts:
                    self.disrupted_ns = min(self.disrupted_ns, self._begun[-1])

            try:
                if event.daemon:
                    self._restarts.stop(event.daemon, beginning, event.restore_flows)
                else:
                    beginning()
                    self._change_links(event)
                if event.restart:
                    self._restarts.start(event.restart, event.restore_flows)
            finally:
                self._replaced += [time.time_ns()] * (len(self._begun) - len(self._replaced) - 1)
            if event.run:
                self._start_command(event, record)
            else:
                record.done_s = self._seconds()

    @contextlib.contextmanager
    def playing(self, events: Sequence[Event]) -> Iterator[None]:
        """Each happens at its time from now. It is an error if the block ends too early for one."""
        for event in events:  # The first takes milliseconds, for which a probe would wait.
            Occurrence(text=event.text, planned_s=event.at)
        self.start_ns, start = time.time_ns(), time.monotonic()
        if not events:
            yield
            return
        left, over, faults = in_order(events), threading.Event(), list[Exception]()

        def play() -> None:
            try:
                while left and not over.wait(start + left[0].at - time.monotonic()):
                    self.apply(left.pop(0))
            except Exception as fault:
                faults.append(fault)

        player = threading.Thread(target=play, daemon=True)
        player.start()
        try:
            yield
        except OvslabError as error:
            if not self.occurred:
                raise
            cause, _, log = str(error).partition("\n")
            after = f'after the event "{self.occurred[-1].text}": {cause}\n{log}'
            raise MeasureError(after.rstrip()) from None
        finally:
            seconds = self._seconds()
            over.set()
            player.join()
        for fault in faults:
            raise fault
        if left:
            raise MeasureError(
                f'sampling ended before the event "{left[0].text}" at '
                f"{format_duration(left[0].at)}. Move it earlier, or make the workload longer.\n"
                f"  Sampling took {seconds:.3g} s."
            )
        self._end_commands()
        self._report(seconds)

    def _seconds(self) -> float:
        return round((time.time_ns() - self.start_ns) / 1e9, 6)

    def _change_links(self, event: Event) -> None:
        lab, ways = self.lab, event.ways(self.lab.network)
        links = dict.fromkeys(index for index, _ in ways)
        if event.changes:
            lab.reshape({way: self.now.shape(way) for way in ways}, self.now)
        for index in links if event.state else ():
            lab.carrier.set_state(index, event.state == "up")

    def _start_command(self, event: Event, record: Occurrence) -> None:
        lab = self.lab
        with lab.inside(event.node):
            name = f"event {len(self.occurred)}"
            command = lab.processes.start(name, event.argv(lab.network), essential=False)

        def note_its_end() -> None:
            command.popen.wait()
            if not command.stopped:
                record.done_s = self._seconds()

        threading.Thread(target=note_its_end, daemon=True).start()
        self._commands.append((command, record))

    def _end_commands(self) -> None:
        for command, record in self._commands:
            if status := command.popen.returncode:
                raise command.blame(f'("{record.text}") failed with exit status {status}')
            if status is None:
                self.lab.processes.end(command)

    def _report(self, seconds: float) -> None:
        observed, pairs = self._observed, self.lab.pairs
        floors = [min((floor_ms([s], *p) for p in pairs), default=None) for s in self._states]
        for record, before, after in zip(self.occurred, floors, floors[1:], strict=False):
            record.floor_before_ms, record.floor_ms = before, after
            if record.at_s - record.planned_s > _LATE_SECONDS:
                observed.warnings.append(
                    f'The event "{record.text}" came over {_LATE_SECONDS:g} s late. '
                    "Leave the one before it more time."
                )
            if (record.done_s or 0) > seconds:
                observed.warnings.append(
                    f'Sampling ended while the event "{record.text}" was under way, so the '
                    "figures show only part of it. Make the workload longer."
                )
        observed.events = self.occurred
