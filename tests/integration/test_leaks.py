"""`ovs.find_leaks` on the system's OVS. test_profile has a planted leak."""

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


@pytest.mark.parametrize("plan", load_suite("leaks").plans, ids=lambda plan: plan.name)
def test_each_search_of_the_suite_ends_in_a_count(plan):
    trial = lone_trial(Side(plan, Installation.find()))
    assert trial.problems == []
    assert trial.values("leak_sites") == [len(trial.leaks)]


def test_daemons_that_events_restart_are_searched_too():
    events = "events=[{at: 50ms, restart: ovsdb-server}, {at: 100ms, restart: ovs-vswitchd}]"
    trial = trial_of("datapath_miss", *QUICK, FIND, events, "upcalls=null", "workload.count=60")
    assert trial.problems == []
    assert len(trial.events) == 2 and trial.values("leaked_allocations")


def test_a_daemon_that_was_not_searched_is_no_all_clear(tmp_path):
    history = History(tmp_path / "repo")
    history.commit(files={"src/ovs-vswitchd.sh": "unset LD_PRELOAD"})
    variables = os.environ | {"OVSLAB_OUT": str(tmp_path)}
    subprocess.run(["sh", "build.sh"], cwd=history.path, env=variables, check=True)
    trial = trial_of("datapath_miss", *QUICK, FIND, ovs=tmp_path)
    assert "was not searched for leaks" in trial.first_problem
