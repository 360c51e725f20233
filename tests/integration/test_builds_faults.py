"""Builds that hang, are killed, fill the disk, run twice at once or run under sudo."""

import contextlib
import os
import pwd
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ovslab import quiet
from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.builds.resolve import resolve_build
from tests.support.repos import History, planted, quick_options

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
BUILD_HEAD = """
import sys
from ovslab.builds.options import BuildOptions
from ovslab.builds.resolve import resolve_build
from ovslab.errors import MeasureError
try:
    resolve_build(sys.argv[1] + "@HEAD", eval(sys.argv[2]))
except MeasureError as error:
    print(error)
"""


@pytest.fixture(autouse=True)
def own_lock(tmp_path, monkeypatch):
    monkeypatch.setenv("OVSLAB_LOCK", str(tmp_path / "lock"))


@pytest.fixture
def history(tmp_path):
    history = History(tmp_path / "repo")
    history.commit()
    return history


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(pid_file):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return ") Z" in Path(f"/proc/{int(pid_file.read_text())}/stat").read_text()
    return True


def hanging_once(pid_file):
    """A command that starts its output, then waits on a child that ignores polite signals."""
    hang = f"trap '' TERM HUP; sleep 600 & echo $! > {pid_file}.new; mv {pid_file}.new {pid_file}"
    return f"sh build.sh; [ -e {pid_file} ] || {{ {hang}; wait; }}"


def in_a_process(history, options):
    return [sys.executable, "-c", BUILD_HEAD, str(history.path), repr(options)]


def test_a_hanging_build_is_stopped_and_tried_again_with_more_time(history, tmp_path):
    def build(timeout):
        options = quick_options(tmp_path / "cache", command=command, timeout=timeout)
        return Builder(Repository.open(history.path), options).build("HEAD")

    command = hanging_once(tmp_path / "pid")
    assert "did not end within 2s" in build(2).failure
    eventually(lambda: has_ended(tmp_path / "pid"))
    assert build(2).cached
    assert build(60).installation


def test_kill_9_leaves_no_process_and_no_entry(history, tmp_path):
    options = quick_options(tmp_path / "cache", command=hanging_once(tmp_path / "pid"))
    with subprocess.Popen(in_a_process(history, options)) as process:
        eventually((tmp_path / "pid").exists)
        process.kill()
    eventually(lambda: has_ended(tmp_path / "pid"))

    builder = Builder(Repository.open(history.path), options)
    build = builder.build("HEAD")
    assert build.installation and build.clean and not build.cached
    assert not list(builder.cache.path("scratch").glob("*/*"))


def test_searches_that_share_a_cache_build_each_commit_once(history, tmp_path):
    commits = [history.commit(files={"src/value": value}) for value in "abc"]
    command = f"cat src/value >> {tmp_path}/built; sleep 0.2; sh build.sh"

    def search(order):
        options = quick_options(tmp_path / "cache", command=command)
        builder = Builder(Repository.open(history.path), options)
        return "".join(planted(builder.build(commits[i]).installation, "value") for i in order)

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(search, [(0, 1, 2), (2, 1, 0), (0, 2, 1)])) == ["abc", "cba", "acb"]
    assert sorted((tmp_path / "built").read_text()) == ["a", "b", "c"]


def test_a_build_waits_for_a_trial(history, tmp_path):
    options = quick_options(tmp_path / "cache", command=f"touch {tmp_path}/began; sh build.sh")
    with ThreadPoolExecutor() as pool:
        with quiet.measuring():
            build = pool.submit(resolve_build, f"{history.path}@HEAD", options)
            time.sleep(1)
            assert not (tmp_path / "began").exists()
        assert build.result().label == "repo@HEAD"


@needs_root
@pytest.mark.parametrize("size", ["8k", "64k", "128k"])
def test_a_full_disk_is_named_and_not_blamed_on_the_commit(history, tmp_path, size):
    disk = tmp_path / "disk"
    disk.mkdir()
    script = 'mount -t tmpfs -o "size=$1" none "$2"; disk=$2; shift 2; "$@"; find "$disk"'
    command = ["unshare", "--mount", "sh", "-ec", script, "sh", size, str(disk)]
    output = subprocess.check_output(
        [*command, *in_a_process(history, quick_options(disk))], text=True
    )
    assert "disk is full" in output or "No space left" in output
    assert "build.json" not in output


@needs_root
def test_under_sudo_git_and_the_build_run_as_the_user(monkeypatch):
    user = pwd.getpwnam("nobody")
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        history = History(home / "repo")
        history.commit()
        history.write({"src/value": "edited"})
        subprocess.run(["chown", "-R", f"{user.pw_uid}:{user.pw_gid}", home], check=True)
        monkeypatch.setenv("SUDO_UID", str(user.pw_uid))
        monkeypatch.setenv("SUDO_GID", str(user.pw_gid))
        options = quick_options(home / "cache", command="id -u > src/uid; sh build.sh")

        for build in (f"{history.path}@WORKTREE", f"{history.path.as_uri()}@main"):
            assert planted(resolve_build(build, options), "uid") == str(user.pw_uid)
        assert [path for path in home.rglob("*") if path.lstat().st_uid != user.pw_uid] == []
