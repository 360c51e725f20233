"""The flame graph in a browser, and the mail as a stranger would use it."""

import random
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from ovslab.comparison.summary import compare_runs
from ovslab.render.html import write_report
from ovslab.results import store
from ovslab.results.criterion import Criteria
from ovslab.results.profile import Function, Profile
from ovslab.suite.plan import load_plan
from tests.support.browser import in_browser
from tests.support.planted import planted_search
from tests.support.repos import History
from tests.support.simulated import run_of, trial_of

MARKUP = "</script><img/src=x/onerror=alert(1)>'\"&"


def page_with(folded):
    base, head = (run_of([trial_of(ms)] * 3) for ms in (1, 2))
    result = compare_runs(base, head, Criteria.choose(base.metric_info), ("a", "b"))
    grown = Function(name=MARKUP, daemon="ovs-vswitchd", head_ms=1, touched=True)
    result.profile = Profile(functions=[grown], touched=[MARKUP])
    store.save(result, Path("out"))
    Path("out/profile").mkdir()
    for kind in folded:
        Path(f"out/profile/{kind}-diff.folded").write_text(folded[kind])
    return write_report(Path("out"))


def test_the_flame_graph_zooms_and_searches():
    stacks = f"d;run;{MARKUP} 0 1000\nd;run;walk;walk 1000 1000\nd;wait 2000 2000\nd;gone 9 0\ntorn"
    for page in in_browser(page_with({"cpu": stacks})):

        def share(name, page=page):
            box = page.locator(".frames").get_by_text(name, exact=True).first.bounding_box()
            return round(box["width"] / page.locator(".frames").bounding_box()["width"], 2)

        assert (share("run"), share(MARKUP)) == (0.5, 0.25)
        assert page.locator(".frames .touched.grew").all_inner_texts() == [MARKUP]
        page.locator(".frames").get_by_text("run").click()
        assert (share("run"), share(MARKUP)) == (1, 0.5)
        assert "wait" not in page.inner_text(".frames")
        page.click("text=Zoom out")
        assert share("wait") == 0.5
        page.fill(".flame input", "WALK")
        assert page.locator(".frames .match").all_inner_texts() == ["walk", "walk"]
        assert page.inner_text(".flame output") == "Matches: 1 µs → 1 µs (+0 ns)"
        page.fill(".flame input", "(")
        assert page.locator(".frames .match").all_inner_texts() == [MARKUP]
        page.select_option(".flame select", "base")
        assert MARKUP not in page.inner_text(".frames") and share("wait") == 0.66


def test_a_huge_profile_gives_a_page_under_two_megabytes():
    source = random.Random(0)
    stacks = (";".join(f"{source.random():.90f}" for _ in range(8)) for _ in range(600))
    folded = "".join(f"{stack} 1000000000 2000000000\n" for stack in stacks)
    assert page_with(dict.fromkeys(["cpu", "asleep", "heap"], folded)).stat().st_size < 2_000_000


def test_the_mail_holds_all_that_it_takes_to_repeat_it(tmp_path, monkeypatch):
    Path("private").mkdir()
    Path("private/net.yaml").write_text("hosts: [a, b]\nswitches: [s]\nlinks: [[a, s], [b, s]]\n")
    Path("private/app.py").write_text("print('a controller')\n")
    Path("private/ct.yaml").write_text(
        "topology: ./net.yaml\nworkload: {kind: ping, count: 9}\n"
        f"controller: {{kind: command, command: [python3, {tmp_path}/private/app.py]}}\n"
    )
    history = History(tmp_path / "private/repo")
    subject = "conntrack: Take a subject that is much too long for the line of a tag."
    good, culprit = history.commit("Start"), history.commit(subject, {"src/delay_ms": "90"})
    search = planted_search(history, "HEAD^", experiment="private/ct.yaml")
    search = replace(search, profile=False)
    assert search.run(tmp_path / "out").culprits[0].comparison.profile is None
    write_report(tmp_path / "out")
    mail = Path("out/report.txt").read_text()

    assert [line for line in mail.split("\n") if len(line) > 72] == [
        f'Fixes: {culprit[:12]} ("{subject}")'
    ]
    assert "HEAD" not in mail and "private" not in mail
    assert f'{good[:12]} ("Start")' in mail and "count: 9" in mail and "attached app.py" in mail
    for fact in ("compiler:", "CFLAGS:", "kernel:", "datapath:"):
        assert fact in mail
    command = shlex.split(mail[mail.index("  sudo ") :].split("\n\n")[0].replace("\\\n", ""))
    assert {f"--base=.@{good[:12]}", f"--head=.@{culprit[:12]}"} < set(command)

    Path("elsewhere").mkdir()
    Path("elsewhere/experiment.yaml").write_text(mail[mail.index("  # experiment.yaml") :])
    shutil.copy("out/repeat/app.py", "elsewhere")
    fingerprint = search.plan.fingerprint
    shutil.rmtree("private")
    monkeypatch.chdir("elsewhere")
    assert load_plan(command[3]).fingerprint == fingerprint
