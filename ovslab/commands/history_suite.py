"""Watches a range with each experiment of a suite, in a store of its own within the suite's."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ovslab.commands.options import Options
from ovslab.errors import Exit, MeasureError
from ovslab.lab.installation import Installation
from ovslab.results import store
from ovslab.results.criterion import Criteria
from ovslab.results.history import History
from ovslab.results.suite_search import Part, SuiteHistory
from ovslab.runner.plan import Plan
from ovslab.runner.suite import Suite, why_skipped
from ovslab.search.history.ledger import claimed, mark_reported
from ovslab.search.history.watch import Watch


@dataclass
class SuiteWatch:
    suite: Suite
    options: Options
    result: SuiteHistory
    folder: Path
    reference: Installation | None  # Where it builds here.
    watch_of: Callable[[Plan, Path], Watch]

    def run(self, deliver: Callable[[SuiteHistory], object] | None) -> SuiteHistory:
        """Changes count as reported only once `deliver` has returned."""
        result = self.result
        self._watched: list[tuple[Path, Criteria, History]] = []
        with claimed(self.folder, result.kind):
            try:
                for index, plan in enumerate(self.suite.plans):
                    if not result.interrupted:
                        self._watch(plan, among=len(self.suite.plans) - index)
            except KeyboardInterrupt:
                result.interrupted = True
            result.finished = not result.interrupted and all(h.finished for *_, h in self._watched)
            store.save(result, self.folder)
            if deliver:
                deliver(result)
            for watched in () if result.interrupted else self._watched:
                mark_reported(*watched)
        return result

    def _watch(self, plan: Plan, among: int) -> None:
        """It gets its share of the time that is left."""
        options, parts, name = self.options, self.result.parts, self.suite.folders[plan.name]
        too_old = self.reference and why_skipped(plan, self.reference)
        if reason := options.leaves_out(plan) or too_old:
            return parts.append(Part(experiment=plan.name, remark=f"Skipped: {reason}"))
        options.progress.say(f"watching with {plan.name}")
        deadline = (now := time.monotonic()) + (options.deadline - now) / among
        watch = self.watch_of(plan, self.folder / name)
        try:
            with options.executor(watch.builder, watch.plan, watch.commits_needed()) as executor:
                history = watch.run(
                    executor, deadline, options.progress, options.command, is_part=True
                )
        except MeasureError as error:
            failed = Part(experiment=plan.name, remark=str(error), exit_code=Exit.CANNOT_MEASURE)
            return parts.append(failed)
        self._watched.append((watch.series_folder, watch.criteria, history))
        self._add(history, name)

    def _add(self, history: History, name: str) -> None:
        result = self.result
        result.parts.append(Part(experiment=history.name, folder=name, exit_code=history.exit_code))
        for ours, theirs in ((result.changes, history.changes), (result.doubts, history.doubts)):
            ours += (c.model_copy(update={"report": f"{name}/{c.report}"}) for c in theirs)
        result.builds += history.builds
        result.trials += history.trials
        result.warn(*history.warnings)
        result.interrupted = history.interrupted
