"""A patch that no program holds is not passed."""

from pathlib import Path

import pytest

import ovslab
from ovslab.errors import Exit
from ovslab.lab.installation import PROGRAMS, SCHEMA
from tests.support.repos import GitFolder

BUILD = f"""\
cc vswitchd/ovs-vswitchd.c lib/flow.c -o program
for name in {" ".join(PROGRAMS)}; do cp program "$OVSLAB_OUT/$name"; done
touch "$OVSLAB_OUT/{SCHEMA}"
"""


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("NEWS", Exit.OK),
        ("lib/stream-ssl.c", Exit.INCONCLUSIVE),
        ("datapath/flow.c", Exit.INCONCLUSIVE),
    ],
)
def test_the_same_programs_pass_only_if_no_source_changed(file, code, tmp_path, monkeypatch):
    monkeypatch.setattr("ovslab.commands.ab_table.abilities", lambda: None)
    repo = GitFolder(tmp_path / "repo")
    repo.write({"vswitchd/ovs-vswitchd.c": "int main(void) {}", "lib/flow.c": "int flow;"})
    repo.save("Start")
    repo.write({file: "int changed;"})
    repo.save("Change")
    Path("mine.yaml").write_text("experiments: [upcall_latency]")
    build = ovslab.BuildOptions(command=BUILD, cache="cache")
    table = ovslab.ab("mine.yaml", "repo@HEAD^", "repo@HEAD", build=build)
    assert table.exit_code == code
    assert (file in table.comparisons[0].notes[0]) == bool(code)
