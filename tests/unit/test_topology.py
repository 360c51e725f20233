from pathlib import Path

import pytest

from ovslab import catalog
from ovslab.errors import InputError
from ovslab.lab.net.wiring import Wiring
from ovslab.schema.loading import load_topology

PAIR = "hosts: [h1, h2]\nswitches: [s1]\nlinks:\n  - [h1, s1]\n  - [h2, s1]\n"
RING = """hosts: [h1, h2]
switches: [s1, s2, s3]
links:
  - [h1, s1]
  - [h2, s3]
  - {ends: [s1, s2], delay: 1ms}
  - {ends: [s2, s3], delay: 1ms}
  - {ends: [s3, s1], delay: 9ms}
"""


def load(text, **variables):
    Path("t.yaml").write_text(text)
    return load_topology(Path("t.yaml"), variables)


@pytest.mark.parametrize(
    ("name", "variables", "shape", "floor"),
    [
        ("single", {}, (1, 2, 2), 0),
        ("linear", {}, (3, 9, 11), 40),
        ("linear", {"switches": 1, "delay": "1ms", "jitter": "250us"}, (1, 3, 3), 3),
        ("tree", {"depth": 3, "fanout": 3}, (13, 27, 39), 60),
    ],
)
def test_catalog(name, variables, shape, floor):
    network = load_topology(catalog.find("topologies", name), variables)
    assert (len(network.switches), len(network.hosts), len(network.links)) == shape
    assert network.floor_ms("h1", f"h{shape[1]}") == floor


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PAIR + "  - [h1, s9]", r't.yaml:6: links\[2\]: no host or switch "s9"'),
        (PAIR + "  - {ends: [h1, h2], dealy: 1ms}", 't.yaml:6: .*Did you mean "delay"'),
        (PAIR + "  - ends: [h1, h2]\n    delay: 5", "t.yaml:7: .*needs a unit of time"),
        (PAIR + "  - {ends: [h1, h2], loss: 200%}", "t.yaml:6: .*less than or equal to 100"),
        (PAIR + "  - {ends: [h1, h2], jitter: 1ms}", "t.yaml:6: .*larger than delay"),
        (PAIR + "  - [s1, s1]", "t.yaml:6: .*to itself"),
        (PAIR + "  - [s1]", "t.yaml:6: .*two ends"),
        (PAIR.replace("h2]", "h2, h3]", 1), "t.yaml:1: .*h3 is unreachable"),
        (PAIR.replace("[h2, s1]", "[h2, s2]").replace("[s1]", "[s1, s2]"), "h2 is unreachable"),
        (PAIR.replace("[s1]", "[s1, h1]"), 't.yaml:2: .*duplicate name: "h1"'),
        ("hosts:\n  a: {ip: 10.0.0.1}\n  b: {ip: 10.0.0.1}", "t.yaml:3: .*taken by a"),
        ("hosts:\n  a:\n  b:\n    mac: nope", "t.yaml:4: .*no unicast MAC"),
        (RING, 't.yaml:8: .*closes a loop.*"loops: block"'),
        ("", "t.yaml:1: is empty"),
    ],
)
def test_faults_name_their_line(text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_loop_is_broken_at_its_slowest_way():
    network = load(RING + "loops: block")
    assert network.blocked == [4]
    assert network.route("h1", "h2").nodes == ["h1", "s1", "s2", "s3", "h2"]


def test_defaults_give_way_to_what_is_stated():
    network = load(
        "defaults: {delay: 2ms}\nhosts: [a, b: {ip: 10.0.0.1}]\nswitches: [s]\n"
        "links: [[a, s], {ends: [b, s], delay: 0, ports: [null, 1]}]"
    )
    assert [host.address for host in network.hosts.values()] == ["10.0.0.2", "10.0.0.1"]
    assert [(link.delay, link.ports[1]) for link in network.links] == [(0.002, 2), (0, 1)]


def test_odd_names_stay_out_of_the_kernel():
    long = "h" * 300
    network = load(PAIR.replace("h2", long).replace("s1", "'$(s); 1'").replace("h1", "lo"))
    assert Wiring(network).devices == {"lo": "h_1", long: "h_2", "$(s); 1": "s_1"}


LOOPED = """{# a comment
   of two lines #}
hosts:
{% for n in range(1, 41) %}
  - h{{ n }}
{% endfor %}
switches: [s1]
links:
{%- for n in range(1, 41) %}
  - ends: [h{{ n }}, s1]
    delay: {{ "oops" if n == 30 else "1ms" }}
{%- endfor %}
"""


def test_a_fault_in_the_output_names_the_templates_line():
    with pytest.raises(InputError, match=r"^t.yaml:11: links\[29\].delay"):
        load(LOOPED)


def test_a_fault_in_an_included_file_names_that_file():
    Path("part.j2").write_text("# links\nlinks: [[h1, s7]]\n")
    with pytest.raises(InputError, match=r"^part.j2:2: "):
        load('hosts: [h1]\n{% include "part.j2" %}')


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nhosts: {{ count }}", "t.yaml:2: template: 'count' is undefined.*topology.vars"),
        ("a: 1\n\n{% for %}", "t.yaml:3: template"),
        ("a: {{ 1 / 0 }}", "t.yaml:1: template: division by zero"),
        ("a: {{ ''.__class__.__mro__ }}", "unsafe"),
        ("a: {{ cycler.__init__.__globals__ }}", "unsafe"),
        ('{% include "../outside" %}', "outside the template's folder"),
        ('{% include "link" %}', "outside the template's folder"),
        ("a: {{ 'x' * 10**10 }}", "limit of 512 MB"),
        ("{% for n in range(99999) %}{{ 'x' * 99 }}{% endfor %}", "limit of 1,000,000 bytes"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "3 s"),
        pytest.param("#" * 1_000_001, "limit of 1 MB", id="large"),
        ("hosts: [{% for n in range(2001) %}h{{ n }},{% endfor %}]", "limit of 2,000 nodes"),
    ],
)
def test_templates_are_confined(text, message, tmp_path, monkeypatch):
    (tmp_path / "outside").write_text(PAIR)
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    Path("link").symlink_to(tmp_path / "outside")
    with pytest.raises(InputError, match=message):
        load(text)
