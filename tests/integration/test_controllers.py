import subprocess
from pathlib import Path

import pytest

from ovslab.errors import MeasureError
from ovslab.runner.pairs import lone_trial
from tests.support.lab import QUICK, as_controller, ping_trial, plain_controller, side_of, trial_of


@pytest.mark.parametrize(("experiment", "packet_ins"), [("rtt_noflows", 60), ("rtt_flows", 0)])
def test_our_component_in_pox(pox_home, experiment, packet_ins):
    assert side_of(experiment, pox=Path(pox_home)).environment["controller"] == "pox"
    trial = ping_trial(experiment, pox=Path(pox_home))
    assert trial.counters["packet_in"] == packet_ins
    assert not any("Nagle" in warning for warning in trial.warnings)


HUB = """
import socket
import pox.openflow.libopenflow_01 as of
from pox.core import core

def launch(greeting):
    def flood(event):
        sock = event.connection.sock
        print(greeting, "nodelay:", sock.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))
        action = of.ofp_action_output(port=of.OFPP_FLOOD)
        event.connection.send(of.ofp_packet_out(data=event.ofp, action=action))
    core.openflow.addListenerByName("PacketIn", flood)
"""


def test_a_users_component_gets_its_args_and_the_nagle_fix(pox_home):
    Path("misc.py").write_text(HUB)  # POX has a `misc` of its own.
    mine = "controller={kind: pox, component: misc.py, args: {greeting: hi there}}"
    trial = ping_trial("upcall_latency", mine, pox=Path(pox_home))
    assert "hi there nodelay: 1" in trial.logs["controller.log"]
    assert trial.counters["packet_in"] == 20


def test_pox_that_is_asked_for_and_absent_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("SUDO_UID", raising=False)
    with pytest.raises(MeasureError, match="POX was not found"):
        side_of("rtt_flows", "controller.kind=pox")


def test_a_command_is_held_to_what_is_said_of_it():
    command = ["ovs-testcontroller", "ptcp:{port}:127.0.0.1", "-O", "OpenFlow10"]
    trial = ping_trial("upcall_latency", as_controller([*command, "--noflow"]))
    assert trial.counters["packet_in"] == 20
    for arguments, stated in ((command, False), ([*command, "--noflow"], True)):
        liar = side_of("upcall_latency", *QUICK, as_controller(arguments, install_flows=stated))
        assert f"install_flows is {str(stated).lower()}, but" in lone_trial(liar).problems[0]


def test_a_controller_that_runs_outside_the_lab():
    with subprocess.Popen(plain_controller("0"), stdout=subprocess.PIPE, text=True) as controller:
        try:
            port = int(controller.stdout.readline())
            remote = f"controller={{kind: remote, address: '127.0.0.1:{port}'}}"
            assert ping_trial("rtt_noflows", remote).counters["packet_in"] == 60
        finally:
            controller.kill()
    with pytest.raises(MeasureError, match="no controller answers at"):
        side_of("rtt_noflows", remote)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["sh", "-c", "echo no licence; exit 7"], "died (exit status 7). Its log ends:\n  no lic"),
        (["sh", "-c", "echo warming up; sleep 99"], "does not listen on port 6653"),
        (["no-such-controller"], 'cannot start controller: "no-such-controller"'),
    ],
)
def test_a_controller_that_never_gets_ready(command, cause):
    trial = trial_of("upcall_latency", as_controller(command, startup="1s"))
    assert not trial.valid
    assert cause in trial.problems[0]


def test_a_static_flow_that_ovs_rejects_is_named():
    trial = trial_of("upcall_latency", "controller=none", "ovs.flows=[actions=normal, oops=1]")
    assert '"oops=1"' in trial.problems[0]
