"""Searches of generated repositories: real git, builds and sides, with trials that read a planted
value instead of starting a network."""

import subprocess
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.lab.host.abilities import Abilities
from ovslab.measure.local import LocalExecutor
from ovslab.results.bisection import Sought
from ovslab.results.criterion import Criteria
from ovslab.results.model import Trial
from ovslab.runner.side import Side
from ovslab.search.bisect.bisector import Bisector
from ovslab.search.bisect.commit_range import CommitRange
from ovslab.suite.plan import load_plan
from tests.support.repos import History, planted, quick_options
from tests.support.simulated import steady_noise, trial_of


class PlantedExecutor(LocalExecutor):
    """A commit adds src/delay_ms to each upcall, burns src/cpu_ms, loses src/loss_pct, dies of
    src/crash, or does so at two starts in five with src/flaky."""

    flaky_starts = 0

    datapath = "netdev"
    noise = staticmethod(steady_noise(spread=0.005))

    def side(self, built, order):
        """It needs no privileges, since no lab is started to see what the kernel has."""
        able = Abilities(
            self.datapath == "kernel",
            netem=False,
            htb=True,
            veth=True,
            tun=True,
            realtime=True,
            high_priority=True,
        )
        with mock.patch("ovslab.lab.config.abilities", lambda: able):
            return super().side(built, order)

    def trials(self, groups):
        return (self.trial(side) for group in groups for side in group.sides)

    def trial(self, side: Side) -> Trial:
        installation = side.installation
        self.flaky_starts += (flaky := bool(planted(installation, "flaky")))
        # With an even period, two flaky builds would take turns to die, and no pair would be whole.
        if planted(installation, "crash") or (flaky and self.flaky_starts % 5 in (1, 3)):
            return Trial(valid=False, problems=["ovs-vswitchd died"])
        has_flows = side.plan.experiment.controller.installs_flows
        upcalls = 0 if has_flows else 2 + float(planted(installation, "delay_ms") or 0)
        loss = float(planted(installation, "loss_pct") or 0)
        trial = trial_of(*((40 + upcalls) * self.noise() for _ in range(5)), loss=loss)
        trial.record(switch_cpu_ms=float(planted(installation, "cpu_ms", "30")) * self.noise())
        trial.switch_counters = {"wakeups": 50 * upcalls}
        if side.observers:
            trial.breakdown_ms = {"links": 40, "switch_to_controller": upcalls}
        return trial


def planted_search(
    history: History,
    good: str,
    bad: str = "HEAD",
    find: Sought = "regression",
    first_parent: bool = False,
    paths: Sequence[str] = (),
    executor: type[PlantedExecutor] = PlantedExecutor,
    experiment: str = "rtt_noflows",
) -> Bisector:
    plan, options = load_plan(experiment), quick_options(Path(history.path.parent, "cache"))
    repository = Repository.open(history.path, options)
    builder = Builder(repository, options)
    commits = CommitRange.read(repository, good, bad, first_parent, paths)
    criteria = Criteria.choose(plan.metrics)
    return Bisector(plan, criteria, commits, builder, executor(builder, plan), find)


def drowsy_switch(folder: Path) -> dict[str, str]:
    """Files for a `History` commit after which the real switch holds each packet-in for 15 ms."""
    source, library = Path(__file__).with_name("stall.c"), folder / "stall.so"
    delays = ["-DBEFORE_PACKET_IN_MS=15", "-DBEFORE_FRAME_MS=0"]
    subprocess.run(["cc", "-shared", "-fPIC", *delays, source, "-o", library], check=True)
    return {"src/ovs-vswitchd.sh": f"export LD_PRELOAD={library}"}


def faulty_switch(folder: Path, fault: str) -> dict[str, str]:
    """Files for a `History` commit after which the real switch has a fault of faults.c."""
    source, library = Path(__file__).with_name("faults.c"), folder / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    return {"src/ovs-vswitchd.sh": f"export LD_PRELOAD={library} FAULT={fault}"}
