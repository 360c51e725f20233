"""Runs one search between two ends, in a folder from which it can be resumed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ovslab.builds.builder import Builder
from ovslab.builds.cache import fingerprint
from ovslab.comparison.profile.taking import save_stacks
from ovslab.errors import MeasureError
from ovslab.measure import format_1, journal
from ovslab.measure.executor import Executor
from ovslab.measure.journal import Journal
from ovslab.measure.keys import criteria_name
from ovslab.measure.session import OutOfTime, Session, Unusable
from ovslab.progress import SILENT, Progress
from ovslab.results import store
from ovslab.results.bisection import Bisection, End, Sought
from ovslab.results.criterion import Criteria
from ovslab.search.bisect.commit_range import CommitRange
from ovslab.search.bisect.engine import Search
from ovslab.search.bisect.findings import Findings, FollowUp
from ovslab.search.bisect.repeating import write_repeat
from ovslab.stats.sequential import SEARCH_PAIRS
from ovslab.suite.plan import Plan


@dataclass(frozen=True)
class Bisector:
    """A search with all its parts chosen."""

    plan: Plan
    criteria: Criteria
    commits: CommitRange
    builder: Builder
    executor: Executor
    find: Sought = "regression"
    most_pairs: int = SEARCH_PAIRS
    progress: Progress = SILENT
    profile: bool | None = None  # Unasked, each culprit gets a brief profile.

    @property
    def keys(self) -> list[str]:
        """Equal for searches that may share their trials: today's key, then format 1's."""
        graph = self.commits.graph.commits, sorted(self.commits.eligible)
        asked = [(self.plan.fingerprint, criteria_name(self.criteria))]
        if self.plan.fingerprint == self.plan.spec_fingerprint:  # Format 1 knew of no more.
            asked.append(format_1.question(self.plan, self.criteria))
        return [
            fingerprint((*one, self.find), self.builder.search_identity, graph) for one in asked
        ]

    def run(
        self, folder: Path, deadline: float = math.inf, command: str = "", keys: Sequence[str] = ()
    ) -> Bisection:
        """Whatever the folder's journal holds is not done again. `deadline` is a monotonic time."""
        commits, keys = self.commits, keys or self.keys
        result = self._new_result(command, keys[0])
        with journal.claimed(folder, keys):
            kept = Journal(folder)
            result.repeat = write_repeat(self.plan, self.builder, folder)
            store.save(result, folder)
            if kept.builds:
                self.progress.say(f"resuming after {len(kept.trials)} trials, in {folder}")
            ends = commits.good, commits.bad
            session = Session(self.executor, kept, self.criteria, ends, self.progress, deadline)
            session.retry_failed_builds(commits.graph.commits)
            criteria = replace(self.criteria, reverse=self.find == "improvement")
            search = Search(commits.graph, session, criteria, commits.eligible, self.most_pairs)
            unlinked = self.builder.project.unlinked
            search.think_unlikely(self.builder.repository.confined_to(unlinked, *ends))
            follow_up = self._search(search, result, folder)
            Findings(search, commits, self.builder.repository).fill(result, follow_up)
            for profile in follow_up.profiles.values():
                save_stacks(profile, folder)
            result.notes += _advice(result)
            result.warn(*session.warnings())
            store.save(result, folder)
        return result

    def _search(self, search: Search, result: Bisection, folder: Path) -> FollowUp:
        follow_up = FollowUp(self.plan, self.builder, self.profile)
        can_shorten = self.plan.shortened().workload != self.plan.workload
        try:
            search.run(self.commits.good, self.commits.bad, can_shorten)
            if search.finished:
                follow_up.run(search)
                result.finished = True
        except OutOfTime:
            pass
        except KeyboardInterrupt:
            result.interrupted = True
        except Unusable as error:
            end = "good" if error.skip.commit == self.commits.good else "bad"
            raise MeasureError(
                f"the {end} end, {error}\nIts logs are in {folder / 'logs'}. Mend the cause and "
                f"run this again, or give another --{end}."
            ) from None
        return follow_up

    def _new_result(self, command: str, key: str) -> Bisection:
        commits, repository = self.commits, self.builder.repository
        good, bad = (
            End(name=name, commit=commit, subject=repository.commit(commit).subject)
            for name, commit in zip(commits.names, (commits.good, commits.bad), strict=True)
        )
        return Bisection(
            name=self.plan.name,
            description=self.plan.experiment.description,
            command=command,
            warnings=repository.warnings,
            key=key,
            find=self.find,
            criterion=self.criteria.main,
            repo=repository.location,
            good=good,
            bad=bad,
            commits=len(commits.commits),
        )


def _advice(result: Bisection) -> list[str]:
    if not result.finished:
        cause = "It was interrupted" if result.interrupted else "Its budget ran out"
        when = " before all was checked" if result.culprits else ""
        return [f"{cause}{when}. The same command resumes it."]
    if result.culprits or result.open_ranges:
        hidden = any(culprit.commit is None for culprit in result.culprits)
        return ["Skipped commits hide the culprit. If a patch mends them, add --patch."] * hidden
    if not result.ends:
        return ["Both ends build into the same programs."]
    notes = list(result.ends.notes)
    if result.ends.verdict not in ("same", "inconclusive", result.find):
        notes.append(f"They differ the other way: try --find {result.ends.verdict}.")
    elif result.outcome == "inconclusive":
        notes.append("Allow more --max-pairs, take longer trials, or quieten the machine.")
    return notes
