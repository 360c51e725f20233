"""`ovs.find_leaks` on the system's OVS. test_profile has a leak in a real build."""

import os
import subprocess

import pytest

from ovslab.lab.installation import Installation
from ovslab.runner.pairs import lone_trial
from ovslab.runner.side import Side
from ovslab.suite.loading import load_suite
from tests.support.lab import QUICK, trial_of
from tests.support.repos import History

FIND = "ovs.find_leaks=true"


LOSE = """#include <stdlib.h>
#include <string.h>
__attribute__((constructor)) void lose_some(void) {
    for (int i = 0; i < 100; i++) memset(malloc(4000), 1, 4000);
}"""


def built(folder, files):
    history = History(folder / "repo")
    history.commit(files=files)
    variables = os.environ | {"OVSLAB_OUT": str(folder)}
    subprocess.run(["sh", "build.sh"], cwd=history.path, env=variables, check=True)
    return folder


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    """The system's OVS, both of whose daemons lose memory as they start."""
    folder = tmp_path_factory.mktemp("leaky")
    library = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", folder / "lose.so"]
    subprocess.run(library, input=LOSE, text=True, check=True)
    preload = f'export LD_PRELOAD="$LD_PRELOAD {folder}/lose.so"'
    return built(folder, {f"src/{name}.sh": preload for name in ("ovs-vswitchd", "ovsdb-server")})


@pytest.mark.parametrize("plan", load_suite("leaks").plans, ids=lambda plan: plan.name)
def test_each_search_of_the_suite_finds_a_planted_leak(plan, leaky):
    trial = lone_trial(Side(plan, Installation.find(leaky)))
    assert trial.problems == []
    daemons = {site.partition(":")[0] for site in trial.leaks if "lose_some" in site}
    assert daemons == {"ovsdb-server", *["ovs-vswitchd"] * bool(plan.network.switches)}


def test_daemons_that_events_restart_are_searched_too():
    events = "events=[{at: 50ms, restart: ovsdb-server}, {at: 100ms, restart: ovs-vswitchd}]"
    trial = trial_of("datapath_miss", *QUICK, FIND, events, "upcalls=null", "workload.count=60")
    assert trial.problems == []
    assert len(trial.events) == 2 and trial.values("leaked_allocations")


def test_a_daemon_that_was_not_searched_is_no_all_clear(tmp_path):
    built(tmp_path, {"src/ovs-vswitchd.sh": "unset LD_PRELOAD"})
    trial = trial_of("datapath_miss", *QUICK, FIND, ovs=tmp_path)
    assert "was not searched for leaks" in trial.first_problem
