"""`ab` and `git bisect run` on real trials. The changes are huge, so that load cannot hide them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.browser import in_browser
from tests.support.cli import ROOT, ovslab, ovslab_json, sets
from tests.support.planted import drowsy_switch
from tests.support.repos import BUILD_COMMAND, History

BRIEF = sets("workload.count=7", "workload.interval=40ms")
BUILDING = ["--build-command", BUILD_COMMAND, "--cache"]
STEP = [sys.executable, str(ROOT / "bisect/step.py")]


@pytest.fixture
def series(tmp_path: Path) -> tuple[History, list[str]]:
    history = History(tmp_path / "repo")
    return history, [
        history.commit("Start"),
        history.commit("Reword the manual", same_programs=True),
        history.commit("Break the build", same_programs=True, broken=True),
        history.commit("Mend the build", same_programs=True, broken=False),
        history.commit("Doze <b>off</b>", drowsy_switch(tmp_path)),
    ]


def test_two_settings_on_one_build_with_the_cause_explained() -> None:
    slower = ["--head-set", "topology.vars.delay=20ms", "--explain"]
    result = ovslab_json("ab", "upcall_latency", *BRIEF, *slower, "--out", "out", code=1)
    assert (result["kind"], result["metric"], result["verdict"]) == ("ab", "rtt_ms", "regression")
    assert 1 < result["ratio_ci"][0] < result["ratio"] < result["ratio_ci"][1]
    assert result["explanation"]["stage"] == "links"
    for page in in_browser(Path("out/report.html")):
        assert "on the links" in page.locator("header").inner_text()
        assert page.locator(".stack").count() == 2
    again = ovslab_json("compare", "out/head", "out/base", code=None)
    assert again["ratio"] < 0.5 and "topology" in again["differences"][0]


def test_each_commit_of_a_series(series: tuple[History, list[str]], tmp_path: Path) -> None:
    history, commits = series
    sides = ["--base", f"{history.path}@{commits[0]}", "--head", f"{history.path}@HEAD"]
    flags = [*BRIEF, *BUILDING, tmp_path / "cache", "--each", "--out", "out"]
    table = ovslab_json("ab", "upcall_latency", *sides, *flags, code=1)
    rows = table["comparisons"]
    assert [row["commit"] for row in rows] == commits[1:]
    assert [row["verdict"] for row in rows] == ["same", "inconclusive", "same", "regression"]
    assert [bool(row["base"]["figures"]) for row in rows] == [False, False, False, True]
    assert "planted build failure" in rows[1]["failure"]
    assert (table["verdict"], table["ratio"]) == ("regression", rows[3]["ratio"])
    for page in in_browser(Path("out/report.html")):
        page.get_by_role("link", name="Doze <b>off</b>").click()
        assert "regression" in page.locator("h1").inner_text().lower()


def test_a_head_that_does_not_run_gets_no_verdict(tmp_path: Path) -> None:
    history = History(tmp_path / "repo")
    history.commit(files={"src/ovs-vswitchd.sh": '[ "$1" = --version ] || exit 1'})
    flags = ["--head", f"{history.path}@HEAD", *BRIEF, *BUILDING, tmp_path / "cache"]
    result = ovslab_json("ab", "upcall_latency", *flags, code=3)
    assert (result["verdict"], result["ratio"], result["head"]["broken"]) == (
        "inconclusive",
        None,
        3,
    )
    assert "does not run" in result["failure"]


def test_a_spent_budget_is_inconclusive() -> None:
    done = ovslab("ab", "upcall_latency", "rtt_flows", "--budget", "0", code=4)
    assert "2 comparisons: 2 inconclusive" in done.stdout


def test_git_bisect_run_finds_it_too(series: tuple[History, list[str]], tmp_path: Path) -> None:
    history, commits = series
    step = [*STEP, "upcall_latency", *BRIEF, *BUILDING, str(tmp_path / "cache")]

    def code_of(*command: str) -> int:
        return subprocess.run(command, cwd=history.path, capture_output=True).returncode

    assert code_of(*step) == 128, "no bisection yet"
    history.git("bisect", "start", history.commit(same_programs=True), commits[0])
    assert code_of(*step, "--no-such-flag") == 128
    assert history.git("rev-parse", "HEAD") == commits[2]
    assert code_of(*step) == 125
    assert code_of("git", "bisect", "run", *step, *["--sudo"] * (os.geteuid() == 0)) == 0
    assert history.git("rev-parse", "refs/bisect/bad") == commits[4]
    assert history.git("status", "--porcelain") == ""


def test_a_sweep_has_a_row_for_each_point_and_a_chart_of_both_sides(tmp_path: Path) -> None:
    sweep = sets("workload.count=5", "matrix.workload.interval=[40ms, 60ms]")
    faster = ["--base-set", "topology.vars.delay=20ms"]
    ovslab("ab", "upcall_latency", *sweep, *faster, "--out", "out")
    rows = json.loads(Path("out/result.json").read_text())["comparisons"]
    assert [row["point"] for row in rows] == [{"workload.interval": t} for t in ("40ms", "60ms")]
    assert {(row["verdict"], row["confidence"]) for row in rows} == {("improvement", 0.99)}
    for page in in_browser(Path("out/report.html")):
        legend = page.locator("svg.chart").text_content()
        assert "system topology.vars.delay=20ms" in legend and "workload.interval (ms)" in legend


def test_a_sudo_that_fails_is_no_bad_commit(tmp_path: Path) -> None:
    (tmp_path / "sudo").symlink_to("/bin/false")
    done = subprocess.run([*STEP, "--sudo", "rtt_flows"], env={"PATH": str(tmp_path)})
    assert done.returncode == 128


def test_head_against_the_work_tree_needs_no_warning_about_edits(tmp_path: Path) -> None:
    history = History(tmp_path / "repo")
    history.commit()
    history.write({"src/main": "edited"})
    flags = ["--base", "repo@HEAD", *BRIEF, *BUILDING, "cache", "--budget", "0", "--head"]
    for head, is_warned in (("repo@WORKTREE", False), ("system", True)):
        said = ovslab("ab", "upcall_latency", *flags, head, code=4).stderr
        assert ("uncommitted edits" in said) == is_warned
