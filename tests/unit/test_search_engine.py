"""The search engine on simulated histories."""

import itertools
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from ovslab.errors import MeasureError
from ovslab.measure.executor import Order, Reading
from ovslab.measure.journal import FILE, Journal
from ovslab.results.criterion import Criterion
from ovslab.results.model import Metric, Trial
from ovslab.stats.graph import CommitGraph
from tests.support.simulated import SimulatedMachine, line, named, steady_noise, trial_of


def commits(first: int, last: int) -> list[str]:
    return [f"c{number}" for number in range(first, last + 1)]


def merged_branch() -> CommitGraph:
    """c0..c20 on main; b1..b10 fork from c5 and are merged as m; then d1..d5."""
    parents = {commit: list(those) for commit, those in line(20).parents.items()}
    parents |= {f"b{n}": [f"b{n - 1}" if n > 1 else "c5"] for n in range(1, 11)}
    parents["m"] = ["c20", "b10"]
    parents |= {f"d{n}": [f"d{n - 1}" if n > 1 else "m"] for n in range(1, 6)}
    return CommitGraph(parents)


@pytest.mark.parametrize("culprit", ["c1", "c2", "c351", "c699", "c700"])
@pytest.mark.parametrize("factor", [1.2, 5])
def test_names_the_culprit_wherever_it_is(culprit: str, factor: float) -> None:
    search = SimulatedMachine(line(700), {culprit: factor}).search()
    assert named(search) == [[culprit]]
    assert search.finished and not search.doubts


def test_a_huge_step_takes_few_and_short_trials() -> None:
    machine = SimulatedMachine(line(700), {"c618": 5})
    search = machine.search()
    assert len({commit for commit, _ in machine.builds}) <= 13
    assert machine.trials.total() <= 22 + 2 * 9, "nine pairs confirm it"
    assert all(measured.key.variant.short for measured in search.session.journal.trials)


def test_equal_ends_stop_the_search_after_full_trials() -> None:
    machine = SimulatedMachine(line(700), {})
    search = machine.search()
    assert set(machine.trials) == {"c0", "c700"}
    assert search.ends and search.ends.judgement.rules_out_regression
    assert not search.ends.key.variant.short


@pytest.mark.parametrize("liar", range(6, 16))
def test_recovers_from_one_misleading_trial(liar: int) -> None:
    class Misleading(SimulatedMachine):
        def trial(self, commit: str, order: Order) -> Trial:
            if self.trials.total() == liar:
                return trial_of(60 - self.value(commit))
            return super().trial(commit, order)

    assert named(Misleading(line(700), {"c300": 5}).search()) == [["c300"]]


@pytest.mark.parametrize("factors", [(1.3, 1.3), (2, 2), (1.2, 5), (5, 1.2)])
@pytest.mark.parametrize("places", [(100, 500), (400, 401), (650, 690)])
def test_finds_a_second_step(factors: tuple[float, float], places: tuple[int, int]) -> None:
    steps = {f"c{place}": factor for place, factor in zip(places, factors, strict=True)}
    assert named(SimulatedMachine(line(700), steps).search()) == [[commit] for commit in steps]


def test_finds_a_fix_only_when_asked() -> None:
    assert named(SimulatedMachine(line(100), {"c40": 0.2}).search(fixes=True)) == [["c40"]]
    assert named(SimulatedMachine(line(100), {"c40": 0.2}).search()) == []


@pytest.mark.parametrize("factor", [0.7, 0])
def test_a_rate_regresses_by_falling(factor: float) -> None:
    rate = Criterion(metric="flows_per_s", info=Metric(label="rate", unit="/s", better="higher"))
    machine = SimulatedMachine(line(100), {"c40": factor}, criterion=rate)
    assert named(machine.search()) == [["c40"]]


def test_a_commit_that_drops_most_pings_is_slow() -> None:
    class Dropping(SimulatedMachine):
        def trial(self, commit: str, order: Order) -> Trial:
            dropping = self.graph.contains(commit, "c40")
            return trial_of(5, loss=90) if dropping else trial_of(10 * self.noise(), loss=0)

    assert named(Dropping(line(100), {}).search()) == [["c40"]]


def test_steps_around_broken_commits_and_tells_them_apart() -> None:
    machine = SimulatedMachine(
        line(100), {"c70": 2}, unbuildable=commits(40, 60), crashing=commits(71, 90)
    )
    search = machine.search()
    assert named(search) == [["c70"]]
    skips = search.session.journal.skips.values()
    assert {skip.state for skip in skips} == {"does not build", "does not run"}
    assert all((s.state == "does not run") == (s.commit in machine.crashing) for s in skips)


@pytest.mark.parametrize("culprit", ["c50", "c52", "c54"])
def test_reports_the_range_that_hides_the_culprit(culprit: str) -> None:
    machine = SimulatedMachine(line(100), {culprit: 2}, unbuildable=commits(50, 53))
    assert named(machine.search()) == [commits(50, 54)]


def test_does_not_try_every_commit_of_a_long_breakage() -> None:
    machine = SimulatedMachine(line(700), {"c350": 2}, unbuildable=commits(200, 500))
    assert named(machine.search()) == [commits(200, 501)]
    assert len(machine.builds) < 50


def test_an_end_that_does_not_run_is_an_error() -> None:
    with pytest.raises(MeasureError, match="c9 does not run: ovs-vswitchd died"):
        SimulatedMachine(line(9), {}, crashing=["c9"]).search()


def test_a_lab_that_breaks_gets_no_commit_skipped() -> None:
    class Failing(SimulatedMachine):
        def trial(self, commit: str, order: Order) -> Trial:
            if self.trials.total() > 8:
                return Trial(valid=False, problems=["no space left"])
            return super().trial(commit, order)

    journal = Journal()
    with pytest.raises(MeasureError, match="no space left"):
        Failing(line(100), {"c30": 5}).search(journal)
    assert not journal.skips


def test_commits_with_the_same_programs_are_measured_once() -> None:
    same = [commit for commit in commits(1, 100) if commit not in ("c30", "c31")]
    machine = SimulatedMachine(line(100), {"c30": 5}, same_as_parent=same)
    assert named(machine.search()) == [["c30"]]
    assert set(machine.trials) == {"c0", "c29", "c30", "c100"}


def test_a_stale_incremental_build_frames_nobody() -> None:
    machine = SimulatedMachine(line(100), {"c30": 5}, stale={"c30": "c29", "c31": "c29"})
    assert named(machine.search()) == [["c30"]]
    assert {("c29", True), ("c30", True)} <= set(machine.builds)


@pytest.mark.parametrize("culprit", ["c3", "c6", "c20", "b1", "b10", "m", "d1"])
def test_follows_merges(culprit: str) -> None:
    assert named(SimulatedMachine(merged_branch(), {culprit: 1.5}).search()) == [[culprit]]


@pytest.mark.parametrize("factors", list(itertools.product([1.3, 3], repeat=2)))
def test_a_merge_of_two_slow_branches_is_innocent(factors: tuple[float, float]) -> None:
    machine = SimulatedMachine(merged_branch(), dict(zip(["c12", "b4"], factors, strict=True)))
    assert named(machine.search()) == [["c12"], ["b4"]]


def test_a_fix_on_the_good_branch_alone_blames_nobody() -> None:
    search = SimulatedMachine(merged_branch(), {"b4": 0.3}).search(ends=("b10", "c20"))
    assert named(search) == []
    assert [(doubt.cause, doubt.high) for doubt in search.doubts] == [("fork", "c5")]


def test_path_limits_blame_nobody_for_a_culprit_outside_them() -> None:
    inside = commits(1, 100)[::10]
    assert named(SimulatedMachine(line(100), {"c41": 2}).search(eligible=inside)) == [["c41"]]
    search = SimulatedMachine(line(100), {"c45": 2}).search(eligible=inside)
    assert named(search) == []
    assert [doubt.cause for doubt in search.doubts] == ["paths"]
    assert "c45" in search.doubts[0].suspects


def test_a_slow_creep_blames_nobody() -> None:
    search = SimulatedMachine(line(60), dict.fromkeys(commits(1, 60), 1.005)).search()
    assert named(search) == []
    assert search.doubts


def test_machines_of_different_speeds_meet_only_as_ratios() -> None:
    class Cluster(SimulatedMachine):
        def trial(self, commit: str, order: Order) -> Trial:
            speed = random.Random(order.number).choice([1, 3, 9])
            return trial_of(speed * self.value(commit) * self.noise())

    machine = Cluster(line(700), {"c123": 2}, width=4, one_machine=False)
    assert named(machine.search()) == [["c123"]]


@pytest.mark.parametrize("factor", [1.3, 5])
def test_resumes_with_nothing_repeated(tmp_path: Path, factor: float) -> None:
    """Killed after every single trial, it does just what an undisturbed search does."""

    class Killed(SimulatedMachine):
        def measure(self, orders: Sequence[Order]) -> Iterator[Reading]:
            yield next(super().measure(orders))
            raise KeyboardInterrupt

    calm = SimulatedMachine(line(200), {"c77": factor}, steady_noise(spread=0))
    calm.search()
    killed = Killed(line(200), {"c77": factor}, steady_noise(spread=0))
    for _ in range(calm.trials.total()):
        with pytest.raises(KeyboardInterrupt):
            killed.search(Journal(tmp_path))
        with (tmp_path / FILE).open("a") as journal:
            journal.write('{"measured": {"quest')
    assert named(killed.search(Journal(tmp_path))) == [["c77"]]
    assert (killed.builds, killed.trials) == (calm.builds, calm.trials)


def test_unlinked_commits_save_builds_and_can_still_be_found() -> None:
    unlinked = set(commits(1, 700)) - set(commits(601, 630))
    plain, informed, misled = (SimulatedMachine(line(700), {c: 5}) for c in ("c618", "c618", "c99"))
    assert named(plain.search()) == named(informed.search(unlinked=unlinked)) == [["c618"]]
    assert len(informed.builds) <= len(plain.builds) - 2
    assert named(misled.search(unlinked=unlinked)) == [["c99"]]
