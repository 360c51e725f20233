"""A real Dask scheduler and workers on loopback, each worker with a cache of its own.

Run as a module, this is `ovslab cluster worker` with trials that read planted values.
"""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.cli import OVSLAB, ROOT

PLANTED_WORKER = [sys.executable, "-P", "-m", "tests.support.cluster"]


def make_keys(folder: Path) -> Path:
    """As docs/cluster.md does."""
    folder.mkdir()
    kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
    files = ["-subj", "/CN=ovslab", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(["openssl", "req", *kind, *files], cwd=folder, check=True, capture_output=True)
    return folder


class Cluster(contextlib.ExitStack):
    def __init__(self, folder: Path, tls: Path | None = None) -> None:
        super().__init__()
        self.folder, self.flags = folder, ["--tls", str(tls)] if tls else []
        self._numbers = itertools.count()
        listen = f"{'tls' if tls else 'tcp'}://127.0.0.1:0"
        self.scheduler = self._start([*OVSLAB, "cluster", "scheduler", listen], {})
        self.address = self.ready(self.scheduler)

    def worker(self, program=PLANTED_WORKER, **variables: str) -> subprocess.Popen:
        return self._start([*program, "cluster", "worker", self.address], variables)

    @staticmethod
    def ready(process: subprocess.Popen) -> str:
        """Waits for the address that it listens on."""
        line = process.stdout.readline()
        assert "://127.0.0.1:" in line, line
        return line.split()[-1]

    def _start(self, command: list[str], variables: dict[str, str]) -> subprocess.Popen:
        home = self.folder / f"node-{next(self._numbers)}"
        home.mkdir(parents=True)
        own = {"OVSLAB_CACHE": str(home / "cache"), "TMPDIR": str(home), "PYTHONPATH": str(ROOT)}
        process = subprocess.Popen(
            [*command, *self.flags],
            cwd=home,
            env=os.environ | own | variables,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process


def _planted_worker() -> None:
    """$DIE_IN_TRIAL kills it in that trial, $SLOWNESS scales figures, $NETEM gives it netem,
    and $BROKEN_LAB breaks every trial."""
    from ovslab.cli import main
    from ovslab.lab.host.abilities import Abilities
    from ovslab.measure.cluster import tasks
    from tests.support.planted import PlantedExecutor

    trials = itertools.count(1)

    class OnWorker(PlantedExecutor):
        def trial(self, side):
            if next(trials) == int(os.environ.get("DIE_IN_TRIAL", 0)):
                os.kill(os.getpid(), signal.SIGKILL)
            trial, slowness = super().trial(side), float(os.environ.get("SLOWNESS", 1))
            trial.samples[0].values = [slowness * value for value in trial.samples[0].values]
            trial.valid &= "BROKEN_LAB" not in os.environ
            return trial

    tasks.LocalExecutor = OnWorker
    tasks.abilities = lambda: Abilities(False, "NETEM" in os.environ, True, True, True)
    main()


if __name__ == "__main__":
    _planted_worker()
