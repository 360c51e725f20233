"""Explains a search's culprits on further trials, and writes all that it learned as its result."""

from dataclasses import dataclass, field, replace
from statistics import median

from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.comparison.explanation import explain
from ovslab.comparison.paired import PairedTest
from ovslab.comparison.profile.code import Code
from ovslab.comparison.profile.taking import MOST_TRIALS, MOST_UNASKED, Profiling
from ovslab.comparison.rules import judge
from ovslab.measure.keys import TrialKey, Variant
from ovslab.measure.session import Unusable
from ovslab.results.bisection import Bisection, Commit, Culprit, OpenRange, Outcome, Visit
from ovslab.results.criterion import BROKEN, Criteria
from ovslab.results.profile import Profile
from ovslab.search.bisect.commit_range import CommitRange, kernel_module_warning
from ovslab.search.bisect.engine import Doubt, Search, Step
from ovslab.suite.plan import Plan

# For a huge step, and for another.
_EXPLAINED_PAIRS = {True: 3, False: 4}
_CONTROL_PAIRS = {True: 4, False: 9}


@dataclass
class FollowUp:
    """Further trials, kept by culprit. None can change who the culprit is."""

    plan: Plan
    builder: Builder
    profile: bool | None = None
    profiles: dict[str, Profile] = field(default_factory=dict)
    explained: dict[str, PairedTest] = field(default_factory=dict)
    controls: dict[str, PairedTest] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def run(self, search: Search) -> None:
        twin = self.plan.control()
        for step in search.steps:
            if self.plan.workload.explainable and step.test.criteria.main.is_latency:
                self._explain(step.test)
            if twin:
                self._control(step.test, twin)
            # Profiles are of OVS's daemons, where another project's culprit does not lie.
            if self.profile or (self.profile is None and not self.builder.switch):
                self._profile(step.test)

    def _profile(self, step: PairedTest) -> None:
        head, unit = step.key.head, self.plan.workload.unit_of_work
        sides = self._code(step, step.key.base), self._code(step, head)
        most = MOST_TRIALS if self.profile else MOST_UNASKED
        profile = Profiling(step, step.comparison(step.session.criteria), unit, *sides, most).run()
        profile.folder, self.profiles[head] = f"profile-{head[:12]}", profile

    def _code(self, step: PairedTest, commit: str) -> Code:
        """What a cluster built with another compiler, this machine cannot look into."""
        if self.builder.switch:
            return Code(self.builder.switch)
        clean = step.session.built[commit].clean
        build = self.builder.build(commit, clean) if self.builder.is_cached(commit) else None
        return Code(build.installation if build else None, self.builder, commit)

    def _explain(self, step: PairedTest) -> None:
        base, head, variant = step.key.base, step.key.head, replace(step.key.variant, explain=True)
        if all(trial.breakdown_ms for side in step.trials() for trial in side if trial.valid):
            return  # The confirmation has captured it.
        step.session.progress.status(f"finding where {head[:9]} changes the time")
        test = replace(step, key=TrialKey("explaining", base, head, variant), count=0)
        try:
            self.explained[head] = test.look(_EXPLAINED_PAIRS[step.judgement.is_huge])
        except Unusable as error:
            self.warnings.append(f"The change has no breakdown: with a capture, {error}")

    def _control(self, step: PairedTest, twin: Plan) -> None:
        base, head, variant = step.key.base, step.key.head, replace(step.key.variant, control=True)
        step.session.progress.status(f"running the control, {twin.name}")
        followed = step.criteria.main
        threshold = None if followed.guard else f"{followed.threshold_pct}%"
        criteria = Criteria.choose(twin.metrics, next(iter(twin.metrics)), threshold=threshold)
        if followed.metric in (*twin.metrics, BROKEN) and (followed.guard or not followed.is_tail):
            asked = followed.model_copy(update={"lost_is_slow": False, "work": None})
            guards = tuple(guard for guard in criteria.guards if guard.name != asked.name)
            criteria = Criteria((asked,), guards)
        key, most = TrialKey("control", base, head, variant), _CONTROL_PAIRS[step.judgement.is_huge]
        try:
            self.controls[head] = PairedTest(
                step.session.having(criteria), key, criteria, most
            ).run()
        except Unusable as error:
            self.warnings.append(f"The control, {twin.name}, gave no result: {error}")


_MOST_DETAILS = 20
_LOG_LINES = 30
_REASONS = {
    "noise": "No single commit between them could be confirmed. The change may have come in "
    "many small steps, or the trials are too noisy: try a quieter machine or longer trials.",
    "paths": "No commit between them that touches --path made the change. Search without it.",
    "unfinished": "The search was stopped while it was narrowing them down.",
    "fork": "{high} is where the bad end's history forks from the good end's, so the two ends "
    "differ by a change on the good end's own branch. Find that with `--good {high} --bad {low} "
    "--find {opposite}`, or give an older --good.",
}


class Findings:
    def __init__(self, search: Search, commits: CommitRange, repository: Repository) -> None:
        self.search, self.commits, self.repository = search, commits, repository
        self.session, self.journal = search.session, search.session.journal

    def fill(self, result: Bisection, follow_up: FollowUp) -> None:
        search, journal = self.search, self.journal
        steps = sorted(search.steps, key=lambda step: self.commits.position(step.test.key.head))
        result.culprits = [self._culprit(step, follow_up) for step in steps]
        result.ends = search.ends.comparison(self.session.criteria) if search.ends else None
        result.criterion = search.criteria.main
        result.open_ranges = [self._open_range(doubt, result) for doubt in search.doubts]
        result.outcome = self._outcome(result)
        result.notes = self._on_metrics(result)
        result.builds = sum(built.compiled for built in journal.builds)
        result.trials = len(journal.trials)
        result.build_seconds = sum(built.seconds for built in journal.builds if built.compiled)
        result.trial_seconds = sum(m.trial.seconds.get("total", 0) for m in journal.trials)
        result.short_trials = search.variant.short
        result.visits = self._visits()
        for comparison in filter(None, [result.ends, *(c.comparison for c in result.culprits)]):
            result.warn(*comparison.warnings)
        for hint in search.hints:
            result.warn(
                f"{hint.key.base[:9]}..{hint.key.head[:9]} may hold a further, small change. "
                "To settle that, search it by itself."
            )
        if self._datapath() == "kernel":
            ends = self.commits.good, self.commits.bad
            result.warn(*kernel_module_warning(self.repository, *ends))
        result.warn(*follow_up.warnings)
        if self.session.always_clean:
            result.warn("An incremental build differed from a clean one; later builds were clean.")

    def _datapath(self) -> str | None:
        """Known without a trial: ends that differ only in the kernel module get none."""
        built = [self.commits.good] if self.commits.good in self.session.built else []
        runs = self.session.new_runs(built, Variant()) if built else []
        return runs[0].environment.get("datapath") if runs else None

    def _on_metrics(self, result: Bisection) -> list[str]:
        """Which metric was followed, and which others no culprit accounts for."""
        ends, followed, main = self.search.ends, result.criterion, self.session.criteria.main
        if not ends or not ends.differs:
            return []
        notes = [f"The ends differ in {followed.label}, so the search followed that."]
        notes *= followed.name != main.name
        for one in ends.verdicts.judged if result.culprits else ():
            criterion = one.criterion
            if one.verdict != "regression" or criterion.name == followed.name:
                continue
            at_culprits = (
                judge(*step.test.trials(), ends.criteria, paired=True).of(criterion).judgement
                for step in self.search.steps
            )
            if not any(seen and seen.looks_worse for seen in at_culprits):
                flags = (
                    f"--metric {criterion.metric}" + f" --stat {criterion.stat}" * criterion.is_tail
                )
                notes.append(
                    f"The ends also differ in {criterion.label}, which no culprit accounts for. "
                    f"Search for that with {flags}."
                )
        return notes

    def _outcome(self, result: Bisection) -> Outcome:
        if result.culprits:
            return "found" if any(culprit.commit for culprit in result.culprits) else "range"
        ends = self.search.ends
        is_clear = self.search.finished and (not ends or ends.verdicts.rule_out_regression)
        return "no-change" if is_clear else "inconclusive"

    def _culprit(self, step: Step, follow_up: FollowUp) -> Culprit:
        key, candidates = step.test.key, step.candidates
        ends = self.search.ends.verdicts.judged if self.search.ends else []
        moved = [one.criterion for one in ends if one.judgement and one.judgement.looks_worse]
        comparison = step.test.comparison(self.session.criteria, moved)
        if explained := follow_up.explained.get(key.head):
            base, head = explained.runs()
            captured = explain(base, head)
            captured.counters = comparison.explanation.counters or captured.counters
            comparison.explanation = captured
            comparison.base.breakdown_ms = base.breakdown_ms
            comparison.head.breakdown_ms = head.breakdown_ms
        comparison.profile = follow_up.profiles.get(key.head)
        control = follow_up.controls.get(key.head)
        half = _MOST_DETAILS // 2
        shown = dict.fromkeys([*candidates[:half], *candidates[-half:]])
        return Culprit(
            commit=key.head if len(candidates) == 1 else None,
            candidates=candidates,
            ratio=comparison.ratio,
            parent=key.base,
            details=[self._commit(commit, in_full=len(candidates) == 1) for commit in shown],
            comparison=comparison,
            control=control and control.comparison(control.criteria),
        )

    def _commit(self, commit: str, in_full: bool) -> Commit:
        details = self.repository.commit(commit)
        more = {"diffstat": self.repository.diffstat(commit)} if in_full else {"message": ""}
        return details.model_copy(update=more)

    def _open_range(self, doubt: Doubt, result: Bisection) -> OpenRange:
        opposite = "improvement" if result.find == "regression" else "regression"
        reason = _REASONS[doubt.cause].format(
            low=doubt.low[:9], high=doubt.high[:9], opposite=opposite
        )
        suspects = sorted(doubt.suspects, key=self.commits.position)
        return OpenRange(low=doubt.low, high=doubt.high, reason=reason, suspects=suspects)

    def _visits(self) -> list[Visit]:
        figures, visits = self._figures(), []
        for commit, built in {built.commit: built for built in self.journal.builds}.items():
            skip = self.journal.skips.get(commit)
            twin = next((c for c in figures if self.session.are_twins(c, commit)), None)
            same = f"same programs as {twin[:9]}" if twin and commit not in figures else ""
            seconds = [b.seconds for b in self.journal.builds if b.commit == commit and b.compiled]
            visit = Visit(
                commit=commit,
                subject=self.repository.commit(commit).subject,
                position=self.commits.position(commit),
                state=skip.state if skip else "measured" if commit in figures else "not measured",
                reason=skip.reason if skip else same,
                figures=figures.get(commit, []),
                build_seconds=sum(seconds) if seconds else None,
                log="\n".join(line[:300] for line in built.log.splitlines()[-_LOG_LINES:]),
            )
            visits.append(visit)
        return sorted(visits, key=lambda visit: visit.position)

    def _figures(self) -> dict[str, list[float]]:
        """Each commit's trials. Those of many machines are scaled to the first pair's machine."""
        criterion = self.search.criteria.main.model_copy(update={"lost_is_slow": False})
        orders: dict[int, dict[str, float]] = {}
        for measured in self.journal.trials:
            if measured.key.variant != self.search.variant:
                continue
            if (figure := criterion.figure(measured.trial)) is not None:
                orders.setdefault(measured.number, {})[measured.commit] = figure
        figures: dict[str, list[float]] = {}
        for order in orders.values():
            factor = 1.0
            if figures and not self.session.executor.one_machine:
                reference = max(order, key=lambda commit: len(figures.get(commit, [])))
                if len(order) == 1 or reference not in figures:
                    continue
                factor = median(figures[reference]) / order[reference] if order[reference] else 1
            for commit, figure in order.items():
                figures.setdefault(commit, []).append(figure * factor)
        return figures
