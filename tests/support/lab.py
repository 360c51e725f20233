"""Short trials without the command line's start-up time."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from ovslab.lab.installation import Installation
from ovslab.observers import capturing
from ovslab.runner.pairs import lone_trial
from ovslab.runner.side import Side
from ovslab.suite.plan import load_plan

QUICK = ["trials=1", "workload.count=10", "workload.interval=20ms"]


def side_of(experiment, *settings, ovs="system", pox=None, explain=False):
    plan = replace(load_plan(experiment, settings), pox=pox and Path(pox))
    return Side(plan, Installation.find(ovs), capturing(explain))


def trial_of(experiment, *settings, **options):
    return lone_trial(side_of(experiment, *settings, **options))


def ping_trial(experiment, *settings, **options):
    """One quick trial, which must be valid."""
    trial = trial_of(experiment, *QUICK, *settings, **options)
    assert trial.valid, (trial.problems, trial.logs.get("crash.log"))
    return trial


def plain_controller(port="{port}", pause=0):
    return [sys.executable, str(Path(__file__).with_name("plain_controller.py")), port, str(pause)]


def as_controller(command, **keys):
    """The setting that runs a command as the controller."""
    return "controller=" + json.dumps({"kind": "command", "command": command, **keys})
