"""The manual's ways to write an experiment: a command beside a switch, and a Python file."""

import os
from pathlib import Path

import pytest

from tests.support.cli import ROOT, ovslab_json
from tests.support.lab import trial_of


def example(page, word):
    blocks = (ROOT / "docs" / page).read_text().split("```")[1::2]
    return next(block for block in blocks if word in block).partition("\n")[2]


def test_the_command_beside_a_switch():
    Path("x.yaml").write_text(example("command-workload.md", "prepare:"))
    counting = [
        "workload.command=[sh, -c, 'ovs-ofctl dump-aggregate {s1}; ovs-ofctl del-flows {s1}']",
        r"workload.extract={flows: {pattern: 'flow_count=(\d+)', better: lower}}",
    ]
    trial = trial_of("x.yaml", *counting, "workload.count=2", "workload.warmup=1")
    assert trial.values("flows") == [2000, 2000], trial.problems
    assert len(trial.values("switch_cpu_ms")) == 2


def test_steps_run_in_order_and_enter_no_metric():
    Path("x.yaml").write_text(
        """topology: {switches: [s1]}
controller: none
workload:
  kind: command
  setup: [[sh, -c, "echo setup >> order"]]
  prepare: [[sh, -c, "echo prepare >> order"], "ovs-vsctl set Bridge {s1} external_ids:a=1",
            "ovs-vsctl clear Bridge {s1} external_ids"]
  command: [sh, -c, "echo run >> order"]
  count: 2
"""
    )
    trial = trial_of("x.yaml")
    assert Path("order").read_text().split() == ["setup", *["prepare", "run"] * 2], trial.problems
    assert min(trial.values("db_cpu_ms")) == 0  # It sleeps, but for the steps' transactions.


def test_a_step_that_fails_makes_the_trial_invalid():
    Path("x.yaml").write_text(
        "topology: single\nworkload: {kind: command, host: s1, command: 'true',\n"
        "  setup: ovs-vsctl del-port absent}"
    )
    assert "no port named absent" in trial_of("x.yaml").problems[0]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can run programs as another user")
def test_the_tools_work_for_who_typed_sudo(monkeypatch):
    monkeypatch.setenv("SUDO_UID", "65534")
    monkeypatch.setenv("SUDO_GID", "65534")
    Path("x.yaml").write_text(
        r"""topology: single
workload:
  kind: command
  host: s1
  setup: ovs-vsctl add-br extra -- set Bridge extra datapath_type=netdev
  command: [sh, -ec, "ovs-ofctl show extra; ovs-ofctl show {s1}; ovs-appctl version; id"]
  extract: {user: {pattern: 'uid=(\d+)', better: lower}}"""
    )
    trial = trial_of("x.yaml")
    assert trial.values("user") == [65534], trial.problems


def test_the_python_file():
    Path("lab").mkdir()
    Path("lab/dump_time.py").write_text(example("python.md", "(Workload)"))
    Path("lab/x.yaml").write_text(example("python.md", "kind: dump_time.py"))
    assert (
        ovslab_json("run", "lab/x.yaml", "--set", "trials=1")["metrics"]["duration_ms"]["n"] == 20
    )
