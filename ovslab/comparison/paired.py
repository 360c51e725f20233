"""The paired test: adds pairs of trials until there is a verdict. Every command uses this one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from ovslab.comparison.explanation import is_coverage
from ovslab.comparison.rules import Verdicts, judge
from ovslab.comparison.summary import compare_runs
from ovslab.measure.keys import TrialKey
from ovslab.measure.session import Pair, Session
from ovslab.results.comparison import Comparison
from ovslab.results.criterion import Criteria, Criterion
from ovslab.results.model import Run, Trial
from ovslab.stats.estimate import Estimate, resampled
from ovslab.stats.sequential import FEWEST_PAIRS, looks
from ovslab.stats.verdict import Judgement, Rule, judge_pairs

_LEAST_SAMPLING_SHARE = 0.85  # Of a trial's time.
_INSIDE_SHARE = 0.6  # Of the variance between pairs.
GiveUp = Callable[["PairedTest"], bool]


@dataclass(eq=False)
class PairedTest:
    session: Session
    key: TrialKey
    criteria: Criteria
    most_pairs: int
    known: Sequence[Estimate] = ()  # Changes between the sides that are accounted for already.
    capture: bool = False  # Whether its trials also split up their pings.
    thrifty: bool = False  # Whether it reads OVS's coverage, which is slow, only on suspicion.
    pairs: list[Pair] = field(default_factory=list)  # Those with a broken trial too.
    count: int = 0  # Of the whole ones.
    verdicts: Verdicts = field(init=False)

    def __post_init__(self) -> None:
        # Trials that ended in a failure say nothing of a later try, when it may have been mended.
        while self.session.gave_up_on(self.key):
            self.key = replace(self.key, attempt=self.key.attempt + 1)

    @property
    def judgement(self) -> Judgement:
        """Of the leading criterion. A tail has none where most samples were lost."""
        return self.verdicts.lead.judgement or judge_pairs([1], [1], Rule())

    @property
    def differs(self) -> bool:
        """Whether it shows the change that is sought."""
        return self.verdicts.verdict == "regression"

    @property
    def looks_worse(self) -> bool:
        """Whether its pairs so far put a metric past its threshold."""
        judged = self.verdicts.judged if self.count else []
        return any((seen := one.judgement) and seen.looks_worse for one in judged)

    @property
    def done(self) -> bool:
        if not self.count:
            return False
        verdicts = self.verdicts
        # The test that confirms a change holds after any pair.
        is_confirmed = self.criteria.confirm and self.differs
        if verdicts.settled and (is_confirmed or self._is_at_a_look):
            return True
        sought = (one for one in verdicts.judged if one.awaits_confirmation)
        return self.count >= self.most_pairs and not any(
            not self.criteria.one_sided or (one.judgement and one.judgement.looks_worse)
            for one in sought
        )

    @property
    def _is_at_a_look(self) -> bool:
        return self.count in looks(self.most_pairs) or self.count > self.most_pairs

    def run(self, give_up: GiveUp = lambda test: False) -> "PairedTest":
        try:
            while not (self.done or (self._is_at_a_look and give_up(self))):
                self.advance()
        finally:
            self.session.executor.rest()
        return self

    def advance(self) -> "PairedTest":
        """Take the pairs that the journal has, or else as many as take the time of one."""
        count = sum(map(self.session.is_whole, self.session.pairs(self.key)))
        if count <= self.count:
            reach = self.count + self.session.at_once(self.key)
            count = max(
                (n for n in looks(self.most_pairs) if self.count < n <= reach), default=reach
            )
        return self.look(min(count, self.most_pairs) if self.count < self.most_pairs else count)

    def look(self, count: int) -> "PairedTest":
        """Judge the first `count` whole pairs."""
        how = {"capture": self.capture, "longer": self._wants_longer_trials()}
        if self.thrifty:
            how["coverage"] = self._wants_coverage()
        self.pairs = self.session.first_pairs(self.key, count, **how)
        self.count = count
        base, head = self.trials()
        self.verdicts = judge(base, head, self.criteria, paired=True, known=self.known)
        return self

    def _wants_coverage(self) -> bool:
        """Once, and only for a change that awaits confirmation."""
        if not self.count or not any(one.awaits_confirmation for one in self.verdicts.judged):
            return False
        whole = filter(self.session.is_whole, self.pairs)
        return not any(
            is_coverage(n) for pair in whole for n in pair[self.key.base].switch_counters
        )

    def _wants_longer_trials(self) -> bool:
        """Rounds are cheaper than trials, where labs are slow to start and rounds differ most."""
        if self.count < FEWEST_PAIRS or self.key.variant.short:
            return False
        main = self.criteria.main
        first = [pair for pair in self.pairs if self.session.is_whole(pair)][:FEWEST_PAIRS]
        trials = [trial for pair in first for trial in pair.values()]
        sampling, total = (
            median(trial.seconds.get(part, 0) for trial in trials) for part in ("sampling", "total")
        )
        seen = self.verdicts.of(main).judgement
        if not seen or not 0 < sampling < _LEAST_SAMPLING_SHARE * total:
            return False
        within = [
            resampled(main.samples(t), lambda s: seen.scale.score(main.of(s))) for t in trials
        ]
        explained = 2 * median(estimate.error**2 for estimate in within)
        return _INSIDE_SHARE * self.count * seen.change.error**2 < explained < math.inf

    def trials(self) -> tuple[list[Trial], list[Trial]]:
        return [p[self.key.base] for p in self.pairs], [p[self.key.head] for p in self.pairs]

    def runs(self) -> list[Run]:
        runs = self.session.new_runs([self.key.base, self.key.head], self.key.variant)
        for run, trials in zip(runs, self.trials(), strict=True):
            run.add(*trials)
        return runs

    def comparison(self, criteria: Criteria, suspects: Sequence[Criterion] = ()) -> Comparison:
        """For a search, whose own criteria may be reversed, stricter or fewer than the user's.

        `suspects` are further criteria that other trials have pointed to.
        """
        base, head = self.runs()
        named = self.criteria.suspects | {one.name for one in suspects}
        criteria = replace(criteria, confirm=self.criteria.confirm, suspects=named)
        labels, lead = (self.key.base[:9], self.key.head[:9]), self.verdicts.lead.criterion
        return compare_runs(base, head, criteria, labels, True, lead if self.differs else None)
