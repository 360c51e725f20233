"""Signals at the worst moments: within an import, during the report, from a closed terminal."""

import json
import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ovslab import quiet
from tests.support.cli import OVSLAB, ROOT, sets
from tests.support.lab import QUICK
from tests.support.processes import Running, marked, wait_until

# Runs ovslab, and sends it Ctrl-C while a package that it imports is half loaded.
AT_AN_IMPORT = """\
import os, signal, sys
package, sent = sys.argv.pop(1), []
def watch(event, arguments):
    if event == "import" and arguments[0].startswith(package) and not sent:
        sent.append(True)
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(watch)
from ovslab.cli import main
main()
"""


@pytest.mark.parametrize("package", ["numpy.linalg", "matplotlib.colors"])
def test_ctrl_c_within_an_import_still_gives_the_report(package):
    words = [package, "run", "upcall_latency", "--out", "out", *sets(*QUICK)]
    done = subprocess.run(
        [sys.executable, "-c", AT_AN_IMPORT, *words],
        env={**os.environ, "PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 130 and "Traceback" not in done.stderr, done.stderr
    assert "<svg" in Path("out/report.html").read_text()


def test_a_closed_terminal_is_an_interruption_and_the_report_is_saved():
    terminal, its_end = pty.openpty()
    words = ["run", "upcall_latency", "--out", "out", *sets(*QUICK, "trials=500")]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
    with subprocess.Popen(
        ["setsid", "--ctty", *OVSLAB, *words],
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),  # Even under nohup.
        **streams,
    ) as process:
        os.close(its_end)

        def has_a_trial():
            while select.select([terminal], [], [], 0)[0]:
                os.read(terminal, 65536)
            file = Path("out/result.json")
            return file.exists() and json.loads(file.read_text())["trials"]

        try:
            try:
                wait_until(has_a_trial)
            finally:
                os.close(terminal)
            process.send_signal(signal.SIGHUP)  # A shell passes the kernel's on.
            process.wait(60)
        finally:
            process.kill()  # A survivor would hold up every later test.
    assert process.returncode == 130
    assert "interrupted" in Path("out/report.html").read_text()


def test_ctrl_z_ends_the_lab_and_fg_takes_the_trial_again():
    settings = sets("trials=1", "workload.count=40", "workload.interval=50ms")
    with Running("upcall_latency", *settings) as run:
        run.wait_for_sampling()
        run.process.send_signal(signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(run.process.pid, os.WUNTRACED)[1])
        assert list(marked(run.mark)) == [run.process.pid]
        with quiet.measuring():
            run.process.send_signal(signal.SIGCONT)
        run.finish()
    assert run.process.returncode == 0 and [trial["valid"] for trial in run.trials()] == [True]
