"""Answers a search's questions from its journal, and builds and measures only what is missing.

A search that is run again asks the same questions, and so resumes where it stopped.
"""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from ovslab.errors import MeasureError
from ovslab.progress import SILENT, Progress
from ovslab.results.criterion import Criterion
from ovslab.results.judging import first_problem
from ovslab.results.model import Trial
from ovslab.search.executor import Built, Executor, Probe, Variant
from ovslab.search.journal import Journal, Measured, Skip
from ovslab.stats.verdict import too_many_breaks
from ovslab.units import format_quantity

Answer = dict[str, Trial]  # A probe's trials, by commit.

_LOST_MS = 60_000.0  # Stands in for the latency of a trial that lost most of its probes.


class OutOfTime(Exception):
    """The budget is spent."""


class Unusable(MeasureError):
    def __init__(self, skip: Skip) -> None:
        super().__init__(f"{skip.commit[:9]} {skip.state}: {skip.reason}")
        self.skip = skip


class Evidence:
    """`anchors` are commits that must work, a search's ends: they are never skipped."""

    def __init__(
        self,
        executor: Executor,
        journal: Journal,
        criterion: Criterion,
        anchors: Sequence[str],
        progress: Progress = SILENT,
        deadline: float = math.inf,  # By time.monotonic.
        seed: int | None = None,
    ) -> None:
        self.executor, self.journal, self.criterion = executor, journal, criterion
        self.anchors, self.progress = anchors, progress
        self.built = {built.commit: built for built in journal.builds if not built.failure}
        self.always_clean = False
        self._deadline = deadline
        self._random = random.Random(seed)
        self._breaks: Counter[str] = Counter()
        self._probes: dict[str, dict[int, list[Measured]]] = defaultdict(dict)
        self._figures: dict[int, float | None] = {}
        self._last_probe = 0
        for measured in journal.trials:
            self._index(measured)

    def judged_by(self, criterion: Criterion) -> "Evidence":
        """The same journal for another metric. It takes over: ask nothing more of this one."""
        return Evidence(
            self.executor, self.journal, criterion, self.anchors, self.progress, self._deadline
        )

    def figure(self, trial: Trial) -> float | None:
        """None for a broken trial of the journal."""
        if id(trial) not in self._figures:
            lost = self.criterion.mostly_lost(trial)
            self._figures[id(trial)] = _LOST_MS if lost else self.criterion.figure(trial)
        return self._figures[id(trial)]

    def figures(self, answers: Iterable[Answer], commit: str) -> list[float]:
        return [f for answer in answers if (f := self.figure(answer[commit])) is not None]

    def all_figures(self, commit: str, variant: Variant) -> list[float]:
        trials = (
            m.trial for m in self.journal.trials if (m.commit, m.variant) == (commit, variant)
        )
        return [figure for trial in trials if (figure := self.figure(trial)) is not None]

    def answers(self, question: str) -> list[Answer]:
        """The probes run for a question that are complete and unbroken, oldest first."""
        return [
            {measured.commit: measured.trial for measured in probe}
            for probe in self._probes[question].values()
            if len(probe) == len(probe[0].commits) and self._unbroken(probe)
        ]

    def pairs(
        self, question: str, low: str, high: str, count: int, variant: Variant
    ) -> list[Answer]:
        """The first `count` pairs of trials that were run for this question."""
        self.finish_interrupted(question)
        while (missing := count - len(self.answers(question))) > 0:
            self.require([low, high])
            self.ask(question, [(low, high)] * min(missing, self.executor.width), variant)
        return self.answers(question)[:count]

    def require(self, commits: Sequence[str], clean: bool = False) -> None:
        """Build the commits, and raise Unusable unless all of them may be measured."""
        self.build(commits, clean)
        for commit in commits:
            if commit in self.journal.skips:
                raise Unusable(self.journal.skips[commit])

    def build(self, commits: Sequence[str], clean: bool = False) -> None:
        clean = clean or self.always_clean
        wanted = [
            commit
            for commit in dict.fromkeys(commits)
            if commit not in self.journal.skips
            and (commit not in self.built or (clean and not self.built[commit].clean))
        ]
        for start in range(0, len(wanted), self.executor.width):
            self._check_time()
            for built in self.executor.build(wanted[start : start + self.executor.width], clean):
                self.journal.add(built)
                if built.failure:
                    self._skip(
                        Skip(commit=built.commit, state="does not build", reason=built.failure)
                    )
                else:
                    self.built[built.commit] = built

    def ask(self, question: str, groups: Sequence[Sequence[str]], variant: Variant) -> None:
        """Run a probe for each group of built commits, its trials in random order."""
        orders = [self._random.sample(list(group), len(group)) for group in groups]
        planned = dict(enumerate(orders, self._last_probe + 1))
        probes = [Probe(n, tuple(self.built[c] for c in o), variant) for n, o in planned.items()]
        self._run(question, probes, planned)

    def finish_interrupted(self, question: str) -> None:
        """Give the first trial of a pair the partner that an interruption cost it."""
        probe = self._probes[question].get(self._last_probe)
        if not probe or not self.executor.one_machine or not self._unbroken(probe):
            return
        if left := probe[0].commits[len(probe) :]:
            rest = Probe(self._last_probe, tuple(self.built[c] for c in left), probe[0].variant)
            self._run(question, [rest], {rest.number: probe[0].commits})

    def _run(self, question: str, probes: list[Probe], planned: dict[int, list[str]]) -> None:
        self._check_time()
        variant, broken = probes[0].variant, {}
        for reading in self.executor.measure(probes):
            measured = Measured(
                question=question,
                probe=reading.probe,
                commits=planned[reading.probe],
                commit=reading.commit,
                variant=variant,
                machine=reading.machine,
                trial=reading.trial,
            )
            self._index(measured)
            self.journal.add(measured)
            if (figure := self.figure(measured.trial)) is None:
                self._breaks[measured.commit] += 1
                broken[measured.commit] = first_problem(measured.trial)
            else:
                self._breaks[measured.commit] = 0
            self._tell(measured, figure, broken.get(measured.commit, ""))
        for commit, reason in broken.items():
            worked = len(self.all_figures(commit, variant))
            if too_many_breaks(self._breaks[commit], worked):
                self._give_up(Skip(commit=commit, state="does not run", reason=reason), variant)

    def _give_up(self, skip: Skip, variant: Variant) -> None:
        self._breaks[skip.commit] = 0
        if variant.explain or variant.control:
            raise Unusable(skip)  # This says nothing of the commit in the experiment itself.
        if skip.commit not in self.anchors:
            # Blame the commit only if the machine can still measure another.
            question = f"does the lab work, after probe {self._last_probe}"
            while not self.answers(question):
                self.ask(question, [self.anchors[:1]], variant)
        self._skip(skip)

    def _skip(self, skip: Skip) -> None:
        if skip.commit in self.anchors:
            raise Unusable(skip)
        self.journal.add(skip)
        self.progress.say(f"{skip.commit[:9]}  skipped, {skip.state}: {skip.reason}")

    def _index(self, measured: Measured) -> None:
        self._probes[measured.question].setdefault(measured.probe, []).append(measured)
        self._last_probe = max(self._last_probe, measured.probe)

    def _unbroken(self, probe: list[Measured]) -> bool:
        return all(self.figure(measured.trial) is not None for measured in probe)

    def _tell(self, measured: Measured, figure: float | None, problem: str) -> None:
        if figure is None:
            text = f"broken trial: {problem}"
        elif self.criterion.mostly_lost(measured.trial):
            text = "most probes lost"
        else:
            text = format_quantity(figure, self.criterion.info.unit)
        self.progress.say(f"{measured.commit[:9]}  {text:>10}  {measured.question.split(':')[0]}")

    def _check_time(self) -> None:
        if time.monotonic() >= self._deadline:
            raise OutOfTime

    def are_twins(self, one: str, other: str) -> bool:
        """Whether both are built, into the same programs."""
        builds: list[Built] = [self.built[c] for c in (one, other) if c in self.built]
        return len(builds) == 2 and builds[0].digest == builds[1].digest

    def was_spoiled(self, commit: str) -> bool:
        """Whether an incremental build of it differs from the clean one."""
        return len({b.digest for b in self.journal.builds if b.commit == commit}) > 1
