"""Reading history from real repositories, without ever writing to them."""

import shutil
import subprocess

import pytest

from ovslab.builds.clones import is_url
from ovslab.builds.options import BuildOptions
from ovslab.builds.projects.ovs.dpdk import check_dpdk, wanted_dpdk
from ovslab.builds.repository import Repository
from ovslab.errors import InputError, MeasureError
from tests.support.repos import GitFolder, contents_of


@pytest.fixture
def repo(tmp_path):
    return GitFolder(tmp_path / "my repo")


@pytest.fixture
def options(tmp_path):
    return BuildOptions(cache=str(tmp_path / "cache"))


def change(repo, name, text="text", subject=None):
    repo.write({name: text})
    return repo.save(subject or f"Change {name}")


def test_ranges_follow_merges_first_parents_and_paths(repo):
    root = change(repo, "lib/a")
    repo.branch("topic")
    side = change(repo, "lib/b")
    repo.switch("main")
    docs = change(repo, "docs/c")
    merge = repo.merge("topic")
    repository = Repository.open(repo.path)

    graph = repository.between(root, "main")
    assert graph == {side: [root], docs: [root], merge: [docs, side]}
    assert list(graph)[-1] == merge
    assert repository.between(root, merge, first_parent=True) == {docs: [root], merge: [docs]}
    assert list(repository.between(root, merge, paths=["lib"])) == [side]
    assert repository.merge_base(side, docs) == root
    assert repository.is_ancestor(side, merge) and not repository.is_ancestor(side, docs)
    assert repository.git("diff", "--name-only", root, merge).split() == ["docs/c", "lib/b"]
    assert "lib/b" in repository.diffstat(merge) and "docs/c" not in repository.diffstat(merge)


def test_commits_and_tags_are_described(repo):
    first = change(repo, "a")
    second = change(repo, "b", subject="Ring \x1b[2J a bell\n\nThe body.")
    repo.tag("v2.10", second)
    repo.git("tag", "v2.9", first)
    repository = Repository.open(repo.path)

    info = repository.commit("v2.10")
    assert (info.hash, repository.between(first, second)) == (second, {second: [first]})
    assert info.subject == "Ring  [2J a bell" and info.message.endswith("The body.")
    assert list(repository.tags().items()) == [("v2.9", first), ("v2.10", second)]


@pytest.mark.parametrize("rev", ["v2.1", "--output=oops", "HEAD..HEAD", "", "$(touch oops)"])
def test_unknown_revisions_are_named(repo, rev):
    change(repo, "a")
    repo.tag("v2.1.0")
    with pytest.raises(InputError, match="no revision") as error:
        Repository.open(repo.path).resolve(rev)
    assert "v2.1.0" in str(error.value)
    assert not (repo.path / "oops").exists()


def test_what_is_no_repository_is_refused(tmp_path, options):
    (tmp_path / "notes.txt").write_text("notes")
    for name, cause in [(".", "git repository"), ("gone", "no such"), ("notes.txt", "clone")]:
        with pytest.raises(InputError, match=cause):
            Repository.open(tmp_path / name, options)


def test_a_shallow_clone_is_diagnosed_only_where_it_matters(repo, tmp_path):
    commits = [change(repo, "a", str(number)) for number in range(4)]
    repo.git("clone", "-q", "--depth=2", repo.path.as_uri(), str(tmp_path / "shallow"))
    repository = Repository.open(tmp_path / "shallow")
    assert list(repository.between(commits[2], commits[3])) == [commits[3]]
    with pytest.raises(InputError, match=r"shallow clone.*--unshallow"):
        repository.resolve(commits[0])

    fetch = ["fetch", "-q", "--depth=1", "origin", commits[0]]
    subprocess.run(["git", "-C", tmp_path / "shallow", *fetch], check=True)
    with pytest.raises(InputError, match="lacks commits between"):
        Repository.open(tmp_path / "shallow").between(commits[0], commits[3])


def test_a_url_is_cloned_then_fetched_and_outlives_its_server(repo, options):
    first, url = change(repo, "a"), repo.path.as_uri()
    assert Repository.open(url, options).resolve("HEAD") == first
    second = change(repo, "b")
    assert Repository.open(url, options).resolve("main") == second
    shutil.rmtree(repo.path)
    offline = Repository.open(url, options)
    assert offline.resolve(second[:9]) == second
    with pytest.raises(MeasureError, match="may be out of date"):
        offline.resolve("main^")
    assert "Could not fetch" in offline.warnings[0]


def test_urls_are_recognised():
    assert is_url("git@example.org:ovs.git") and not is_url("../ovs")


def test_snapshots_and_bundles_leave_the_repository_as_it_was(repo, options, tmp_path):
    repo.write({".gitignore": "*.o\n", "gone": "text"})
    head = change(repo, "a")
    assert Repository.open(repo.path, options).resolve("WORKTREE") == head
    repo.write({"a": "edited", "new.c": "new", "new.o": "built", "gone": None})
    before = contents_of(repo.path)

    repository = Repository.open(repo.path, options)
    snapshot = repository.resolve("WORKTREE")
    assert repository.git("diff", "--name-only", head, snapshot).split() == ["a", "gone", "new.c"]
    assert repository.edited_files() == ["a", "gone"]
    assert Repository.open(repo.path, options).resolve("WORKTREE") == snapshot
    bundle = repository.bundle([snapshot], tmp_path / "work.bundle")
    assert contents_of(repo.path) == before

    shutil.rmtree(repo.path)
    elsewhere = Repository.open(bundle, BuildOptions(cache=str(tmp_path / "worker")))
    assert elsewhere.between(head, snapshot) == {snapshot: [head]}


def test_dpdk_releases_are_read_from_each_tree(repo):
    guide = "Documentation/intro/install/dpdk.rst"
    none = change(repo, "a")
    old = change(repo, "INSTALL.DPDK.md", "Building:\nRequired: DPDK 2.2\n")
    suited = [change(repo, guide, f"You need:\n\n- DPDK 22.11.{point}\n") for point in (1, 6)]
    new = change(repo, guide, "Since DPDK 22.11, you need:\n\n- DPDK 23.11\n")
    repository = Repository.open(repo.path)

    wanted = wanted_dpdk(repository, [none, old, *suited, new])
    assert list(wanted.values()) == [None, "2.2", "22.11", "22.11", "23.11"]
    check_dpdk(repository, suited, "22.11.11")
    with pytest.raises(MeasureError, match=rf"{new[:9]}: DPDK 23.11.*Keep to the 2 commits"):
        check_dpdk(repository, [*suited, new], "22.11.11")


def test_commits_that_are_confined_to_some_files(repo):
    root = change(repo, "lib/a.c")
    manual, test = change(repo, "lib/a.8.xml"), change(repo, "tests/a.c")
    repo.write({"tests/b.c": "both"})
    change(repo, "lib/b.c")
    repo.branch("topic", root)
    notes = change(repo, "NEWS")
    repo.switch("main")
    merge = repo.merge("topic")
    confined = Repository.open(repo.path).confined_to(
        ["tests/", "*.[1-8].xml", "NEWS"], root, merge
    )
    assert confined == {manual, test, notes}
