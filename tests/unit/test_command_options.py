"""The command workload's options, and how it reads a program's output."""

from pathlib import Path

import pytest

from ovslab.errors import InputError
from ovslab.results.metrics import OF_EVERY_RUN
from ovslab.suite.plan import load_plan
from ovslab.workloads.command.program import Extraction


def plan(workload, *settings):
    Path("lab").mkdir(exist_ok=True)
    Path("lab/mine.yaml").write_text(f"topology: single\nworkload: {{kind: command, {workload}}}\n")
    return load_plan("lab/mine.yaml", settings)


def test_a_pattern_takes_every_match_on_both_streams():
    extraction = Extraction(pattern=r"^took (\S+) s", scale=1000)
    assert extraction.values("took 0.5 s\nit took 9 s\ntook 2 s", "took 1e-3 s") == [500, 2000, 1]


def test_json_is_found_after_a_banner_and_on_each_line():
    output = '[ ID] banner\n{\n "a": [{"b": 1}, {"b": 2}]\n}\n{"a": [{"b": 3}]}\n'
    assert Extraction(json_path="a.*.b").values(output, "") == [1, 2, 3]
    assert Extraction(json_path="$.a[1].b").values(output, "") == [2]


@pytest.mark.parametrize(
    ("options", "output", "message"),
    [
        ({"pattern": r"(\S+) ms"}, "1,5 ms", '"1,5" is no number'),
        ({"pattern": r"(\S+) ms"}, "nan ms", '"nan" is no number'),
        ({"pattern": r"(\S+) ms"}, "done", "nothing matches"),
        ({"json_path": "end.sum"}, '{"end": {"streams": 1}}', 'no "sum" .* only: streams'),
        ({"json_path": "end"}, "done", "printed no JSON"),
    ],
)
def test_output_without_the_number_is_an_error(options, output, message):
    with pytest.raises(ValueError, match=message):
        Extraction(**options).values(output, "")


def test_names_give_unit_and_direction_and_the_first_is_judged():
    metrics = load_plan("tcp_throughput").metrics
    assert [
        (name, m.unit, m.better) for name, m in metrics.items() if name not in OF_EVERY_RUN
    ] == [
        ("throughput_mbps", "Mbit/s", "higher"),
        ("retransmits", "", "lower"),
        ("duration_ms", "ms", "lower"),
    ]


def test_only_hosts_are_filled_in():
    made = plan("""command: [awk, '{print}', '{target}:80', '{h1}', '${h1}']""")
    argv = made.workload.argv(made.network, ("h1", "h2"))
    assert argv == ["awk", "{print}", "10.0.0.2:80", "10.0.0.1", "${h1}"]


def test_a_script_is_found_beside_the_experiment_and_is_part_of_it():
    Path("lab").mkdir()
    fingerprints = set()
    for text in ("print(1)", "print(2)"):
        Path("lab/probe.py").write_text(text)
        made = plan("command: python3 probe.py")
        fingerprints.add(made.fingerprint)
    assert made.workload.command[1] == str(Path("lab/probe.py").resolve())
    assert len(fingerprints) == 2


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ("command: a | b", 'workload.command: no shell reads it, so "|"'),
        ("command: ./absent", 'workload.command: no file "./absent"'),
        ("command: a, host: h3", 'workload.host: no host "h3"'),
        ("command: a, background: [{command: 'b {h7}'}]", 'command: no host "h7"'),
        ("command: a, host: s2", "Its switches are s1."),
        ("command: 'a {s2}', host: s1", 'workload.command: no switch "s2"'),
        ("command: a, setup: [b, {command: c, host: h3}]", 'workload.setup[1].host: no host "h3"'),
        ("command: a, prepare: [sh, -c, b]", "workload.prepare[1]: is a flag"),
        ("command: a, extract: {score: '(.)'}", "extract.score: is it better lower or higher"),
        ("command: a, extract: {a_ms: 'x'}", "has 0 groups"),
        ("command: a, extract: {a_ms: '('}", "is no regular expression"),
    ],
)
def test_faults_name_their_key(workload, message):
    with pytest.raises(InputError) as caught:
        plan(workload)
    assert message in str(caught.value)
