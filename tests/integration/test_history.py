"""`history` on real trials, here and on a worker. The change is too large for load to hide."""

import sys
from pathlib import Path

import pytest

from tests.support.cli import OVSLAB, ovslab_json, sets
from tests.support.cluster import Cluster, make_keys
from tests.support.planted import drowsy_switch
from tests.support.repos import BUILD_COMMAND, History

BRIEF = [*sets("workload.count=7", "workload.interval=40ms"), "--threshold", "100%"]
CONTROLLER = """\
import runpy, sys
import settings
sys.argv[2:] = settings.ARGUMENTS
runpy.run_module("ovslab.openflow.learning", run_name="__main__")
"""


def test_a_regression_is_flagged_once(tmp_path):
    repo = History(tmp_path / "repo")
    repo.commit()
    culprit = repo.commit("Doze off", drowsy_switch(tmp_path))
    repo.commit(same_programs=True)
    command = ["history", "upcall_latency", "--repo", repo.path, "HEAD~2..", *BRIEF]
    command += ["--build-command", BUILD_COMMAND, "--cache", "cache", "--junit", "junit.xml"]

    first = ovslab_json(*command, code=1)
    assert [(c["commit"], c["candidates"]) for c in first["changes"]] == [(culprit, [culprit])]
    assert first["changes"][0]["ratio"] > 2 and "<failure" in Path("junit.xml").read_text()
    assert Path(first["path"], first["changes"][0]["report"], "report.html").exists()
    second = ovslab_json(*command)
    assert (second["builds"], second["trials"], len(second["changes"])) == (0, 0, 1)
    assert "<failure" not in Path("junit.xml").read_text()


def test_a_worker_runs_the_users_own_files_without_seeing_them(tmp_path):
    pytest.importorskip("distributed", reason="needs the extra `cluster`")
    user = tmp_path / "user"
    repo = History(user / "repo")
    repo.commit()
    culprit = repo.commit("Doze off", drowsy_switch(tmp_path))
    for name, text in {
        "mine.yaml": "topology: ./net.yaml\ncontroller:\n  kind: command\n  install_flows: false\n"
        f"  command: [{sys.executable}, ./controller.py, '{{port}}']\n",
        "net.yaml": "hosts: [a, b]\nswitches: [s7]\nlinks: [[a, s7], [b, s7]]\n",
        "controller.py": CONTROLLER,
        "settings.py": "ARGUMENTS = ['1', 'skip']\n",
        "make.sh": f"{BUILD_COMMAND}\n",
        "recipe.yaml": f"command: sh {user}/make.sh\n",
    }.items():
        (user / name).write_text(text)
    # In the worker's own mount namespace, an empty folder covers the user's.
    cover = 'mount -t tmpfs none "$0" && exec "$@"'
    blind = ["unshare", "--map-root-user", "--mount", "sh", "-c", cover, str(user), *OVSLAB]
    keys = make_keys(tmp_path / "keys")
    with Cluster(tmp_path, keys) as cluster:
        cluster.ready(cluster.worker(blind))
        flags = ["--recipe", "recipe.yaml", "--cache", "cache", *BRIEF]
        flags += ["--scheduler", cluster.address, "--tls", keys]
        result = ovslab_json(
            "history", "mine.yaml", "--repo=repo", "main", *flags, cwd=user, code=1
        )
    (change,) = result["changes"]
    assert change["commit"] == culprit
    assert change["comparison"]["head"]["environment"]["controller"] == "command"
