"""Installed outside the checkout, from a wheel and from a git URL."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.cli import ROOT, sets
from tests.support.lab import QUICK


def call(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, capture_output=True, text=True, env=environment, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def pip(*arguments):
    call(sys.executable, "-m", "pip", *arguments)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The checkout as it is now, committed to a repository of its own."""
    copy = tmp_path_factory.mktemp("source")
    listing = ["git", "-c", "safe.directory=*", "ls-files", "-co", "--exclude-standard"]
    for name in call(*listing, cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        call("git", *words, cwd=copy)
    return copy


def from_wheel(source, python):
    pip("wheel", "--no-deps", "-w", "dist", source)
    wheel = next(Path("dist").glob("*.whl"))
    pins = ROOT / "requirements.lock"
    pip("--python", python, "install", "--no-compile", "-c", pins, wheel)


def from_git(source, python):
    """The wheel's test proves the dependencies; this one borrows them, to save a minute."""
    pip("--python", python, "install", "--no-deps", f"git+file://{source}")
    site = next(Path("venv/lib").glob("python*/site-packages"))
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))


@pytest.mark.timeout(600)
@pytest.mark.parametrize("install", [from_wheel, from_git])
def test_the_main_job_runs_and_finds_the_users_own_files(install, source):
    call(sys.executable, "-m", "venv", "--without-pip", "venv")
    programs = Path("venv/bin").resolve()
    install(source, programs / "python")

    for folder in ("experiments", "topologies", "controllers"):
        Path(folder).mkdir()
    Path("topologies/pair.yaml").write_text("hosts: [a, b]\nswitches: [s]\nlinks: [[a, s], [b, s]]")
    Path("experiments/mine.yaml").write_text("topology: pair")
    Path("controllers/hub.py").write_text('"""Floods."""')
    listed = json.loads(call(programs / "python", "-m", "experiments", "list", "--json"))
    paths = {e["name"]: Path(e["path"]) for e in listed["experiments"] + listed["controllers"]}
    assert paths["rtt_noflows"].is_relative_to(programs.parent)
    assert paths["ovslab_learning"].is_relative_to(programs.parent)
    assert paths["hub"] == Path("controllers/hub.py").resolve()

    for experiment in ("rtt_noflows", "mine"):
        result = json.loads(call(programs / "ovslab", "run", experiment, *sets(*QUICK), "--json"))
        assert result["metrics"]["rtt_ms"]["n"] == 10
        assert "<svg" in Path(result["path"], "report.html").read_text()
