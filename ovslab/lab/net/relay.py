"""Starts the relay, and tells it which links to delay. Its own side is in `delay_line`."""

import json
import select
import threading
from collections.abc import Mapping, Sequence
from subprocess import PIPE

from ovslab.lab.net.links import Net
from ovslab.lab.sandbox.box import light_python
from ovslab.schema.network import Way
from ovslab.schema.topology import Shape


class Relay:
    def __init__(self, net: Net, cpus: Sequence[int]) -> None:
        self.processes, self._cables = net.processes, net.wiring.cables
        self._asking = threading.Lock()
        argv = light_python("ovslab.lab.net.delay_line")
        with net.inside_relay():
            self.process = self.processes.start(
                "the relay", argv, cpus=cpus, stdin=PIPE, stdout=PIPE, bufsize=0
            )

    def shape(self, shapes: Mapping[Way, Shape]) -> None:
        """Returns when it treats every further frame so."""
        links = {
            self._cables[index][side].relay_interface: (
                self._cables[index][1 - side].relay_interface,
                shape.delay,
                shape.jitter,
                shape.loss / 100,
            )
            for (index, side), shape in shapes.items()
        }
        self._ask(links)

    def punctuality(self) -> dict[str, float]:
        """Frames relayed and dropped, and how late they left, since the last call."""
        return self._ask(None)

    def _ask(self, request: object) -> dict[str, float]:
        popen = self.process.popen
        assert popen.stdin and popen.stdout
        poller = select.poll()
        poller.register(popen.stdout, select.POLLIN)
        with self._asking:
            try:
                popen.stdin.write(f"{json.dumps(request)}\n".encode())
            except BrokenPipeError:
                raise self.process.blame("died") from None
            if not poller.poll(self.processes.patience * 1000):
                raise self.process.blame("hung: it does not answer")
            if not (line := popen.stdout.readline()):
                raise self.process.blame("died")
        return dict(json.loads(line))
