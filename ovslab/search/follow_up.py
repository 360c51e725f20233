"""What is measured once a culprit is confirmed: where the time goes, and the control twin."""

from dataclasses import dataclass, field, replace

from ovslab.results.criterion import Criterion
from ovslab.runner.plan import Plan
from ovslab.search.check import Check, Checker
from ovslab.search.engine import Search
from ovslab.search.evidence import Answer, Unusable

# For a huge step, and for another.
_EXPLAINED_PAIRS = {True: 3, False: 4}
_CONTROL_PAIRS = {True: 4, False: 9}


@dataclass
class FollowUp:
    """Both are kept by culprit. Neither can change who the culprit is."""

    explained: dict[str, list[Answer]] = field(default_factory=dict)
    controls: dict[str, Check] = field(default_factory=dict)
    control_criterion: Criterion | None = None
    warnings: list[str] = field(default_factory=list)

    def run(self, search: Search, plan: Plan) -> None:
        checks = [step.check for step in search.steps]
        for check in checks if plan.workload.explainable else ():
            self._explain(search, check)
        if twin := plan.control():
            self._control(search, checks, twin)

    def _explain(self, search: Search, check: Check) -> None:
        search.evidence.progress.status(f"finding where {check.high[:9]} changes the time")
        question, variant = f"explaining: {check.high}", replace(check.variant, explain=True)
        count = _EXPLAINED_PAIRS[check.judgement.is_huge]
        try:
            pairs = search.evidence.pairs(question, check.low, check.high, count, variant)
            self.explained[check.high] = pairs
        except Unusable as error:
            self.warnings.append(f"The change has no breakdown: with a capture, {error}")

    def _control(self, search: Search, checks: list[Check], twin: Plan) -> None:
        asked = search.evidence.criterion
        metric = asked.metric if asked.metric in twin.metrics else None
        self.control_criterion = criterion = Criterion.choose(
            twin.metrics, metric, threshold=f"{asked.threshold_pct}%"
        )
        evidence = search.evidence.judged_by(criterion)
        for check in checks:
            evidence.progress.status(f"running the control, {twin.name}")
            most, variant = (
                _CONTROL_PAIRS[check.judgement.is_huge],
                replace(check.variant, control=True),
            )
            checker = Checker(search.graph, evidence, criterion.rule(), most, variant)
            try:
                control = checker.check("control", check.low, check.high, lambda *_: False)
                self.controls[check.high] = control
            except Unusable as error:
                self.warnings.append(f"The control, {twin.name}, gave no result: {error}")
