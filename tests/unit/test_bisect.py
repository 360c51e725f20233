"""`bisect` on generated repositories."""

import json
import time
from pathlib import Path

import pytest

from ovslab.commands.bisect import bisect
from ovslab.errors import Exit, InputError, MeasureError
from ovslab.measure import journal
from ovslab.results import store
from ovslab.results.bisection import Bisection
from ovslab.results.model import Trial
from tests.support.planted import PlantedExecutor, planted_search
from tests.support.repos import History, planted
from tests.support.simulated import trial_of

SLOW = {"src/delay_ms": "200"}


@pytest.fixture
def history(tmp_path: Path) -> History:
    return History(tmp_path / "repo")


@pytest.fixture
def out(tmp_path: Path) -> Path:
    return tmp_path / "out"


def test_names_explains_and_controls_the_culprit(history: History, out: Path) -> None:
    good, *_ = history.commits(5)
    culprit = history.commit("upcall: Sleep a little\n\nIt needs the rest.", SLOW)
    history.commits(3)
    result = planted_search(history, good).run(out)

    saved = json.loads((out / "result.json").read_text())
    assert (saved["kind"], saved["outcome"], result.exit_code) == ("bisect", "found", Exit.OK)
    (found,) = result.culprits
    assert (found.commit, found.candidates) == (culprit, [culprit])
    assert found.ratio == pytest.approx(242 / 42, rel=0.02)
    assert "It needs the rest." in found.details[0].message
    assert "src/delay_ms" in found.details[0].diffstat
    assert found.comparison.explanation.sentence.startswith("The mean RTT grew by 200 ms. All of")
    assert found.comparison.explanation.counters[0].name == "wakeups"
    assert found.control and (found.control.name, found.control.verdict) == ("rtt_flows", "same")
    assert saved["builds"] >= 4 and saved["trials"] >= 12
    assert (out / "logs" / f"build-{culprit[:12]}.log").exists()
    assert not result.warnings

    again = planted_search(history, good).run(out.with_name("warm"))
    assert (again.outcome, again.culprits[0].commit) == ("found", culprit)
    assert again.builds < result.builds


def test_ends_that_agree_and_ends_that_improve(history: History, out: Path) -> None:
    slow, _ = history.commit(files=SLOW), history.commit()
    fix, _ = history.commit(files={"src/delay_ms": "0"}), history.commit()
    same = planted_search(history, fix).run(out / "same")
    assert (same.outcome, same.culprits, same.builds) == ("no-change", [], 2)
    better = planted_search(history, slow).run(out / "better")
    assert better.outcome == "no-change" and "--find improvement" in better.notes[-1]
    (found,) = planted_search(history, slow, find="improvement").run(out / "fix").culprits
    assert (found.commit, found.ratio) == (fix, pytest.approx(42 / 242, rel=0.02))


def test_ends_with_the_same_programs_need_no_trial(history: History, out: Path) -> None:
    good, _ = history.commit(), history.commit(same_programs=True)
    result = planted_search(history, good).run(out)
    assert (result.outcome, result.trials) == ("no-change", 0)


def test_loss_is_never_no_change(history: History, out: Path) -> None:
    good, lossy = history.commit(), history.commit(files={"src/loss_pct": "30"})
    result = planted_search(history, good).run(out / "some")
    assert (result.culprits[0].commit, result.criterion.metric) == (lossy, "loss_pct")
    some, most = history.commit(), history.commit(files={"src/loss_pct": "90"})
    (found,) = planted_search(history, some).run(out / "most").culprits
    assert (found.commit, found.ratio, found.comparison.metric) == (most, None, "loss_pct")


def test_skips_that_hide_the_culprit_give_a_range(history: History, out: Path) -> None:
    good, _ = history.commits(2)
    hidden = [
        history.commit(broken=True),
        history.commit(files={**SLOW, "src/crash": "yes"}, broken=False),
        history.commit(files={"src/crash": None}),
    ]
    history.commit()
    result = planted_search(history, good).run(out)
    assert (result.outcome, result.exit_code) == ("range", Exit.OK)
    assert (result.culprits[0].commit, result.culprits[0].candidates) == (None, hidden)
    visits = {visit.commit: visit for visit in result.visits}
    assert [visits[c].state for c in hidden] == ["does not build", "does not run", "measured"]
    assert "planted build failure" in visits[hidden[0]].log


def test_an_end_that_does_not_build_can_be_mended(history: History, out: Path) -> None:
    good, _ = history.commit(), history.commit(broken=True)
    with pytest.raises(MeasureError, match=r"the bad end, \w+ does not build: .*planted"):
        planted_search(history, good).run(out)


def test_merges_first_parent_and_a_good_end_on_a_branch(history: History, out: Path) -> None:
    history.commits(2)
    history.branch("release")
    release = history.commit()
    history.branch("topic", "main")
    _, culprit, _ = history.commit(), history.commit(files=SLOW), history.commit()
    history.switch("main")
    history.commits(2)
    merge, _ = history.merge("topic"), history.commit()
    assert planted_search(history, release).run(out / "all").culprits[0].commit == culprit
    first = planted_search(history, release, first_parent=True).run(out / "first")
    assert [found.commit for found in first.culprits] == [merge]


def test_a_fork_that_is_already_slow_is_no_culprit(history: History, out: Path) -> None:
    fork = history.commit(files=SLOW)
    history.branch("release")
    release = history.commit(files={"src/delay_ms": "0"})
    history.switch("main")
    history.commits(3)
    result = planted_search(history, release).run(out)
    assert (result.outcome, result.culprits, result.exit_code) == ("inconclusive", [], 4)
    assert (
        f"--good {fork[:9]} --bad {release[:9]} --find improvement" in result.open_ranges[0].reason
    )


def test_path_limits_spare_builds(history: History, out: Path) -> None:
    good, *_ = history.commits(12)
    culprit, *_ = history.commit(files=SLOW), history.commits(9)
    result = planted_search(history, good, paths=["src/delay_ms"]).run(out)
    assert (result.culprits[0].commit, result.builds) == (culprit, 4)


@pytest.mark.parametrize("datapath", ["kernel", "netdev"])
def test_says_that_the_kernel_module_is_not_rebuilt(
    history: History, out: Path, datapath: str
) -> None:
    good = history.commit(files={"ofproto/ofproto.c": "", "vswitchd/bridge.c": ""})
    history.commit(files={"datapath/flow.c": "x"})
    executor = type("OnDatapath", (PlantedExecutor,), {"datapath": datapath})
    warnings = planted_search(history, good, executor=executor).run(out).warnings
    assert any("kernel module" in warning for warning in warnings) == (datapath == "kernel")


def test_every_build_of_a_search_gets_the_same_kind_of_port(history: History, out: Path) -> None:
    def says(banner: str) -> dict[str, str]:
        return {"src/ovs-vswitchd.sh": f'echo "ovs-vswitchd (Open vSwitch) 3.1.0{banner}"; exit'}

    good, _ = history.commit(files=says("")), history.commit(files=says(" DPDK 22.11"))
    _, culprit, _ = history.commit(), history.commit(files=SLOW), history.commit()
    ports = set()

    class Watched(PlantedExecutor):
        def trial(self, side):
            ports.add((side.installation.dpdk, side.plan.workload.ports))
            rate = 1 if planted(side.installation, "delay_ms") else 9
            return trial_of(rate * self.noise(), metric="throughput_mpps")

    result = planted_search(history, good, executor=Watched, experiment="classifier").run(out)
    assert result.culprits[0].commit == culprit
    assert ports == {(False, "veth"), (True, "veth")}


def test_resumes_after_a_budget_and_after_ctrl_c(history: History, out: Path) -> None:
    good, *_ = history.commits(6)
    culprit, _ = history.commit(files=SLOW), history.commit()
    trials = []

    class Interrupted(PlantedExecutor):
        def trial(self, side) -> Trial:
            trials.append(side)
            if len(trials) == 9:
                raise KeyboardInterrupt
            return super().trial(side)

    job = planted_search(history, good, executor=Interrupted)
    folder = journal.folder_for("x", job.keys, out)
    spent = job.run(folder, deadline=time.monotonic())
    assert (spent.outcome, spent.finished, spent.builds) == ("inconclusive", False, 0)
    stopped = job.run(journal.folder_for("x", job.keys, out))
    assert (stopped.interrupted, stopped.trials, stopped.outcome) == (True, 8, "inconclusive")
    assert culprit in stopped.open_ranges[0].suspects
    assert journal.folder_for("x", job.keys, out, fresh=True) != folder
    assert journal.folder_for("x", ["another search"], out) != folder

    done = job.run(journal.folder_for("x", job.keys, out))
    assert (done.culprits[0].commit, done.trials) == (culprit, len(trials) - 1)
    assert store.load(folder, Bisection).finished
    assert journal.folder_for("x", job.keys, out) != folder


def test_a_folder_serves_one_search(history: History, out: Path) -> None:
    first, second, _ = history.commits(3)
    job = planted_search(history, first)
    job.run(out, deadline=0)
    with journal.claimed(out, job.keys), pytest.raises(MeasureError, match="running there now"):
        job.run(out)
    job.run(out)
    with pytest.raises(InputError, match="holds another search"):
        planted_search(history, second).run(out)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"good": "HEAD"}, "the same commit"),
        ({"good": "HEAD", "bad": "HEAD~1"}, "is older than"),
        ({"good": "v9"}, 'no revision "v9"'),
        ({"paths": ["nowhere"]}, "touches nowhere"),
        ({"experiment": "rtt_over_interval"}, "--set workload.interval="),
        ({"max_pairs": 2}, "fewer than 3"),
        ({"find": "bug"}, "cannot find"),
    ],
)
def test_bad_input_is_refused_before_any_work(
    history: History, out: Path, changes: dict[str, object], message: str
) -> None:
    history.commits(2)
    asked = {"experiment": "rtt_noflows", "repo": history.path, "good": "HEAD~1", "bad": "HEAD"}
    with pytest.raises(InputError, match=message):
        bisect(**{**asked, **changes}, out=out)
    assert not out.exists()
