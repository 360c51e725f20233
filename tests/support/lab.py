"""Short trials without the command line's start-up time."""

from ovslab.lab.installation import Installation
from ovslab.runner.bench import Bench, RunOptions
from ovslab.runner.plan import load_plan

QUICK = ["trials=1", "workload.count=10", "workload.interval=20ms"]


def bench(experiment, *settings, ovs="system", **options):
    return Bench(load_plan(experiment, settings), Installation.find(ovs), RunOptions(**options))


def ping_trial(experiment, *settings, **options):
    """One quick trial, which must be valid."""
    trial = bench(experiment, *QUICK, *settings, **options).trial()
    assert trial.valid, (trial.problems, trial.logs.get("crash.log"))
    return trial
