"""Searches of generated repositories: real git and real builds, with trials that read a planted
value instead of starting a network."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.results.bisection import Sought
from ovslab.results.criterion import Criterion
from ovslab.results.model import Run, Trial
from ovslab.runner.plan import load_plan
from ovslab.search.bisect import Bisector
from ovslab.search.commit_range import CommitRange
from ovslab.search.executor import Built, Variant
from ovslab.search.local import LocalExecutor, plan_for
from tests.support.repos import History, planted, quick_options
from tests.support.simulated import steady_noise, trial_of


class PlantedExecutor(LocalExecutor):
    """A commit adds src/delay_ms to each upcall, loses src/loss_pct, or dies of src/crash."""

    datapath = "netdev"
    noise = staticmethod(steady_noise(spread=0.005))

    def trial(self, built: Built, variant: Variant) -> Trial:
        installation = self._build_of(built).installation
        assert installation
        if planted(installation, "crash"):
            return Trial(valid=False, problems=["ovs-vswitchd died"])
        upcalls = 0 if variant.control else 2 + float(planted(installation, "delay_ms") or 0)
        loss = float(planted(installation, "loss_pct") or 0)
        trial = trial_of(*((40 + upcalls) * self.noise() for _ in range(5)), loss=loss)
        trial.switch_counters = {"wakeups": 50 * upcalls}
        if variant.explain:
            trial.breakdown_ms = {"links": 40, "switch_to_controller": upcalls}
        return trial

    def new_run(self, build: Built, variant: Variant) -> Run:
        plan = plan_for(self.plan, variant)
        return Run(
            name=plan.name, metric_info=plan.metrics, environment={"datapath": self.datapath}
        )


def planted_search(
    history: History,
    good: str,
    bad: str = "HEAD",
    find: Sought = "regression",
    first_parent: bool = False,
    paths: Sequence[str] = (),
    executor: type[PlantedExecutor] = PlantedExecutor,
) -> Bisector:
    plan, options = load_plan("rtt_noflows"), quick_options(Path(history.path.parent, "cache"))
    repository = Repository.open(history.path, options)
    builder = Builder(repository, options)
    commits = CommitRange.read(repository, good, bad, first_parent, paths)
    criterion = Criterion.choose(plan.metrics)
    return Bisector(plan, criterion, commits, builder, executor(builder, plan), find)


def drowsy_switch(folder: Path) -> dict[str, str]:
    """Files for a `History` commit after which the real switch holds each packet-in for 15 ms."""
    source, library = Path(__file__).with_name("stall.c"), folder / "stall.so"
    delays = ["-DBEFORE_PACKET_IN_MS=15", "-DBEFORE_FRAME_MS=0"]
    subprocess.run(["cc", "-shared", "-fPIC", *delays, source, "-o", library], check=True)
    return {"src/ovs-vswitchd.sh": f"export LD_PRELOAD={library}"}
