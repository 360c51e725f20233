"""Both sides' labs up at once: their turns, their priority, and a switch that spins."""

import os
import sys
from pathlib import Path

import pytest

import ovslab
from ovslab.lab.host.abilities import abilities
from ovslab.runner.pairs import Group, Pairs
from tests.support.cli import ovslab_json, sets
from tests.support.lab import QUICK, side_of
from tests.support.planted import faulty_switch
from tests.support.repos import History, quick_options

CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture
def realtime():
    if len(CPUS) < 2 or not abilities().realtime:
        pytest.skip("real-time priority takes root and a second CPU")


def pair(*settings):
    sides = [side_of("upcall_latency", *settings) for _ in range(2)]
    trials = list(Pairs().measure([Group(sides)]))
    assert [trial.problems for trial in trials] == [[], []]
    return trials


def test_runs_of_a_command_alternate_between_the_labs(tmp_path):
    log = tmp_path / "log"
    script = f"readlink /proc/self/ns/pid >>{log}; sleep 0.02; readlink /proc/self/ns/pid >>{log}"
    pair(f"workload={{kind: command, command: [sh, -c, '{script}'], count: 8, warmup: 0}}")
    labs = log.read_text().split()
    assert labs[::2] == labs[1::2], "no run overlaps another"
    assert [len(set(labs[n : n + 4])) for n in range(0, 32, 4)] == [2] * 8


NAPPER = """
import time
from ovslab.results.model import Measurement, Metric, Samples
from ovslab.workloads.base import Workload

class Napper(Workload):
    nap: float = 0
    def metrics(self):
        return {"nap_s": Metric(label="nap", unit="s")}
    def longest_seconds(self):
        return 0.1
    def measure(self, lab):
        for _ in range(3):
            time.sleep(self.nap)
            lab.next_round()
        return Measurement(samples=[Samples(metric="nap_s", values=[self.nap])])
"""


def test_the_lab_that_hangs_is_blamed_and_not_the_one_that_waits_for_it():
    Path("napper.py").write_text(NAPPER)
    Path("nap.yaml").write_text("workload: {kind: napper.py}\nlab: {patience: 500ms}\n")
    sides = [side_of("nap.yaml", f"workload.nap={seconds}") for seconds in (0, 600)]
    waiting, hung = Pairs().measure([Group(sides)])
    assert (waiting.problems, waiting.values("nap_s")) == ([], [0])
    assert "the lab hung" in hung.problems[0]


@pytest.mark.parametrize(
    ("experiment", "brief"),
    [
        ("flow_add", ["workload.flows=200", "workload.runs=4"]),
        ("upcall_rate", ["workload.rates=[500]", "workload.refine=0", "workload.duration=200ms"]),
        ("controller_rate", ["workload.duration=1.2s", "workload.switches=1"]),
        (
            "classifier",
            ["workload.generate.rules=20", "workload.duration=0.2s", "workload.churn=0"],
        ),
    ],
)
def test_each_workload_runs_in_turns(experiment, brief):
    result = ovslab.ab(experiment, settings=brief, max_pairs=3, threshold="90%")
    assert (result.base.broken, result.head.broken, len(result.head.figures)) == (0, 0, 3)
    assert result.verdict in ("same", "inconclusive")


def test_the_priority_is_real_and_recorded_and_compare_names_a_difference(realtime):
    policy = "import os; print(os.sched_getscheduler(0), min(os.sched_getaffinity(0)))"
    Path("policy.py").write_text(policy)
    extract = (
        "{policy: {pattern: '^(\\d+)', better: lower}, cpu: {pattern: ' (\\d+)', better: lower}}"
    )
    command = f"[{sys.executable}, {Path('policy.py').resolve()}]"
    settings = ["trials=2", f"workload={{kind: command, command: {command}, extract: {extract}}}"]
    ahead, plain = (
        ovslab.run("upcall_latency", settings=[*settings, f"lab.priority={priority}"])
        for priority in ("realtime", "normal")
    )
    assert (ahead.metrics["policy"].max, ahead.metrics["cpu"].min) == (os.SCHED_RR, CPUS[1])
    assert (plain.metrics["policy"].max, plain.metrics["cpu"].min) == (os.SCHED_OTHER, CPUS[0])
    assert "priority: realtime → normal" in ovslab.compare(ahead, plain).differences


def test_a_switch_that_spins_loses_its_priority_and_cannot_hide(realtime, tmp_path):
    repo = History(tmp_path / "repo")
    repo.commit()
    repo.commit(files=faulty_switch(tmp_path, "spin"))
    how = {"settings": [*QUICK, "workload.count=60"], "build": quick_options(Path("cache"))}
    alone = ovslab.run("upcall_latency", ovs="repo@HEAD", **how)
    assert alone.valid and alone.environment["priority"] == "high"
    assert any("gave up its real-time priority" in warning for warning in alone.warnings)
    result = ovslab.ab("upcall_latency", "repo@HEAD^", "repo@HEAD", **how)
    verdicts = {one.metric: one for one in result.judged if one.stat == "median"}
    assert result.verdict == verdicts["switch_cpu_ms"].verdict == "regression"
    assert verdicts["rtt_ms"].base < 20, "beside it on one CPU, a ping waits 100 ms"


def test_pairs_of_pings_run_at_once_at_their_own_intervals():
    sides = ["--head-set", "workload.interval=150ms", "--max-pairs", "3", "--out", "out"]
    brief = sets("workload.count=6", "workload.interval=100ms")
    ovslab_json("ab", "upcall_latency", *brief, *sides, code=None)
    for side, interval in (("base", 0.1), ("head", 0.15)):
        run = ovslab.load_result(f"out/{side}")
        times = run.samples("rtt_ms").groupby("trial")["time_s"]
        assert (times.max() - times.min()).median() == pytest.approx(5 * interval, rel=0.1)
        assert len({trial.seconds["total"] for trial in run.trials}) == 1, "they ran together"


WHEREABOUTS = """
import os
from ovslab.results.model import Measurement, Metric, Samples
from ovslab.workloads.base import Workload

class Whereabouts(Workload):
    cpu_use = property(lambda self: "one")
    def metrics(self):
        return {"cpus": Metric(label="CPUs", unit="")}
    def longest_seconds(self):
        return 10
    def measure(self, lab):
        threads = [0, *map(int, os.listdir(f"/proc/{lab.ovs.vswitchd.popen.pid}/task"))]
        cpus = set().union(*map(os.sched_getaffinity, threads))
        return Measurement(samples=[Samples(metric="cpus", values=sorted(cpus))])
"""


@pytest.mark.skipif(len(CPUS) < 2, reason="it takes a second CPU")
@pytest.mark.parametrize("pinned", [False, True])
def test_pairs_that_need_one_cpu_get_their_own_unless_the_user_pins(pinned):
    Path("whereabouts.py").write_text(WHEREABOUTS)
    Path("own.yaml").write_text("topology: single\nworkload: {kind: whereabouts.py}")
    settings = ["lab.datapath=netdev", *[f"lab.pin.switch=[{CPUS[0]}]"] * pinned]
    group = Group([side_of("own.yaml", *settings) for _ in range(2)])
    made = list(Pairs().measure([group] * 2))
    cpus = [trial.values("cpus") for trial in made]
    if pinned:
        assert Pairs().schedule(group).at_once == 1
        assert cpus == [CPUS] * 4
    else:
        assert cpus == [CPUS[-1:]] * 2 + [CPUS[-2:-1]] * 2
        assert all(trial.environment["lab_cpus"] == "one" for trial in made)
