"""Recipes, build options, the choice of Python and warnings about flags."""

import sys
from dataclasses import replace
from pathlib import Path

import pytest

from ovslab import catalog
from ovslab.builds.options import BuildOptions
from ovslab.builds.projects.ovs.flags import flag_warnings, flags_of_tree
from ovslab.builds.projects.ovs.pythons import Pythons, accepted_versions
from ovslab.builds.recipe import Recipe
from ovslab.builds.resolve import split_build
from ovslab.errors import InputError, MeasureError
from ovslab.lab.installation import Installation

PATCH = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-old\n+new\n"


def recipe_of(tmp_path, text, **options):
    (tmp_path / "mine.yaml").write_text(text)
    return Recipe.of(BuildOptions(recipe=str(tmp_path / "mine.yaml"), **options))


def test_shipped_recipes_differ_from_each_other():
    recipes = [Recipe.of(BuildOptions(recipe=name)) for name in catalog.entries("bisect")]
    assert len(set(recipes)) == len(recipes) >= 3
    assert Recipe.of(BuildOptions(recipe="dpdk")) == Recipe.of(BuildOptions(dpdk=True))


def test_flags_go_on_top_of_the_recipe_and_that_on_the_default(tmp_path):
    text = "configure: --enable-ssl LDFLAGS='-a -b'\ncflags: [-O3, -g]\ntimeout: 5min\n"
    recipe = recipe_of(tmp_path, text, configure_flags=("LIBS=-lm -lz",))
    assert recipe.configure[0] == "--disable-ssl"
    assert recipe.configure[-3:] == ("--enable-ssl", "LDFLAGS=-a -b", "LIBS=-lm -lz")
    assert (recipe.cflags, recipe.timeout) == ("-O3 -g", 300)
    assert recipe_of(tmp_path, text, cflags="-O1").cflags == "-O1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("description: x\ncflag: -O2", r'mine.yaml:2: cflag: unknown key. Did you mean "cflags"'),
        ("configure: [--enable-shared]", "mine.yaml:1: .*cannot leave their tree"),
        ("configure: enable-ssl", "no flag of configure"),
        ("timeout: 10", "needs a unit"),
        ("patch: gone.patch", 'no file "gone.patch"'),
        ("patch: mine.yaml", "not a patch"),
    ],
)
def test_faults_in_a_recipe_are_placed(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        recipe_of(tmp_path, text)


@pytest.mark.parametrize(
    "saved",
    [PATCH.replace("\n", "\r\n").encode(), PATCH.encode("utf-16"), PATCH.strip().encode()],
    ids=["crlf", "utf-16", "no final line end"],
)
def test_a_patch_is_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "fix.patch").write_bytes(saved)
    assert recipe_of(tmp_path, "patch: fix.patch").patch == PATCH.encode()


def check_for(low, high):
    return f"if sys.hexversion >= {low:#010x} and sys.hexversion < {high:#010x}:\n"


def test_the_tree_says_which_python_it_takes(tmp_path, monkeypatch):
    monkeypatch.setenv("PYENV_ROOT", str(tmp_path))
    monkeypatch.setenv("PATH", "/usr/bin")
    both = check_for(0x02070000, 0x03000000) + check_for(0x03040000, 0x04000000)
    assert [r.start >> 24 for r in accepted_versions(both)] == [2]
    either = f"AC_DEFUN([OVS_CHECK_PYTHON2],\n{both}"
    assert [r.start >> 24 for r in accepted_versions(either)] == [2, 3]

    ours = check_for(sys.hexversion, sys.hexversion + 1)
    assert Pythons(None).suiting(ours, "abc").hexversion == sys.hexversion
    with pytest.raises(MeasureError, match=r"Python 3.99.*pyenv install 3.99.*--python"):
        Pythons(None).suiting(check_for(0x03630000, 0x04000000), "abc")
    with pytest.raises(InputError, match="does not run"):
        Pythons("/bin/true")


def test_repositories_and_revisions_may_hold_an_at_sign(tmp_path):
    folder = tmp_path / "job@2"
    folder.mkdir()
    assert split_build(str(folder)) is None
    assert split_build(f"{folder}@HEAD@{{1}}") == (str(folder), "HEAD@{1}")
    assert split_build("git@example.org:ovs.git@a/b") == ("git@example.org:ovs.git", "a/b")
    assert split_build("ssh://git@example.org/ovs@v3") == ("ssh://git@example.org/ovs", "v3")
    for incomplete in ("git@example.org:ovs.git", f"{folder}@"):
        with pytest.raises(InputError, match="revision"):
            split_build(incomplete)


def hand_built(folder, typed, cflags):
    folder.mkdir()
    (folder / "config.log").write_text(f"  $ ./configure {typed}\n\nCFLAGS='{cflags}'\n")
    programs = {"ovs-vswitchd": folder}
    return Installation(folder.name, programs, Path(), "3.1.0", source=flags_of_tree(folder))


def test_only_flags_that_change_the_code_are_warned_about(tmp_path):
    base = hand_built(tmp_path / "base", "--prefix=/usr", "-g -O2")
    alike = hand_built(tmp_path / "alike", "--enable-Werror CFLAGS=-O2 -Wall", "-O2 -Wall")
    other = hand_built(tmp_path / "other", "--enable-ndebug CFLAGS=-O0", "-O0")
    assert flag_warnings(base, alike) == []
    [warning] = flag_warnings(base, other)
    assert "CFLAGS: -O2 against -O0" in warning and "none against --enable-ndebug" in warning
    assert "flags of other are unknown" in flag_warnings(base, replace(other, source={}))[0]
