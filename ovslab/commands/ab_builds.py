"""Which builds `ab` compares: the two it was given, or each commit and its parent."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ovslab.builds.builder import Builder
from ovslab.builds.entries import code_of
from ovslab.builds.options import BuildOptions
from ovslab.builds.projects.ovs.flags import flag_warnings
from ovslab.builds.projects.ovs.unbuilt import unbuilt_warnings
from ovslab.builds.repository import WORKTREE, Repository
from ovslab.builds.resolve import resolve_build, split_build
from ovslab.commands.options import Options
from ovslab.errors import InputError, MeasureError
from ovslab.lab.installation import PROGRAMS, Installation
from ovslab.search.bisect.commit_range import kernel_module_warning

MOST_COMMITS = 200


@dataclass(frozen=True)
class Builds:
    base: Installation
    head: Installation
    about: dict[str, str] = field(default_factory=dict)  # The head's commit and its subject.
    failure: str | None = None  # The commit does not build; `head` is then `base` again.
    warnings: tuple[str, ...] = ()

    def twins(self, measured: Sequence[str] | None = None) -> str | None:
        """Why there is nothing to measure. A suite gives the programs that an experiment does.

        Without that, two builds that the user named are measured even if they are one and the same.
        """
        if self.about and self.base.stamp == self.head.stamp:
            return "builds into the same programs as its parent"
        if measured is not None and self._same_programs.issuperset(measured or PROGRAMS):
            return "Not run, since the programs that it measures are the same on both sides."
        return None

    @cached_property
    def _same_programs(self) -> set[str]:
        """Only our own builds are known to load no library of OVS's, which might differ."""
        base, head = self.base, self.head
        if base.companions and base.stamp != head.stamp:
            return set()
        if base.programs == head.programs:
            return set(PROGRAMS)
        if not all("digest" in build.source for build in (base, head)):
            return set()
        if base.schema.read_bytes() != head.schema.read_bytes():
            return set()
        return {
            name
            for name in PROGRAMS
            if code_of(base.programs[name]) == code_of(head.programs[name])
        }


def as_given(base: str, head: str, options: Options) -> list[Builds]:
    if series := _series(base, head, options):
        series[0].check_submodules([series[0].resolve(rev) for rev in series[1:]])
    knows_edits = bool(series and WORKTREE in series[1:])
    builds = {
        text: resolve_build(text, options.build, options.progress, knows_edits)
        for text in dict.fromkeys([base, head])
    }
    sides, warnings = (builds[base], builds[head]), []
    if options.vary == "ovs":
        warnings = flag_warnings(*sides) + (unbuilt_warnings(series[0], *sides) if series else [])
    return [Builds(*sides, warnings=tuple(warnings))]


def each_commit(base: str, head: str, options: Options) -> list[Builds]:
    if not (series := _series(base, head, options)):
        raise InputError(
            "--each needs two revisions of one repository, as in "
            "--base ovs@origin/main --head ovs@HEAD."
        )
    repository, low, high = series
    parents = repository.between(low, high)
    if not 0 < len(parents) <= MOST_COMMITS:
        raise InputError(
            f"--each: {low}..{high} has {len(parents)} commits, and it takes 1 to {MOST_COMMITS}. "
            "Give the older revision as --base; for a long range, use `bisect` or `history`."
        )
    builder = Builder(repository, options.build or BuildOptions(), options.progress)
    needed = list(
        dict.fromkeys(c for commit, those in parents.items() for c in (*those[:1], commit))
    )
    repository.check_submodules(needed)
    builder.check_range(needed)
    builds = {commit: builder.build(commit) for commit in needed}
    chosen = []
    for commit, those in parents.items():
        if not those:
            continue  # The root of a merged history has no parent to be compared with.
        parent, warnings = those[0], [*repository.warnings]
        while not builds[parent].installation and parents.get(parent):
            parent = parents[parent][0]
        if not (before := builds[parent].installation):
            failed = builds[parent]
            raise MeasureError(f"{parent[:9]} does not build: {failed.failure}\nSee {failed.log}.")
        build = builds[commit]
        if parent != those[0] and build.installation:
            warnings.append(
                f"The parent of {commit[:9]} does not build, so {parent[:9]} stands in."
            )
        after = build.installation or before.titled(commit[:9])
        if options.vary == "ovs":
            warnings += unbuilt_warnings(repository, before, after)
        failure = build.failure and f"does not build: {build.failure}"
        about = {"commit": commit, "subject": repository.commit(commit).subject}
        chosen.append(Builds(before, after, about, failure, tuple(warnings)))
    if high in ("HEAD", "@") and repository.edited_files():
        edits = (
            "HEAD leaves out the uncommitted edits. To add them as a last commit, use @WORKTREE."
        )
        chosen[-1] = replace(chosen[-1], warnings=(*chosen[-1].warnings, edits))
    return chosen


def unmeasured_module(base: str, head: str, options: Options) -> list[str]:
    series = _series(base, head, options)
    return kernel_module_warning(*series) if series else []


def _series(base: str, head: str, options: Options) -> tuple[Repository, str, str] | None:
    """The repository and both revisions, if the builds are of one repository."""
    low, high = split_build(base), split_build(head)
    if not low or not high:
        return None
    first, *others = (
        Repository.open(place, options.build, options.progress) for place in {low[0], high[0]}
    )
    if any(other.location != first.location for other in others):
        return None
    return first, low[1], high[1]
