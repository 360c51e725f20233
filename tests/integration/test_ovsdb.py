"""Each OVSDB experiment of the catalog, at a small size, on real servers."""

import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from ovslab import catalog
from ovslab.lab.installation import Installation
from ovslab.runner.pairs import lone_trial
from ovslab.runner.side import Side
from ovslab.suite.plan import load_plan
from tests.support.lab import side_of, trial_of

SMALL = ["workload.rows=200", "workload.operations=10", "workload.clients=3", "workload.runs=2"]
EXPERIMENTS = [name for name in catalog.entries("experiments") if name.startswith("ovsdb_")]


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_step_does_its_work_and_gives_its_metrics(name):
    made = side_of(name, *SMALL)
    trial = lone_trial(made)
    assert trial.valid, (trial.problems, trial.logs.get("crash.log"))
    assert {samples.metric for samples in trial.samples} == set(made.plan.metrics)
    costs = [m for m in made.plan.metrics if m.endswith(("_cpu_ms", "_mb")) and "idle" not in m]
    assert [metric for metric in costs if min(trial.values(metric)) <= 0] == []
    assert trial.values("stalls") == [0]
    assert "generator_busy_pct" in trial.facts


def test_a_step_in_slices_gives_one_sample_for_each_run():
    trial = trial_of("ovsdb_queries", *SMALL, "workload.operations=25")
    assert trial.valid, trial.problems
    assert len(trial.values("by_index_ms")) == len(trial.values("write_by_index_ms")) == 2


def test_only_a_cluster_spares_returning_clients_the_whole_table():
    alone, cluster = (
        trial_of("ovsdb_monitors", *SMALL, "workload.runs=1", f"workload.model={model}")
        for model in ("standalone", "clustered")
    )
    assert alone.values("reconnect_mb")[0] > 10 * cluster.values("reconnect_mb")[0]


def test_allocations_repeat_closely_and_grow_with_the_work():
    first, again, larger = (
        trial_of("ovsdb_queries", *SMALL, f"workload.runs={runs}").values("allocations")[0]
        for runs in (2, 2, 3)
    )
    assert again == pytest.approx(first, rel=0.03)
    assert larger > 1.1 * first


def test_servers_speak_tls_to_each_other():
    cluster = "workload.model=clustered", "workload.servers=3"
    trial = trial_of("ovsdb_tls", *SMALL, "workload.runs=1", *cluster)
    assert trial.valid, trial.problems
    logs = "".join(trial.logs.values())
    assert "ssl:127.0.0.1" in logs and "tcp:127.0.0.1" not in logs


def trial_with_schema_edit(edit):
    """The system's OVS, with an ovsdb-tool that first applies a sed command to the schema."""
    system, tool = Installation.find(), Path("ovsdb-tool").resolve()
    real = shlex.quote(str(system.programs["ovsdb-tool"]))
    tool.write_text(f'#!/bin/sh\nsed -i {shlex.quote(edit)} "$3"\nexec {real} "$@"\n')
    tool.chmod(0o755)
    edited = replace(system, programs=system.programs | {"ovsdb-tool": tool})
    return lone_trial(Side(load_plan("ovsdb_references", SMALL), edited))


@pytest.mark.parametrize(
    ("edit", "problem"),
    [
        ('s/"isRoot": false/"isRoot": true/g', "rows in the table Child: found 1, where"),
        ('s/"weak"/"strong"/g', "refused a request: .*referential integrity"),
    ],
    ids=["collects nothing", "refuses"],
)
def test_a_server_that_leaves_work_undone_gives_no_figures(edit, problem):
    trial = trial_with_schema_edit(edit)
    assert not trial.valid and not trial.samples
    assert re.search(problem, trial.problems[0]), trial.problems
