"""Lost and damaged files cost no more than themselves."""

import json
from pathlib import Path

import pytest

from ovslab.measure import journal
from ovslab.measure.executor import Built
from ovslab.render.html import rebuild, write_report
from ovslab.results import store
from ovslab.results.model import Result, Run
from ovslab.results.sweep import Point, Sweep
from tests.support.cli import ovslab
from tests.support.repos import History
from tests.support.simulated import run_of, trial_of
from tests.support.watching import watch


def test_a_history_tries_a_failed_build_again_once_the_cache_forgets_it(tmp_path):
    repo, obstacle = History(tmp_path / "repo"), tmp_path / "obstacle"
    script = (repo.path / "build.sh").read_text()
    repo.write({"build.sh": f"[ ! -e src/fragile ] || [ ! -e {obstacle} ] || exit 1\n{script}"})
    repo.commit()
    repo.commit(files={"src/fragile": "yes"})
    repo.commit(files={"src/fragile": None, "src/other": "yes"})
    obstacle.touch()
    assert watch(repo, "main").points[1].state == "does not build"
    obstacle.unlink()
    assert watch(repo, "main").points[1].state == "does not build"
    ovslab("cache", "prune", "--failed", "--cache", "cache")
    assert watch(repo, "main").points[1].state == "measured"
    later = watch(repo, "main")
    assert (later.points[1].state, later.builds, later.trials) == ("measured", 0, 0)


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_text("{")])
def test_a_search_outlives_its_result_json(damage):
    out = Path("out").resolve()
    with journal.claimed(out, ["ours"]):
        store.save(Result(kind="bisect", key="ours"), out)
        journal.Journal(out).add(Built(commit="a"))
    damage(out / "result.json")
    for keys, fresh in ((["ours"], True), (["another"], False)):
        with journal.claimed(folder := journal.folder_for("bisect-x", keys, out, fresh), keys):
            assert folder.parent == out and not journal.Journal(folder).builds
    with journal.claimed(folder := journal.folder_for("bisect-x", ["ours"], out), ["ours"]):
        assert len(journal.Journal(folder).builds) == 1


def sweep_of(folder, count):
    sweep = Sweep(metric_info=run_of([]).metric_info)
    for number in range(count):
        store.save(run := run_of([trial_of(1 + number, 2)]), folder / f"point-{number}")
        about = {"metrics": run.metrics, "valid": True, "folder": f"point-{number}"}
        sweep.points.append(Point(values={"size": number}, **about))
    store.save(sweep, folder)


@pytest.mark.parametrize(
    "changes",
    [
        {"metric_info": {}},
        {"metrics": {}},
        {"network": {"hosts": 5}},
        {"kind": "sweep"},
        {"kind": 7},
    ],
    ids=str,
)
def test_a_damaged_result_does_not_stop_the_index(changes):
    for name in ("bad", "good"):
        store.save(run_of([trial_of(5)]), Path("results", name))
    file = Path("results/bad/result.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))
    pages, index, (warning,) = rebuild([Path("results")], None)
    assert [page.parent.name for page in pages] == ["good"] and "results/bad" in warning
    assert "good/report.html" in index.read_text() and "results/bad" in index.read_text()


def test_a_damaged_point_does_not_stop_the_page_of_its_sweep():
    sweep_of(Path("sweep"), 2)
    Path("sweep/point-0/samples.csv").unlink()
    assert "point-0/samples.csv: missing" in write_report(Path("sweep")).read_text()
    assert "<svg" in Path("sweep/point-1/report.html").read_text()


def test_the_points_of_a_large_sweep_get_their_charts_on_request():
    sweep_of(Path("sweep"), 31)
    assert "<svg" in write_report(Path("sweep")).read_text()
    brief = Path("sweep/point-30/report.html").read_text()
    assert "<svg" not in brief and "31.0" in brief and "ovslab report sweep/point-30" in brief
    assert "<svg" in write_report(Path("sweep/point-30")).read_text()


def test_trials_since_the_last_whole_save_are_found_after_a_kill():
    folder, run = Path("run"), run_of([trial_of(1)])
    store.save(run, folder)
    for value in (2, 3, 4):
        run.append(trial_of(value))
        store.save_trial(run.trials[-1], folder)
    (latest,) = folder.glob("*.jsonl")
    whole = latest.read_bytes()
    latest.write_bytes(whole[:-9])
    found = store.load(folder, Run)
    assert (found.values("rtt_ms"), found.metrics["rtt_ms"].max) == ([1, 2, 3], 3)
    store.save(run, folder)
    assert not latest.exists()
    latest.write_bytes(whole)  # As if the kill came just before it was removed.
    assert store.load(folder, Run).values("rtt_ms") == [1, 2, 3, 4]
