"""Names the commits that changed an experiment's metric."""

import math
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ovslab.builds.builder import Builder
from ovslab.builds.cache import fingerprint
from ovslab.builds.options import BuildOptions
from ovslab.builds.repository import Repository
from ovslab.errors import InputError, MeasureError, suggest
from ovslab.progress import SILENT, Progress
from ovslab.results import store
from ovslab.results.bisection import Bisection, End, Sought
from ovslab.results.criterion import Criterion
from ovslab.runner.ab import check_most_pairs, check_one_point
from ovslab.runner.plan import Plan, load_plan
from ovslab.search import resume
from ovslab.search.commit_range import CommitRange
from ovslab.search.engine import Search
from ovslab.search.evidence import Evidence, OutOfTime, Unusable
from ovslab.search.executor import Executor
from ovslab.search.findings import Findings
from ovslab.search.follow_up import FollowUp
from ovslab.search.journal import Journal
from ovslab.search.machines import Machines
from ovslab.stats.verdict import SEARCH_PAIRS


def bisect(
    experiment: str | Path,
    repo: str | Path,
    good: str,
    bad: str,
    *,
    find: Sought = "regression",
    settings: Sequence[str] = (),
    metric: str | None = None,
    stat: str | None = None,
    threshold: str | None = None,
    first_parent: bool = False,
    paths: Sequence[str] = (),
    max_pairs: int = SEARCH_PAIRS,
    budget_s: float | None = None,
    build: BuildOptions | None = None,
    pox: Path | None = None,
    scheduler: str | None = None,
    tls: Path | None = None,
    out: Path | None = None,
    fresh: bool = False,
    progress: Progress = SILENT,
    command: str = "",
) -> Bisection:
    """`good` is the older end, also when the search is for an improvement.

    After Ctrl-C the result is `interrupted`. Then, or when the budget ended it, the same call
    goes on from where this one stopped, unless it is `fresh`.
    """
    deadline = math.inf if budget_s is None else time.monotonic() + budget_s
    machines = Machines.choose(scheduler, tls)
    plan = load_plan(experiment, settings)
    criterion = Criterion.choose(plan.metrics, metric, stat, threshold)
    repository = Repository.open(repo, build, progress)
    builder = Builder(repository, build or BuildOptions(), progress)
    commits = CommitRange.read(repository, good, bad, first_parent, paths)
    with machines.executor(builder, plan, commits.graph.commits, pox, progress) as executor:
        job = Bisector(plan, criterion, commits, builder, executor, find, max_pairs, progress)
        key = fingerprint(job.key, pox or os.environ.get("POX_HOME"), executor.one_machine)
        return job.run(resume.folder_for(plan.name, key, out, fresh), deadline, command, key)


@dataclass(frozen=True)
class Bisector:
    """A search with all its parts chosen."""

    plan: Plan
    criterion: Criterion
    commits: CommitRange
    builder: Builder
    executor: Executor
    find: Sought = "regression"
    most_pairs: int = SEARCH_PAIRS
    progress: Progress = SILENT

    def __post_init__(self) -> None:
        check_most_pairs(self.most_pairs)
        if self.find not in (known := ("regression", "improvement")):
            raise InputError(f'--find: cannot find "{self.find}". {suggest(self.find, known)}')
        check_one_point(self.plan)
        self.plan.control()  # A twin that does not load is better known now.

    @property
    def key(self) -> str:
        """Equal for searches whose trials answer each other's questions."""
        commits = self.commits
        asked = self.plan.fingerprint, self.criterion.model_dump_json(), self.find
        graph = commits.graph.commits, sorted(commits.eligible)
        return fingerprint(asked, self.builder.identity, graph)

    def run(
        self, folder: Path, deadline: float = math.inf, command: str = "", key: str = ""
    ) -> Bisection:
        """Whatever the folder's journal holds is not done again. `deadline` is a monotonic time."""
        result = self._new_result(command, key or self.key)
        with resume.claimed(folder, result.key):
            journal = Journal(folder)
            store.save(result, folder)
            if journal.builds:
                self.progress.say(f"resuming after {len(journal.trials)} trials, in {folder}")
            ends = self.commits.good, self.commits.bad
            evidence = Evidence(
                self.executor, journal, self.criterion, ends, self.progress, deadline
            )
            rule = self.criterion.rule()
            rule = rule.reversed() if self.find == "improvement" else rule
            search = Search(
                self.commits.graph, evidence, rule, self.commits.eligible, self.most_pairs
            )
            follow_up = self._search(search, result, folder)
            Findings(search, self.commits, self.builder.repository).fill(result, follow_up)
            result.notes = _advice(result)
            store.save(result, folder)
        return result

    def _search(self, search: Search, result: Bisection, folder: Path) -> FollowUp:
        follow_up = FollowUp()
        has_short_form = self.plan.shortened().fingerprint != self.plan.fingerprint
        # A short trial has too few samples for a tail, and too few probes for a loss.
        can_shorten = has_short_form and not (self.criterion.is_tail or self.criterion.in_points)
        try:
            search.run(self.commits.good, self.commits.bad, can_shorten)
            if search.finished:
                follow_up.run(search, self.plan)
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
        return Bisection(
            name=self.plan.name,
            description=self.plan.experiment.description,
            command=command,
            warnings=repository.warnings,
            key=key,
            find=self.find,
            criterion=self.criterion,
            repo=repository.location,
            good=End(name=commits.names[0], commit=commits.good),
            bad=End(name=commits.names[1], commit=commits.bad),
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
    elif result.ends.metric != result.criterion.metric:
        notes.append(f"Search for that with --metric {result.ends.metric}.")
    elif result.outcome == "inconclusive":
        notes.append("Allow more --max-pairs, take longer trials, or quieten the machine.")
    return notes
