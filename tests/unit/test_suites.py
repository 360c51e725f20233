"""Suite files: what they load as, and what `check`, `list` and `schema` say of them."""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from ovslab import catalog
from ovslab.comparison.summary import compare_runs
from ovslab.errors import InputError
from ovslab.results.comparison import ComparisonTable
from ovslab.results.model import Run
from ovslab.suite.loading import load_suite
from tests.support.cli import ovslab, ovslab_json
from tests.support.simulated import SimulatedMachine, line


def suite(text, *settings, name="mine.yaml"):
    Path(name).write_text(text)
    return load_suite(name, settings)


def names(loaded):
    return [plan.name for plan in loaded.plans]


def test_members_are_names_or_paths_beside_the_suite():
    Path("sub").mkdir()
    Path("sub/own.yaml").write_text("topology: single\nworkload: {count: 7}")
    loaded = suite("experiments: [upcall_latency, ./own.yaml]", name="sub/mine.yaml")
    assert (loaded.name, names(loaded)) == ("mine", ["upcall_latency", "own"])
    assert loaded.plans[1].workload.count == 7


def test_an_experiment_is_a_suite_of_one():
    alone = load_suite("upcall_latency")
    assert alone.implicit and names(alone) == [alone.name] == ["upcall_latency"]


def test_a_member_takes_settings_and_the_command_line_has_the_last_word():
    text = """experiments:
      - {experiment: rtt_flows, name: short, set: {workload.count: 5, workload.interval: 20ms}}
      - rtt_flows"""
    short, plain = suite(text, "workload.interval=30ms").plans
    assert (short.name, short.workload.count, short.workload.interval) == ("short", 5, 0.03)
    assert (plain.name, plain.workload.interval) == ("rtt_flows", 0.03)


def test_sweeps_and_inner_suites_are_spelled_out():
    Path("sweep.yaml").write_text("topology: single\nmatrix: {workload.count: [3, 4]}")
    Path("inner.yaml").write_text("experiments: [sweep.yaml]")
    loaded = suite("experiments: [inner.yaml, rtt_flows]")
    assert names(loaded) == ["sweep count=3", "sweep count=4", "rtt_flows"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("experiments:\n- rtt_flows\n- rtt_flws", r'mine.yaml:3: .*no "rtt_flws".*rtt_flows'),
        ("experiments:\n- rtt_flows\n- rtt_flows", r"mine.yaml:3: .*in the suite already"),
        ("experiments: [mine.yaml]", "includes itself"),
        ("experiments: []", r"mine.yaml:1: experiments"),
        ("experiments: [rtt_flows]\ntrials: 3", r"mine.yaml:2: .*trials"),
        ("experiments: [{experiment: rtt_flows, set: {workload.cout: 1}}]", "cout"),
    ],
)
def test_faults_name_their_place(text, message):
    with pytest.raises(InputError, match=message):
        suite(text)


def test_limits_of_depth_and_size():
    for depth in range(20):
        Path(f"level{depth}.yaml").write_text(f"experiments: [level{depth + 1}.yaml]")
    with pytest.raises(InputError, match="deep"):
        load_suite("level0.yaml")
    members = (f"{{experiment: upcall_latency, name: n{number}}}" for number in range(1000))
    with pytest.raises(InputError, match="more than the limit"):
        suite(f"experiments: [{', '.join(members)}]")


def test_the_commands_know_the_standard_suite():
    assert "conntrack" in ovslab_json("check", "standard")["experiments"]
    listed = ovslab_json("list")
    assert "standard" in [entry["name"] for entry in listed["suites"]]
    assert "standard" not in [entry["name"] for entry in listed["experiments"]]
    assert "is a suite" in ovslab("run", "standard", code=2).stderr
    ovslab("schema")
    standard = yaml.safe_load(catalog.find("experiments", "standard").read_text())
    schema = json.loads(Path("suite.schema.json").read_text())
    jsonschema.validate(standard, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"experiment": []}, schema)


def test_a_warning_names_its_experiments_unless_all_have_it():
    rows = [
        compare_runs(Run(), Run(), SimulatedMachine(line(1), {}).criteria, ("a", "b"), True)
        for _ in range(2)
    ]
    rows[0].name, rows[0].warnings, rows[1].warnings = "ports", ["Busy.", "Old."], ["Old."]
    table = ComparisonTable(name="mine", base="a", head="b", suite=True, comparisons=rows)
    table.sum_up()
    assert table.warnings == ["ports: Busy.", "Old."]
