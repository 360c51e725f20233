"""The standard build, with the real tools, on a tiny project laid out like Open vSwitch."""

import shutil
import subprocess

import pytest

from ovslab.builds import diagnosis
from ovslab.builds.builder import Builder
from ovslab.builds.options import BuildOptions
from ovslab.builds.projects.ovs.flags import flags_of_tree
from ovslab.builds.projects.ovs.unbuilt import unbuilt_warnings
from ovslab.builds.repository import Repository
from ovslab.lab.installation import PROGRAMS
from tests.support.repos import GitFolder

pytestmark = pytest.mark.skipif(
    not all(map(shutil.which, ["gcc", "make", "automake", "libtoolize", "ccache"])),
    reason="needs gcc, make, automake, libtool and ccache",
)

CONFIGURE = """\
AC_INIT([openvswitch], [9.9.9])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects])
AC_PROG_CC
LT_INIT([disable-shared])
AC_DEFINE([CONFIGURED], [1], [A value from configure.])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
"""
RULES = """\
AM_CPPFLAGS = -DRULED=1
AM_LDFLAGS = -export-dynamic
LDADD = lib/libopenvswitch.la
lib_LTLIBRARIES = lib/libopenvswitch.la
lib_libopenvswitch_la_SOURCES = lib/values.c
lib_libopenvswitch_la_LIBADD = -lm
BUILT_SOURCES = lib/generated.h
lib/generated.h:
\tsh build-aux/generate > $@
bin_PROGRAMS =
""" + "".join(
    f"bin_PROGRAMS += {folder}/{name}\n{folder}_{name.replace('-', '_')}_SOURCES = ovs-vswitchd.c\n"
    for name, folder in PROGRAMS.items()
)
FILES = {
    "boot.sh": "autoreconf --install --force\n",
    "configure.ac": CONFIGURE,
    "Makefile.am": RULES,
    "m4/openvswitch.m4": "",
    "build-aux/generate": "echo '#define GENERATED 1'\n",
    "lib/header.h": "#define HEADER 1\n",
    "lib/values.c": """\
#include <config.h>
#include <stdio.h>
#include "generated.h"
#include "header.h"
void show(void) {
    printf("%d%d%d%d %s\\n", HEADER, GENERATED, RULED, CONFIGURED, __DATE__ __TIME__);
}
""",
    "ovs-vswitchd.c": "void show(void);\nint main(void) { show(); return 0; }\n",
    "vswitchd/vswitch.ovsschema": "{}\n",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("autotools")
    repo = GitFolder(folder / "repo")
    repo.write(FILES)
    repo.save("Start")
    repo.tag("start")
    options = BuildOptions(cache=str(folder / "cache"), cflags="-O2 -g")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OVSLAB_LOCK", str(folder / "lock"))
        yield repo, Builder(Repository.open(repo.path), options)


def build_edited(project, name, old, new):
    """Build the first commit with one edit, on top of a build of that commit."""
    repo, builder = project
    repo.git("checkout", "-q", "--detach", "start")
    repo.write({"NEWS": f"{repo.count}"})
    builder.build(repo.save("Add news"))
    repo.write({name: FILES[name].replace(old, new)})
    return builder.build(repo.save(f"Edit {name}"))


def shown(build):
    return subprocess.check_output([build.installation.programs["ovs-ofctl"]], text=True)[:4]


@pytest.mark.parametrize(
    ("name", "old", "new", "values", "steps"),
    [
        ("lib/header.h", "1", "2", "2111", []),
        ("build-aux/generate", "1", "2", "1211", []),
        ("Makefile.am", "RULED=1", "RULED=2", "1121", ["automake"]),
        ("configure.ac", "[1]", "[2]", "1112", ["automake", "./configure"]),
    ],
)
def test_each_change_reaches_the_programs_by_the_fewest_steps(
    project, name, old, new, values, steps
):
    build = build_edited(project, name, old, new)
    log = build.log.read_text()
    assert shown(build) == values
    assert [step for step in ("automake", "./configure") if f"$ {step}" in log] == steps
    assert diagnosis.RETRY not in log


def test_the_digest_ignores_time_and_debug_information(project):
    _, builder = project
    start = builder.build("start")
    moved = build_edited(project, "lib/values.c", "void show", "/* Moved down. */\nvoid show")
    programs = [build.installation.programs["ovs-ofctl"].read_bytes() for build in (start, moved)]
    assert programs[0] != programs[1]
    assert not moved.clean
    assert start.digest == moved.digest == builder.build(moved.commit, clean=True).digest


def test_a_compiler_error_is_the_cause(project):
    build = build_edited(project, "ovs-vswitchd.c", "show();", "show()")
    assert build.failure.startswith("ovs-vswitchd.c:2:") and "boot.sh" not in build.log.read_text()


def test_a_tree_that_defeats_the_short_cuts_is_built_by_the_book(project):
    build = build_edited(project, "Makefile.am", "-export-dynamic", "-no-fast-install")
    assert shown(build) == "1111" and "$ sh boot.sh" in build.log.read_text()

    _, builder = project
    [tree] = builder.cache.path("trees").glob("*/src")
    assert flags_of_tree(tree)["flags"]["cflags"] == "-O2 -g"
    assert flags_of_tree(tree)["compiler"] == builder.toolchain.version


def test_a_changed_file_that_is_in_no_program_is_named(project):
    repo, builder = project
    edited = build_edited(project, "lib/values.c", "%s", "%s!").installation
    repo.write({"lib/optional.c": "int unused;\n", "python/ovs/idl.py": "", "tests/test.c": ""})
    added = builder.build(repo.save("Add what the build leaves out")).installation
    start = builder.build(builder.repository.resolve("start")).installation
    assert unbuilt_warnings(builder.repository, start, edited) == []
    (warning,) = unbuilt_warnings(builder.repository, start, added)
    assert "programs: lib/optional.c, python/ovs/idl.py. " in warning
