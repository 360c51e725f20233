"""Builds commits, or finds them in the cache."""

from dataclasses import dataclass
from pathlib import Path

from ovslab.builds.options import BuildOptions
from ovslab.builds.repository import Repository
from ovslab.lab.installation import Installation
from ovslab.progress import SILENT, Progress


@dataclass(frozen=True)
class Build:
    commit: str
    installation: Installation | None  # None if the commit does not build.
    failure: str | None
    log: Path
    seconds: float  # What building took, also when that was on an earlier day.
    cached: bool
    clean: bool
    digest: str | None  # Equal for commits that yield the same programs.


class Builder:
    identity: str

    def __init__(
        self, repository: Repository, options: BuildOptions, progress: Progress = SILENT
    ) -> None:
        self.repository, self.options, self.progress = repository, options, progress

    def build(self, commit: str, clean: bool = False) -> Build:
        raise NotImplementedError

    def is_cached(self, commit: str) -> bool:
        raise NotImplementedError

    def estimate_seconds(self, commit: str) -> float:
        raise NotImplementedError

    def check_range(self, commits: list[str]) -> None:
        """Fail now, not hours in, if this machine lacks the Python or DPDK of some commit."""
        raise NotImplementedError
