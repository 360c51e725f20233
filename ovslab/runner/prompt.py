"""Mininet's own prompt, in a lab."""

import os
import signal
import sys
from multiprocessing.connection import Connection

from ovslab.errors import MeasureError, OvslabError
from ovslab.lab.blueprint import Blueprint
from ovslab.lab.lab import Lab
from ovslab.lab.processes import SCRATCH
from ovslab.runner.bench import Bench


def open_prompt(bench: Bench) -> None:
    """Returns when the user leaves it."""
    pairs = bench.plan.workload.host_pairs(bench.plan.network)
    with bench.lab(_serve, pairs, terminal=True) as box:
        if problem := box.receive(bench.setup_seconds):
            raise MeasureError(problem)
        # From here on, Ctrl-C is for the command that runs at the prompt.
        previous = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            box.receive(None)
        finally:
            signal.signal(signal.SIGINT, previous)


def _serve(caller: Connection, blueprint: Blueprint, pairs: list[tuple[str, str]]) -> None:
    lab = Lab(blueprint)
    try:
        lab.start(pairs)
    except OvslabError as error:
        return caller.send(str(error))
    lab.stop_counting_messages()
    from mininet.cli import CLI
    from mininet.log import setLogLevel

    setLogLevel("output")
    net = lab.net.mininet
    for switch in net.switches:
        switch.startShell(now=True)
    for name, node in lab.net.nodes.items():
        if name not in net.nameToNode:
            net.nameToNode[name] = node
            print(f"{name!r} is {node.name} here")
    caller.send(None)
    if sys.stdin.isatty():
        CLI(net)
    else:
        # The prompt passes waiting input on to the running command, which would eat a script.
        script, (silence, _) = SCRATCH / "script", os.pipe()
        script.write_text(sys.stdin.read())
        CLI(net, stdin=os.fdopen(silence), script=str(script))
    sys.stdout.flush()
    caller.send(None)
