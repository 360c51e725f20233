"""Mininet's prompt in an experiment's lab, with commands that change its links and daemons."""

import os
import shlex
import signal
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from ovslab.errors import InputError, MeasureError, OvslabError
from ovslab.importers.topologies.draft import TC_OPTIONS, Draft, tc_link
from ovslab.lab.config import LabConfig
from ovslab.lab.lab import Lab
from ovslab.lab.net.wiring import Port
from ovslab.lab.sandbox.processes import SCRATCH
from ovslab.runner.live import make_happen
from ovslab.runner.side import Side


def open_prompt(side: Side) -> None:
    """Returns when the user leaves it."""
    pairs = side.plan.workload.host_pairs(side.plan.network)
    with side.lab(_prompt, pairs, terminal=True) as box:
        if problem := box.receive(side.setup_seconds):
            raise MeasureError(problem)
        # From here on, Ctrl-C is for the command that runs at the prompt.
        previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            box.receive(None)
        finally:
            signal.signal(signal.SIGINT, previous)


# The rest runs inside the lab.


def _prompt(caller: Connection, config: LabConfig, pairs: list[tuple[str, str]]) -> None:
    lab = Lab(config)
    try:
        lab.start(pairs)
    except OvslabError as error:
        return caller.send(str(error))
    lab.stop_counting_messages()
    from mininet.log import setLogLevel

    setLogLevel("output")
    net, prompt = lab.net.mininet, _prompt_class(lab)
    for switch in net.switches:
        switch.startShell(now=True)
    for name, node in lab.net.nodes.items():
        if name not in net.nameToNode:
            net.nameToNode[name] = node
            print(f"{name!r} is {node.name} here")
        for port in lab.wiring.ports[name]:
            node.intf(port.interface).config = _configurer(lab, port)
    caller.send(None)
    if sys.stdin.isatty():
        prompt(net)
    else:
        # The prompt passes waiting input on to the running command, which would eat a script.
        script, (silence, _) = SCRATCH / "script", os.pipe()
        script.write_text(sys.stdin.read())
        prompt(net, stdin=os.fdopen(silence), script=str(script))
    sys.stdout.flush()
    caller.send(None)


def _prompt_class(lab: Lab) -> Any:
    from mininet.cli import CLI
    from mininet.log import error

    names = {device: name for name, device in lab.wiring.devices.items()}

    class Prompt(CLI):  # type: ignore[misc]
        def onecmd(self, line: str) -> Any:
            try:
                return super().onecmd(line)
            except (OvslabError, ValueError) as fault:
                return error(f"{fault}\n")

        def do_link(self, line: str) -> None:
            """Change a link. Usage: link s1 s2 down|up, or link s1 s2 delay=20ms loss=1%"""
            if len(words := shlex.split(line)) < 3:
                raise InputError("Usage: link s1 s2 down|up, or link s1 s2 delay=20ms loss=1%")
            stated = (word.partition("=") for word in words[2:])
            keys = {key if equals else "state": value or key for key, equals, value in stated}
            make_happen(lab, {**keys, "link": [names.get(end, end) for end in words[:2]]})

        def do_restart(self, line: str) -> None:
            """Usage: restart ovs-vswitchd|ovsdb-server|controller"""
            make_happen(lab, {"restart": line.strip()})

        def do_stop(self, line: str) -> None:
            """Usage: stop ovs-vswitchd|ovsdb-server|controller"""
            make_happen(lab, {"stop": line.strip()})

        def do_switch(self, _: str) -> None:
            """Not here: use link, or stop ovs-vswitchd."""
            raise InputError("One daemon runs all switches. Use `stop ovs-vswitchd`, or `link`.")

    return Prompt


def _configurer(lab: Lab, port: Port) -> Callable[..., None]:
    def config(**options: object) -> None:
        """As Mininet's TCIntf.config: it replaces all the shaping of what this port sends."""
        if unknown := options.keys() - set(TC_OPTIONS):
            raise InputError(f"{min(unknown)} cannot be set here. Use: {', '.join(TC_OPTIONS)}.")
        ends = port.node, lab.wiring.peer(port).node
        shape = tc_link(ends, options, Draft())
        keys = {
            "delay": f"{shape.delay}s",
            "jitter": f"{shape.jitter}s",
            "loss": f"{shape.loss}%",
            "bandwidth": f"{shape.bandwidth}bit" if shape.bandwidth else "unlimited",
            "queue": shape.queue,
        }
        which = {"link": ends, "port": port.link.ports[port.side], "one_way": True}
        make_happen(lab, keys | which)

    return config
