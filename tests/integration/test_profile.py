"""Profiles of real builds of Debian's source. test_bisect_debian has the planted sleep."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.browser import in_browser
from tests.support.cli import ovslab, ovslab_json, sets
from tests.support.planted import drowsy_switch
from tests.support.repos import BUILD_COMMAND, History, needs_debian_source

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI") and not (shutil.which("perf") and shutil.which("heaptrack_print")),
    reason="needs perf and heaptrack: run `scripts/setup profile`",
)
PINGS = sets("workload.count=30", "workload.interval=20ms")


@needs_debian_source
@pytest.mark.timeout(900)
def test_names_a_spin_and_a_leak_on_the_packet_out_path(planted):
    history, flags = planted
    more = ["--profile", "--out", "out", "--markdown", "pr.md"]
    result = ovslab_json("ab", "upcall_latency", *flags, *PINGS, *more, code=1)
    profile = result["profile"]
    assert (profile["cause"], profile["notes"]) == ("work", [])
    first = profile["functions"][0]
    assert (first["name"], first["thread"], first["touched"]) == ("audit_packet_out", "main", True)
    assert first["base_ms"] == 0 and 0.5 < first["head_ms"] < 1.5, "a ping has two packet-outs"
    assert (
        "time_usec()" in (history.path / first["file"]).read_text().split("\n")[first["line"] - 1]
    )
    assert first["callers"][0] == "handle_packet_out"
    assert "audit_packet_out" in Path("pr.md").read_text()

    memory = profile["memory"]
    assert (memory["shape"], memory["allocators"][0]["name"]) == ("leak", "keep_copy")
    assert memory["allocators"][0]["head_mb"] == pytest.approx(66 / 16, rel=0.2)

    base = Path("out/base/result.json").read_text()
    assert '"frames"' not in base, "profiled trials are not among the verdict's"
    assert "handle_packet_out;audit_packet_out" in Path("out/profile/cpu-head.folded").read_text()
    for page in in_browser(Path("out/report.html")):
        assert page.locator(".flame[data-kind=cpu] .touched", has_text="audit_packet_out").count()
        assert page.locator(".flame[data-kind=heap] .grew", has_text="keep_copy").count()


@needs_debian_source
@pytest.mark.timeout(900)
def test_switch_churn_tells_which_message_leaks(planted):
    few = sets("workload.operations=50", "workload.runs=1")
    result = ovslab_json("ab", "switch_churn", *planted[1], *few, code=1)
    growths = [row for row in result["judged"] if "growth" in row["metric"]]
    leaking = {row["metric"] for row in growths if row["head"] - row["base"] > 1}
    assert leaking == {"packet_out_growth_mb", "learn_growth_mb"}, "both send packet-outs"
    # The first regression that is confirmed ends the trials, so the other may stay unconfirmed.
    confirmed = {row["metric"] for row in growths if row["verdict"] == "regression"}
    assert confirmed and confirmed <= leaking


@needs_debian_source
@pytest.mark.timeout(900)
def test_a_search_for_leaks_names_the_function_that_loses_memory(planted):
    few = sets("ovs.find_leaks=true", "workload.count=2", "workload.interval=20ms")
    result = ovslab_json("ab", "upcall_latency", *planted[1], *few, "--out", "out", code=1)
    assert (result["metric"], result["base"]["typical"]) == ("leak_sites", 0)
    named = "Only the head's ovs-vswitchd leaks what it allocates in keep_copy < handle_packet_out"
    assert result["explanation"]["sentence"].startswith(named)
    for page in in_browser(Path("out/report.html")):
        assert page.get_by_text(named).is_visible()


@needs_debian_source
@pytest.mark.timeout(900)
def test_names_a_spin_in_conntrack(planted):
    small = sets("workload.connections=200", "workload.nat_ports=100", "workload.zones=4")
    profile = ovslab_json("ab", "conntrack", *planted[1], "--profile", *small, code=1)["profile"]
    first = profile["functions"][0]
    assert (profile["cause"], first["name"], first["file"]) == (
        "work",
        "ct_audit",
        "lib/conntrack.c",
    )


def test_a_run_says_what_it_cannot_name():
    brief = sets("trials=1", "workload.flows=20000")
    done = ovslab("run", "flow_add", *brief, "--profile", "--out", "out")
    assert "CPU time, for each flow" in done.stdout and "has no symbols" in done.stdout
    assert Path("out/profile/cpu.folded").read_text().startswith("ovs-vswitchd;")


def test_without_perf_the_verdict_and_the_cause_stand(tmp_path):
    history = History(tmp_path / "repo")
    history.commit(), history.commit(files=drowsy_switch(tmp_path))
    Path("bin").mkdir()
    Path("bin/perf").write_text(
        "#!/bin/sh\necho 'perf_event_paranoid setting is 3' >&2; exit 255\n"
    )
    Path("bin/perf").chmod(0o755)
    refusing = {**os.environ, "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    flags = ["--base", "repo@HEAD^", "--head", "repo@HEAD", "--build-command", BUILD_COMMAND]
    flags += ["--cache", "cache", "--profile", *sets("workload.count=5")]
    profile = ovslab_json("ab", "upcall_latency", *flags, env=refusing, code=1)["profile"]
    assert (profile["cause"], profile["functions"]) == ("waiting", [])
    (note,) = profile["notes"]
    assert "may not use perf" in note and "sysctl" in note
    assert "may not use perf" in ovslab("doctor", "--no-noise", env=refusing).stdout
