"""An edit to anything that a trial reads makes another experiment, and nothing else does."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

import ovslab
from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.files import write_file
from ovslab.measure.keys import series_name
from ovslab.search.history.ledger import Ledger, series_folder
from ovslab.suite.loading import load_suite
from tests.support.repos import History, quick_options

COMMAND = "workload: {kind: command, command: '%s'}"
CONTROLLER = "controller: {kind: pox, component: %s}"


def plan_of(text):
    Path("mine.yaml").write_text(f"topology: single\n{text}\n")
    return replace(ovslab.load("mine.yaml"), pox=Path("pox"))


@pytest.mark.parametrize(
    ("text", "files"),
    [
        (COMMAND % "ovs-ofctl add-flows s1 rules.flows", {"rules.flows": ""}),
        (COMMAND % 'sh -c "ovs-ofctl add-flows s1 - <rules"', {"rules": ""}),
        (COMMAND % 'sh -c "./load.sh && true"', {"load.sh": ""}),
        (COMMAND % "sh bin/a.sh", {"bin/a.sh": '. "$(dirname "$0")/b.sh"', "bin/b.sh": ""}),
        (COMMAND % "tool --config=tool.ini", {"tool.ini": ""}),
        (COMMAND % "python3 -m load", {"load.py": "import rates", "rates.py": ""}),
        ("events: {at: 1s, run: 'sh -c ./fail.sh'}", {"fail.sh": ""}),
        (CONTROLLER % "app.py", {"app.py": "from lib import ways", "lib/ways.py": ""}),
        (CONTROLLER % "app.py", {"app.py": "import ways", "pox/ext/ways.py": ""}),
        (CONTROLLER % "app", {"pox/ext/app.py": "import ways", "pox/ext/ways.py": ""}),
        (CONTROLLER % "misc.app", {"pox/pox/misc/app.py": ""}),
        (
            "controller: {kind: command, command: python3 bin/app.py}",
            {"bin/app.py": "import sys; sys.path.append('lib'); import ways", "lib/ways.py": ""},
        ),
    ],
)
def test_an_edit_to_the_last_file_counts(text, files):
    for name, content in {"pox/pox.py": "", **files}.items():
        write_file(Path(name), content)
    before = plan_of(text).fingerprint
    assert plan_of(text).fingerprint == before
    Path(name).write_text("# edited")
    assert plan_of(text).fingerprint != before


@pytest.mark.parametrize(
    "command", ['sh -c "tool >out.txt; cat out.txt"', "tool -o out.txt", "tool --logfile=out.txt"]
)
def test_what_a_command_writes_does_not_count(command):
    before = plan_of(COMMAND % command).fingerprint
    Path("out.txt").write_text("of a trial")
    assert plan_of(COMMAND % command).fingerprint == before


def test_a_new_version_of_a_workload_counts(monkeypatch):
    plan = ovslab.load("conntrack")
    before = plan.fingerprint
    monkeypatch.setattr(type(plan.workload), "work_version", 2)
    assert plan.fingerprint != before


@pytest.mark.parametrize(
    "name", ["conntrack", *(f"megaflows_{n}" for n in ("wire", "actions", "overlay"))]
)
def test_work_that_a_kernel_module_would_do_stays_in_the_build(name):
    plan = ovslab.load(name)
    assert plan.experiment.lab.datapath == "netdev"
    assert plan.fingerprint in [one.fingerprint for one in load_suite("standard").plans]
    with pytest.raises(ovslab.InputError, match="datapath=kernel"):
        ovslab.ab(name, build=ovslab.BuildOptions(vary="kernel"))


@pytest.fixture
def builder(tmp_path):
    return Builder(Repository.open(History(tmp_path / "repo").path), quick_options(tmp_path))


def released_series(plan, builder, journal=""):
    folder = Path("store", series_name(plan.spec_fingerprint, builder))
    write_file(folder / "journal.jsonl", journal)
    Ledger(series=folder.name).save(folder)
    return folder


def test_a_released_store_is_used_unless_a_file_is_newer(builder):
    Path("rules.flows").touch()
    plan = plan_of(COMMAND % "ovs-ofctl add-flows s1 rules.flows")
    folder = released_series(plan, builder)
    assert series_folder(Path("store"), plan, builder) == folder
    os.utime(folder / "journal.jsonl", (0, 0))
    assert series_folder(Path("store"), plan, builder) != folder


@pytest.mark.parametrize(("journal", "is_used"), [('"lab_cpus":"one"', True), ("", False)])
def test_a_released_store_of_conntrack_is_used_if_it_ran_on_netdev(builder, journal, is_used):
    folder = released_series(ovslab.load("conntrack", ["lab.datapath=auto"]), builder, journal)
    assert (series_folder(Path("store"), ovslab.load("conntrack"), builder) == folder) == is_used
