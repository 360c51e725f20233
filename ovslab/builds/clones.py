"""Keeps a copy of a repository that was given as a URL or a bundle."""

import re
import shutil

from ovslab.builds.cache import Cache, Lease, fingerprint
from ovslab.builds.git import Git, GitError
from ovslab.errors import InputError
from ovslab.progress import Progress
from ovslab.redaction import redacted, secrets_in

_URL = re.compile(r"[a-z][a-z0-9+.-]*://|[\w.-]+@[\w.-]+:|[\w-]+(\.[\w-]+)+:", re.IGNORECASE)


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def _cause(error: GitError, url: str) -> str:
    cause = error.cause.replace(url, redacted(url))
    for secret in secrets_in(url):
        cause = cause.replace(secret, "hidden")
    return cause


def updated_clone(url: str, cache: Cache, progress: Progress) -> tuple[Lease, str | None]:
    """A lease on the folder that holds the copy, as `git`, and why it could not be fetched."""
    shown = redacted(url)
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
                cause = _cause(error, url)
                raise InputError(f"{shown}: cannot clone it: {cause} Check the address.") from None
            git("--git-dir=partial", "config", "--remove-section", "remote.origin")
            (lease.path / "partial").rename(lease.path / "git")
            return lease, None
        progress.status(f"fetching {shown}")
        refs = ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
        try:
            git("--git-dir=git", "fetch", "--quiet", "--no-auto-gc", "--prune", "--", url, *refs)
        except GitError as error:
            return lease, _cause(error, url)
        finally:
            (lease.path / "git/FETCH_HEAD").unlink(missing_ok=True)  # It holds the URL.
    return lease, None
