"""Takes profiled pairs of a finished comparison until they suffice."""

from dataclasses import dataclass, replace
from pathlib import Path

from ovslab.comparison.paired import PairedTest
from ovslab.comparison.profile import memory, summary
from ovslab.comparison.profile.cause import cause_of
from ovslab.comparison.profile.code import Code, files_to_line, touched_between
from ovslab.comparison.profile.tally import Reader, Tally, Touched, folded_files
from ovslab.files import write_file
from ovslab.measure.keys import Purpose, TrialKey
from ovslab.measure.session import Unusable
from ovslab.observers.profile import heap, perf
from ovslab.results.comparison import Comparison, MetricVerdict
from ovslab.results.model import Trial
from ovslab.results.profile import Profile, Sampling

FEWEST_TRIALS, MOST_TRIALS, MOST_UNASKED = 3, 15, 6
_SIGNS = {"regression": 1, "improvement": -1}


def lack_of_perf() -> str | None:
    if obstacle := perf.obstacle():
        return "No function is named, since {}. Run `{}`.".format(*obstacle)
    return None


def save_stacks(profile: Profile, folder: Path) -> None:
    for name, text in profile.folded.items():
        write_file(folder / profile.folder / name, text)


@dataclass
class Profiling:
    test: PairedTest
    comparison: Comparison  # The test's.
    unit: str  # What the workload counts as its work.
    base: Code
    head: Code
    most_pairs: int = MOST_TRIALS

    def __post_init__(self) -> None:
        self._session, self._sign = self.test.session, _SIGNS.get(self.comparison.verdict, 0)
        self._taken: list[Trial] = []

    def run(self) -> Profile:
        """Whatever keeps it from profiling becomes a note."""
        sides = zip(*self.test.trials(), strict=True)
        pairs = [(base, head) for base, head in sides if base.valid and head.valid]
        if not pairs:
            return Profile(notes=["There is no profile, since no pair of trials was whole."])
        profile = Profile(unit=summary.unit_of([t for pair in pairs for t in pair], self.unit))
        if self._sign:
            criterion, worse = self.comparison.criterion, self._sign > 0
            profile.cause, sentence = cause_of(pairs, criterion, worse, profile.unit)
            profile.findings += filter(None, [sentence])
        sampling = summary.sampling_for(*zip(*pairs, strict=True))
        if lack := self._session.executor.one_machine and lack_of_perf():
            profile.notes.append(lack)
            sampling = Sampling(period_us=0)
        self._session.progress.status(f"profiling {self.comparison.head.label}")
        try:
            if sampling.period_us:
                self._add_functions(profile, sampling)
            if peak := memory.changed_peak(self.comparison.judged):
                self._add_memory(profile, sampling, peak)
        except Unusable as error:
            profile.notes.append(f"The profile is cut short: under the profiler, {error}")
        finally:
            self._session.executor.rest()
        profile.notes = [*summary.notes_of(self._taken), *profile.notes]
        return profile

    def _pairs(
        self, purpose: Purpose, count: int, sampling: Sampling
    ) -> tuple[list[Trial], list[Trial]]:
        """The usable ones among the first so many, as a list for each side."""
        ours = self.test.key
        key = TrialKey(purpose, ours.base, ours.head, replace(ours.variant, profile=True))
        pairs = self._session.first_pairs(key, count, sampling=sampling)
        self._taken += (trial for pair in pairs for trial in pair.values())
        usable = [pair for pair in pairs if all(map(summary.is_usable, pair.values()))]
        return [pair[key.base] for pair in usable], [pair[key.head] for pair in usable]

    def _add_functions(self, profile: Profile, sampling: Sampling) -> None:
        base, head = self._enough_pairs(profile, sampling)
        if len(base) < FEWEST_TRIALS:
            if not summary.notes_of(self._taken):
                profile.notes.append("No function is named, since too few trials were recorded.")
            return
        touched, draft = self._touched([*base, *head]), profile.model_copy(deep=True)
        summary.Difference(base, head, touched, self._sign).fill(draft)
        files = files_to_line([self.head, self.base], draft.places, touched)
        base, head = self.base.located(base, files), self.head.located(head, files)
        summary.Difference(base, head, touched, self._sign).fill(profile)

    def _enough_pairs(
        self, profile: Profile, sampling: Sampling
    ) -> tuple[list[Trial], list[Trial]]:
        for count in range(FEWEST_TRIALS, self.most_pairs + 1, FEWEST_TRIALS):
            base, head = self._pairs("profiling", count, sampling)
            difference = summary.Difference(base, head, (), self._sign)
            if not difference.samples or (
                len(base) >= FEWEST_TRIALS and difference.suffices(profile)
            ):
                break
        return base, head

    def _touched(self, trials: list[Trial]) -> Touched:
        names = {frame.name for frame in summary.own_frames(trials)}
        return touched_between(self.base, self.head, names)

    def _add_memory(self, profile: Profile, sampling: Sampling, peak: MetricVerdict) -> None:
        base, head = self._pairs("profiling", FEWEST_TRIALS, sampling)
        daemon, change = "ovs-vswitchd", peak.difference or 0
        if not peak.metric.startswith("switch") and memory.course(head, "ovsdb-server"):
            daemon = "ovsdb-server"
        if not all(courses := [memory.course(side, daemon) for side in (base, head)]):
            return
        held = memory.taken_along(head, daemon) - memory.taken_along(base, daemon)
        profile.memory = memory.memory_of(daemon, courses[0], courses[1], change, held)
        if self._session.executor.one_machine and not heap.home():
            lack = "No allocating stack is named, since heaptrack is not installed."
            profile.notes.append(f"{lack} Run `{heap.INSTALL}`.")
            return
        self._session.progress.status(f"recording the heap of {daemon}")
        base, head = self._pairs("recording the heap", 1, Sampling(heap_of=daemon))
        reader = Reader(self._touched([*base, *head]))
        sides = self.base.located(base), self.head.located(head)
        before, after = (Tally(side, "heap", reader) for side in sides)
        profile.memory.allocators = memory.allocators(before, after, reader, change / abs(change))
        profile.folded |= folded_files("heap", before, after)
        if not profile.memory.allocators:
            profile.notes.append("heaptrack found no allocation that accounts for the change.")
