"""A workload in a Python file beside the experiment."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from ovslab.builds.builder import Builder
from ovslab.builds.options import BuildOptions
from ovslab.builds.repository import Repository
from ovslab.errors import InputError, MeasureError
from ovslab.measure.cluster.job import Job
from ovslab.suite.plan import load_plan
from ovslab.suite.schemas import experiment_schema
from tests.support.repos import GitFolder

SOURCE = """import ovslab
from helper import LABEL

class Mine(ovslab.Workload):
    repeat: int = 1
    def metrics(self):
        return {"took_ms": ovslab.Metric(label=LABEL, unit="ms")}
    def longest_seconds(self):
        return 5
    def measure(self, lab):
        return ovslab.Measurement()
"""


def plan(source=SOURCE, helper="LABEL = 'first'", folder="lab", options=""):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "mine.py").write_bytes(source if isinstance(source, bytes) else source.encode())
    Path(folder, "helper.py").write_text(helper)
    Path(folder, "x.yaml").write_text(f"workload:\n  kind: mine.py\n  {options}\n")
    return load_plan(f"{folder}/x.yaml")


def test_its_content_and_its_imports_make_the_identity_and_its_place_does_not():
    first = plan().fingerprint
    assert plan(folder="elsewhere").fingerprint == first
    assert plan(options="repeat: 2").fingerprint != first
    assert plan(SOURCE + "# edited").fingerprint != first
    assert plan(helper="LABEL = 'other'").fingerprint != first


def test_two_folders_keep_their_own_modules_and_get_no_caches():
    plans = plan(), plan(helper="LABEL = 'second'", folder="other")
    assert [each.metrics["took_ms"].label for each in plans] == ["first", "second"]
    assert not list(Path().rglob("__pycache__"))


def test_another_process_gets_the_text_that_was_checked():
    sent = pickle.dumps(plan(options="repeat: 7").workload)
    Path("lab/mine.py").write_text("half an edit (")
    code = "import pickle, sys; w = pickle.load(sys.stdin.buffer); print(w.repeat, *w.metrics())"
    assert subprocess.check_output([sys.executable, "-c", code], input=sent) == b"7 took_ms\n"


def test_it_travels_to_a_worker(tmp_path):
    repo = GitFolder(tmp_path / "repo")
    repo.write({"file": ""})
    options = BuildOptions(cache="cache", command="true")
    commits, made = [repo.save("One")], plan(options="repeat: 3")
    job = Job.pack(Builder(Repository.open(repo.path, options), options), made, commits, None)
    fingerprint = made.fingerprint
    shutil.rmtree("lab")
    there, _, _ = job.unpack(tmp_path / "worker")
    assert (there.workload.repeat, there.metrics["took_ms"].label) == (3, "first")
    assert there.fingerprint == fingerprint


def test_editors_accept_it():
    for workload in ("mine.py", {"kind": "./mine.py", "repeat": 3}):
        jsonschema.validate({"workload": workload}, experiment_schema())


def test_windows_line_ends_and_a_byte_order_mark_do_no_harm():
    assert "took_ms" in plan(SOURCE.replace("\n", "\r\n").encode("utf-8-sig")).metrics


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"source": SOURCE.replace("= 1", "= (1")}, r"mine.py:5: '\(' was never closed"),
        ({"source": "import absent\n"}, "mine.py:1: ModuleNotFoundError: No module named 'absent'"),
        ({"source": "\nraise SystemExit(3)"}, "mine.py:2: SystemExit: 3"),
        ({"source": SOURCE.encode("utf-16")}, "mine.py: .* Save it as UTF-8"),
        ({"source": "import ovslab"}, "mine.py: has no workload"),
        ({"source": SOURCE.replace("def measure", "def m")}, "Mine must define measure"),
        ({"source": SOURCE + "class A(Mine): ...\nclass B(Mine): ..."}, "several workloads: A, B"),
        ({"source": SOURCE.replace("=LABEL", "=LABLE")}, "mine.py:7: NameError"),
        ({"source": SOURCE.replace('return {"t', '{"t')}, "mine.py:6: metrics must return a dict"),
        ({"helper": "\n\nLABEL = 1 / 0"}, "helper.py:3: ZeroDivisionError"),
        ({"options": "repat: 2"}, 'x.yaml:3: workload.repat: unknown key. Did you mean "repeat"'),
        ({"options": "repeat: often"}, "x.yaml:3: workload.repeat: should be a whole number"),
    ],
)
def test_a_fault_has_its_file_and_line(changes, message):
    with pytest.raises(InputError, match=message):
        plan(**changes)


@pytest.mark.parametrize(
    ("body", "message"),
    [("lab.absent", "mine.py:11: AttributeError"), ("pass", "mine.py:10: measure must return a M")],
)
def test_so_has_one_while_it_measures(body, message):
    workload = plan(SOURCE.replace("return ovslab.Measurement()", body)).workload
    with pytest.raises(MeasureError, match=message):
        workload.measure(None)


def test_a_missing_file_is_blamed_on_the_experiment():
    Path("x.yaml").write_text("trials: 1\nworkload: absent.py\n")
    with pytest.raises(InputError, match=r'x\.yaml:2: workload\.kind: no file "absent\.py"'):
        load_plan("x.yaml")
