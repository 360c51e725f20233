"""Which commits a history measures, and under which name it stores them."""

import shutil
from pathlib import Path

import pytest

from ovslab.builds.builder import Builder
from ovslab.builds.repository import Repository
from ovslab.errors import InputError
from ovslab.measure.keys import series_name
from ovslab.search.history.selection import Selection
from ovslab.suite.plan import load_plan
from tests.support.repos import GitFolder, quick_options


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """Nine commits on main. As in OVS, releases are tagged on branches."""
    repo, main = GitFolder(tmp_path_factory.mktemp("repo")), []
    for major in (1, 2, 3):
        main += [repo.save(f"Work {major}.{n}") for n in range(3)]
        repo.branch(f"branch-{major}")
        for minor in (0, 1):
            repo.tag(f"v{major}.{minor}", repo.save("Release"))
        repo.switch("main")
    return Repository.open(repo.path), main


@pytest.mark.parametrize("text", ["HEAD~3..HEAD", "main~3..", " HEAD~3 .. main "])
def test_a_range_includes_both_ends(releases, text):
    repository, main = releases
    selection = Selection.read(repository, text)
    assert selection.choose([]) == main[-4:]
    assert [point.subject for point in selection.describe(main[-2:])] == ["Work 3.1", "Work 3.2"]


def test_every_nth_follows_what_is_measured_when_the_start_moves(releases):
    repository, main = releases
    first = Selection.read(repository, "main", every=3).choose([])
    assert first == [main[n] for n in (0, 3, 6, 8)]
    assert Selection.read(repository, "main~7..", every=3).choose(first) == [main[1], *first[1:]]


def test_a_start_on_another_branch_gives_way_to_the_fork(releases):
    repository, main = releases
    selection = Selection.read(repository, "v1.0..main")
    assert selection.line == main[2:] and "another branch" in selection.notes[0]


@pytest.mark.parametrize(
    ("text", "pattern", "names"),
    [
        ("v1.0..v3.0", "*", ["v1.0", "v1.1", "v2.0", "v2.1", "v3.0"]),
        ("v1.0..v3.0", "v*.0", ["v1.0", "v2.0", "v3.0"]),
        ("v1.1..v2.0", "*", ["v1.1", "v2.0"]),
    ],
)
def test_tags_on_release_branches(releases, text, pattern, names):
    selection = Selection.read(releases[0], text, tags=pattern)
    assert [selection.tags[commit] for commit in selection.line] == names


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("main..main~2", {}, "older end first"),
        ("v1.0...main", {}, "Write OLD..NEW"),
        ("", {}, "Write OLD..NEW"),
        ("v1.0..mian", {}, 'Did you mean "main"'),
        ("main", {"every": 0}, "1 or more"),
        ("main", {"tags": "r*"}, "No tag"),
    ],
)
def test_bad_ranges(releases, text, options, message):
    with pytest.raises(InputError, match=message):
        Selection.read(releases[0], text, **options)


def test_a_series_follows_the_contents_of_files_and_not_their_place(releases, tmp_path):
    builder = Builder(releases[0], quick_options(tmp_path / "cache"))
    Path("a").mkdir()
    Path("a/mine.py").write_text("def launch(): pass\n")
    Path("a/e.yaml").write_text("topology: single\ncontroller: {kind: pox, component: mine.py}\n")
    shutil.copytree("a", "b")
    name = series_name(load_plan("a/e.yaml").fingerprint, builder)
    assert series_name(load_plan("b/e.yaml").fingerprint, builder) == name
    Path("b/mine.py").write_text("def launch(): return 1\n")
    assert series_name(load_plan("b/e.yaml").fingerprint, builder) != name


def test_a_command_controller_counts_by_its_scripts_and_not_by_its_log():
    Path("app.py").write_text("import helper\n")
    Path("helper.py").write_text("DELAY = 0\n")
    command = "controller={kind: command, command: python3 app.py --log app.log}"
    before = load_plan("upcall_latency", [command]).fingerprint
    Path("app.log").write_text("started\n")
    assert load_plan("upcall_latency", [command]).fingerprint == before
    Path("helper.py").write_text("DELAY = 1\n")
    assert load_plan("upcall_latency", [command]).fingerprint != before
