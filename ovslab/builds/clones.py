"""Keeps a copy of a repository that was given as a URL or a bundle."""

import re
import shutil

from ovslab.builds.cache import Cache, Lease, fingerprint
from ovslab.builds.git import Git, GitError
from ovslab.errors import InputError
from ovslab.progress import Progress

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|[\w.-]+@[\w.-]+:|[\w-]+(\.[\w-]+)+:")


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def without_password(url: str) -> str:
    """The URL as reports may show it; CI systems put tokens before the host."""
    return re.sub(r"(?<=://)[^/]*@", "", url) if url.startswith("http") else url


def updated_clone(url: str, cache: Cache, progress: Progress) -> tuple[Lease, list[str]]:
    """A lease on the folder that holds the copy, as `git`, and any warnings."""
    shown = without_password(url)
    stem = re.sub(r"[^\w-]", "_", re.split(r"[/:]", shown.rstrip("/"))[-1].removesuffix(".git"))
    lease = cache.use("clones", f"{stem[:40]}-{fingerprint(shown)}")
    git = Git(lease.path, {"GIT_TERMINAL_PROMPT": "0"})
    with cache.use("clones", f"{lease.path.name}/turn", alone=True):
        if not (lease.path / "git").is_dir():
            progress.status(f"cloning {shown}")
            shutil.rmtree(lease.path / "partial", ignore_errors=True)
            try:
                git("clone", "--quiet", "--bare", "--", url, "partial")
            except GitError as error:
                cause = error.cause.replace(url, shown)
                raise InputError(f"{shown}: cannot clone it: {cause} Check the address.") from None
            git("--git-dir=partial", "config", "--remove-section", "remote.origin")
            (lease.path / "partial").rename(lease.path / "git")
            return lease, []
        progress.status(f"fetching {shown}")
        refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        try:
            git("--git-dir=git", "fetch", "--quiet", "--no-auto-gc", "--prune", "--", url, *refs)
        except GitError as error:
            cause = error.cause.replace(url, shown)
            return lease, [f"Could not fetch {shown}, so its branches may be out of date: {cause}"]
    return lease, []
