"""Runs the command line as a user would."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
OVSLAB = [sys.executable, "-P", str(ROOT / "experiments/__main__.py")]


def ovslab(*arguments, code=0, **options):
    """The finished process. It must exit with `code` (None: any) and show no traceback."""
    done = subprocess.run(
        [*OVSLAB, *map(str, arguments)], capture_output=True, text=True, **options
    )
    assert "Traceback (most recent call last):\n  File" not in done.stderr, done.stderr
    assert code is None or done.returncode == code, done.stdout + done.stderr
    return done


def ovslab_json(*arguments, **options):
    return json.loads(ovslab(*arguments, "--json", **options).stdout)


def sets(*settings):
    return [word for setting in settings for word in ("--set", setting)]
