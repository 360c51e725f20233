"""Prints each figure beside its target, and turns the misses into an exit code."""

import sys

from ovslab.lab.host import machine
from ovslab.lab.installation import Installation
from ovslab.observers import capturing
from ovslab.results.model import Trial
from ovslab.runner.pairs import lone_trial
from ovslab.runner.side import Side
from ovslab.suite.plan import load_plan


class Targets:
    def __init__(self) -> None:
        self.missed = False
        print("{cpus} × {cpu}, Linux {kernel}, Python {python}".format(**machine.describe()))

    def at_most(self, what: str, value: float, limit: float) -> None:
        self.check(f"{what}: {value:.3g} (at most {limit:g})", value <= limit)

    def check(self, what: str, met: bool) -> None:
        self.missed |= not met
        print(f"{'met' if met else 'MISSED':<7}{what}", flush=True)

    def exit(self) -> None:
        sys.exit(int(self.missed))


def side(experiment: str, *settings: str, explain: bool = False) -> Side:
    return Side(load_plan(experiment, settings), Installation.find(), capturing(explain))


def valid_trial(of: Side) -> Trial:
    trial = lone_trial(of)
    if not trial.valid:
        sys.exit(f"a trial broke: {trial.problems[0]}")
    return trial
