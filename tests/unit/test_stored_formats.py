"""What earlier releases stored must open whole. Never edit tests/stored; add a folder to it."""

import json
import shutil
from pathlib import Path

import pytest

import ovslab
from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.measure import format_1
from ovslab.measure.journal import Journal, Measured
from ovslab.measure.keys import TrialKey, Variant, series_name
from ovslab.render.html import write_report
from ovslab.results import store
from ovslab.results.model import Trial
from ovslab.search.history.ledger import Ledger
from tests.support.cli import ROOT
from tests.support.released import interface
from tests.support.repos import History, quick_options


@pytest.fixture(autouse=True)
def stored(in_empty_folder):
    shutil.copytree(ROOT / "tests/stored/format-1", "old")


def assert_holds(new, old):
    if isinstance(old, dict):
        for key in old.keys() - {"path", "format"}:
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for pair in zip(new, old, strict=True):
            assert_holds(*pair)
    else:
        assert new == old


@pytest.mark.parametrize(
    "kind",
    [
        *("run", "sweep", "compare", "ab", "ab_table"),
        *("bisect", "bisect-interrupted", "history", "history-store"),
    ],
)
def test_a_result_keeps_every_key_and_gets_its_page(kind):
    folder = Path("old", kind)
    written = json.loads((folder / "result.json").read_text())
    assert_holds(store.document(ovslab.load_result(folder)), written)
    assert "<svg" in write_report(folder).read_text()


def test_samples():
    assert len(ovslab.load_result("old/run").samples()) == 6


def test_journals_and_the_ledger():
    (series,) = Path("old/history").glob("series-*")
    for folder in (Path("old/bisect"), series):
        lines = (folder / "journal.jsonl").read_text()
        journal = Journal(folder)
        assert len(journal.trials) == lines.count('{"measured"') > 0
        assert all(measured.trial.values("rtt_ms") for measured in journal.trials)
    written = json.loads((series / "ledger.json").read_text())
    assert_holds(Ledger.read(series).model_dump(mode="json"), written)


def test_an_experiment_keeps_the_fingerprint_by_which_its_searches_are_found():
    assert ovslab.load("old/run/experiment.yaml").fingerprint == "c19dcafa4d73dedc"


@pytest.mark.parametrize("part", ["python", "flags"])
def test_every_released_name_parameter_and_flag_is_still_offered(part):
    today = interface()[part]
    for name, released in json.loads(Path("old/interface.json").read_text())[part].items():
        assert [word for word in released if word not in today[name]] == [], name
        by_place = [word for word in released if word.startswith("POSITIONAL")]
        assert today[name][: len(by_place)] == by_place, name


def test_every_catalog_experiment_still_finds_its_history_of_format_1(tmp_path):
    builder = Builder(Repository.open(History(tmp_path / "repo").path), quick_options(tmp_path))
    for name, series in json.loads(Path("old/series.json").read_text()).items():
        plan = ovslab.load(name).points()[0][1]
        assert format_1.series_name(plan, builder) == series, name


def test_the_keys_of_format_1_become_explicit():
    keys = {
        m.key for path in Path("old").rglob("journal.jsonl") for m in Journal(path.parent).trials
    }
    assert {key.purpose for key in keys} >= {"ends", "locating", "confirming", "explaining"}
    confirmed = {(key.base, key.head) for key in keys if key.purpose == "confirming"}
    for key in keys:
        assert key.base != key.head and key.attempt == 0
        assert (key.base, key.head) in confirmed or key.purpose not in ("explaining", "control")


def test_todays_keys_keep_their_encoding(tmp_path):
    key = TrialKey("confirming", "a", "b", Variant(short=True), attempt=2)
    Journal(tmp_path).add(Measured(key=key, number=1, commits=["a"], commit="a", trial=Trial()))
    assert json.loads((tmp_path / "journal.jsonl").read_text())["measured"]["key"] == {
        **{"purpose": "confirming", "base": "a", "head": "b", "attempt": 2, "alone": False},
        "variant": {"short": True, "explain": False, "control": False, "profile": False},
    }
    builder = Builder(Repository.open(History(tmp_path / "repo").path), quick_options(tmp_path))
    assert series_name(ovslab.load("upcall_latency").fingerprint, builder) == "series-33ac958601a9"
