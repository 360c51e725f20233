"""A machine that builds and measures in no time, for the real search engine to run on."""

import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ovslab.measure.executor import Built, Order, Reading
from ovslab.measure.journal import Journal
from ovslab.measure.session import Session
from ovslab.results.criterion import Criteria, Criterion
from ovslab.results.model import Metric, Run, Samples, Trial
from ovslab.search.bisect.engine import Search
from ovslab.stats.graph import CommitGraph

RTT = Metric(label="RTT", unit="ms")
LOSS = Metric(label="loss", unit="%")
BY_RTT = Criterion(metric="rtt_ms", info=RTT)


def line(count: int) -> CommitGraph:
    """Commits c0 (the good end) to c<count>."""
    return CommitGraph.line([f"c{number}" for number in range(count + 1)])


def steady_noise(seed: int = 0, spread: float = 0.02) -> Callable[[], float]:
    source = random.Random(seed)
    return lambda: source.lognormvariate(0, spread)


def trial_of(*values: float, metric: str = "rtt_ms", loss: float | None = None) -> Trial:
    samples = [Samples(metric=metric, values=list(values))]
    if loss is not None:
        samples.append(Samples(metric="loss_pct", values=[loss]))
    return Trial(samples=samples, seconds={"total": 5})


def run_of(trials: Sequence[Trial], **fields: object) -> Run:
    metrics = {"rtt_ms": RTT, "loss_pct": LOSS}
    run = Run.model_validate({"name": "made up", "metric_info": metrics, **fields})
    run.add(*trials)
    return run


@dataclass
class SimulatedMachine:
    """An `Executor`. Each commit in `steps` multiplies the metric of all that contain it."""

    graph: CommitGraph
    steps: Mapping[str, float]
    noise: Callable[[], float] = field(default_factory=steady_noise)
    unbuildable: Sequence[str] = ()
    crashing: Sequence[str] = ()
    same_as_parent: Sequence[str] = ()  # Commits that change no program.
    stale: Mapping[str, str] = field(default_factory=dict)  # What an incremental build yields.
    criterion: Criterion = field(default_factory=lambda: BY_RTT)
    level: float = 10.0
    width: int = 1
    one_machine: bool = True
    builds: list[tuple[str, bool]] = field(default_factory=list)
    trials: Counter[str] = field(default_factory=Counter)

    def cached(self, commits: Sequence[str]) -> set[str]:
        return {commit for commit, _ in self.builds} & set(commits)

    def build_seconds(self, commit: str) -> float:
        return 25.0

    def build(self, commits: Sequence[str], clean: bool) -> Iterator[Built]:
        for commit in commits:
            self.builds.append((commit, clean))
            source = commit if clean else self.stale.get(commit, commit)
            while source in self.same_as_parent:
                source = self.graph.parents[source][0]
            failure = "error: planted" if commit in self.unbuildable else None
            yield Built(commit=commit, clean=clean, digest=source, failure=failure)

    def measure(self, orders: Sequence[Order]) -> Iterator[Reading]:
        for order in orders:
            for build in order.builds:
                trial = self.trial(build.digest, order)
                self.trials[build.commit] += 1
                yield Reading(order.number, build.commit, trial)

    def trial(self, commit: str, order: Order) -> Trial:
        if commit in self.crashing:
            return Trial(valid=False, problems=["ovs-vswitchd died"])
        return trial_of(self.value(commit) * self.noise(), metric=self.criterion.metric)

    def value(self, commit: str) -> float:
        value = self.level
        for culprit, factor in self.steps.items():
            value *= factor if self.graph.contains(commit, culprit) else 1
        return value

    def at_once(self, order: Order) -> int:
        return self.width

    def rest(self) -> None:
        pass

    def new_runs(self, order: Order) -> list[Run]:
        metrics = {criterion.metric: criterion.info for criterion in self.criteria.every}
        return [Run(name="simulated", metric_info=metrics) for _ in order.builds]

    @property
    def criteria(self) -> Criteria:
        return Criteria.choose({self.criterion.metric: self.criterion.info, "loss_pct": LOSS})

    def search(
        self,
        journal: Journal | None = None,
        eligible: Sequence[str] | None = None,
        ends: tuple[str, str] | None = None,
        fixes: bool = False,
        seed: int = 0,
        unlinked: Sequence[str] = (),
    ) -> Search:
        ends = ends or (self.graph.commits[0], self.graph.commits[-1])
        session = Session(self, journal or Journal(), self.criteria, ends, seed=seed)
        search = Search(self.graph, session, replace(self.criteria, reverse=fixes), eligible)
        search.think_unlikely(unlinked)
        search.run(*ends)
        return search


def named(search: Search) -> list[list[str]]:
    """The candidates of each confirmed step, oldest step first."""
    found = [step.candidates for step in search.steps]
    return sorted(found, key=lambda candidates: search.graph.index[candidates[-1]])
