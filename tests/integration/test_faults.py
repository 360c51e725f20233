"""Each fault ends in time, names its cause, keeps finished trials and leaves nothing behind."""

import json
import os
import random
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

import ovslab as api
from ovslab.errors import MeasureError
from ovslab.lab.lab import Lab
from tests.support.cli import OVSLAB, sets
from tests.support.lab import QUICK, as_controller, ping_trial, plain_controller, side_of, trial_of
from tests.support.processes import Running, wait_until

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="mounts a file system, as root")
ONE_SWITCH = sets(
    "topology={template: single, vars: {delay: 1ms}}",
    "workload={count: 50, interval: 20ms, timeout: 500ms}",
)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_the_finished_trials(ending):
    with Running("upcall_latency", *ONE_SWITCH, *sets("trials=50")) as run:
        wait_until(run.trials)
        run.wait_for_sampling()
        run.process.send_signal(ending)
        assert "Interrupted" in run.finish()
    assert run.process.returncode == 130
    result = api.load_result(run.out)
    assert result.interrupted
    assert len(result.samples()) == 50 * len(result.trials) > 0
    assert (run.out / "report.html").exists()


@pytest.mark.parametrize("seed", range(6))
def test_kill_9_at_a_random_moment(seed):
    with Running("rtt_noflows", *sets(*QUICK, "trials=50")) as run:
        wait_until((run.out / "result.json").exists)
        time.sleep(random.Random(seed).uniform(0, 3))
        run.process.kill()
        run.finish()
    result = api.load_result(run.out)
    assert len(result.samples()) == 10 * len(result.trials)


@pytest.mark.parametrize(
    ("victim", "name"),
    [
        ("ovs-vswitchd unix:", "ovs-vswitchd"),
        ("ovslab.openflow.learning", "controller"),
        ("ovslab.lab.net.delay_line", "the relay"),
    ],
)
@pytest.mark.parametrize(("blow", "fate"), [(signal.SIGKILL, "died"), (signal.SIGSTOP, "hung")])
def test_a_part_dies_or_hangs_while_sampling(victim, name, blow, fate):
    settings = sets("trials=2", "lab={patience: 3s, delay: relay}")
    with Running("upcall_latency", *ONE_SWITCH, *settings) as run:
        wait_until(run.trials)
        run.wait_for_sampling()
        os.kill(run.pid_of(victim), blow)
        assert f"INVALID trial 2: {name} {fate}" in run.finish()
    assert run.process.returncode == 3
    result = api.load_result(run.out)
    assert [trial.valid for trial in result.trials] == [True, False]
    assert result.metrics["rtt_ms"].n == 50


def test_shaping_that_vanishes_spoils_the_trial():
    vandal = 'while sleep 0.1; do tc qdisc del dev s2-eth4 root; done & exec "$@"'
    controller = as_controller(["sh", "-c", vandal, "sh", *plain_controller()])
    trial = trial_of("rtt_noflows", *QUICK, controller)
    assert "s2-eth4) lost its shaping" in trial.problems[0]


def in_small_disk(options, script):
    """Runs a shell script with a tmpfs on ./disk, where "$@" is an ovslab run that saves there."""
    Path("disk").mkdir()
    run = [*OVSLAB, "run", "upcall_latency", *sets(*QUICK, "trials=40"), "--out", "disk/r"]
    script = f"mount -t tmpfs -o {options} tmpfs disk && {script}"
    return subprocess.run(
        ["unshare", "-m", "sh", "-c", script, "sh", *run], capture_output=True, text=True
    )


@as_root
def test_a_full_disk():
    done = in_small_disk("size=72k", '{ "$@"; status=$?; cp -r disk/r kept; exit $status; }')
    assert done.returncode == 3
    assert "No space left on device" in done.stderr.splitlines()[-1]
    result = api.load_result("kept")
    assert len(result.samples()) == 10 * len(result.trials) > 0
    assert not list(Path("kept").glob(".writing*"))


@as_root
def test_an_unwritable_folder_is_noticed_before_any_trial():
    done = in_small_disk("ro", '"$@"')
    assert done.returncode == 3
    assert "Read-only file system" in done.stderr.splitlines()[-1]
    assert "trial 1" not in done.stderr


def test_two_runs_at_once_take_turns():
    arguments = ["upcall_latency", *ONE_SWITCH, *sets("trials=2")]
    with Running(*arguments, out="a") as a, Running(*arguments, out="b") as b:
        while a.process.poll() is None and b.process.poll() is None:
            # Looking takes a moment, so only the same switch before and after proves an overlap.
            mine, theirs, again = (run.pid_of("ovs-vswitchd unix:") for run in (a, b, a))
            assert not (mine and theirs and mine == again)
        assert "waiting for another ovslab" in a.finish() + b.finish()
    assert json.loads(Path("a/result.json").read_text())["valid"]
    assert json.loads(Path("b/result.json").read_text())["valid"]


def test_the_hosts_controller_ports_are_neither_needed_nor_touched():
    with socket.socket() as old, socket.socket() as new:
        for sock, port in ((old, 6633), (new, 6653)):
            sock.bind(("127.0.0.1", port))
            sock.listen()
            sock.setblocking(False)
        ping_trial("upcall_latency")
        ping_trial("upcall_latency", as_controller(plain_controller("6633"), port=6633))
        for sock in (old, new):
            with pytest.raises(BlockingIOError):
                sock.accept()


def test_a_lab_refuses_to_start_outside_its_namespaces():
    from ovslab.lab.sandbox.launcher import confirm_isolation, namespace_ids

    with pytest.raises(OSError, match="shares its net and mnt and pid namespace"):
        confirm_isolation(namespace_ids())
    with pytest.raises(OSError, match="no /proc of its own"):
        confirm_isolation({"net": 0, "mnt": 0, "pid": 0})
    with pytest.raises(MeasureError, match="only inside"):
        Lab(side_of("upcall_latency").config)
