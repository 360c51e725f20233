"""Starts the delay line for a lab's links, and asks it how punctual it was."""

import json
import select
from collections.abc import Sequence
from subprocess import PIPE

from ovslab.lab.net import Net
from ovslab.lab.sandbox import light_python


class Relay:
    def __init__(self, net: Net, cpus: Sequence[int]) -> None:
        self.processes = net.processes
        links = {
            port.relay_interface: (
                net.wiring.peer(port).relay_interface,
                port.link.delay,
                port.link.jitter,
                port.link.loss / 100,
            )
            for index in net.relayed
            for port in net.wiring.cables[index]
        }
        argv = light_python("ovslab.lab.delay_line")
        with net.inside_relay():
            self.process = self.processes.start(
                "the relay", argv, cpus=cpus, stdin=PIPE, stdout=PIPE, bufsize=0
            )
        self._tell(json.dumps(links))

    def wait_until_ready(self) -> None:
        self._listen()

    def punctuality(self) -> dict[str, float]:
        """Frames relayed and dropped, and how late they left, since the last call."""
        self._tell("report")
        return self._listen()

    def _tell(self, line: str) -> None:
        assert self.process.popen.stdin
        try:
            self.process.popen.stdin.write(f"{line}\n".encode())
        except BrokenPipeError:
            raise self.process.blame("died") from None

    def _listen(self) -> dict[str, float]:
        output = self.process.popen.stdout
        assert output
        poller = select.poll()
        poller.register(output, select.POLLIN)
        if not poller.poll(self.processes.patience * 1000):
            raise self.process.blame("hung: it does not answer")
        if not (line := output.readline()):
            raise self.process.blame("died")
        return dict(json.loads(line))
