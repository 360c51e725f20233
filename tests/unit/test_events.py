"""Events and controllers as files state them, the floor that follows them, and the outage."""

import json
from pathlib import Path

import pytest

from ovslab.comparison.rules import judge
from ovslab.drivers.prober import outage_ms
from ovslab.errors import InputError
from ovslab.importers.topologies import mininet
from ovslab.lab.net.probe import Probe
from ovslab.results.criterion import Criteria
from ovslab.results.model import Samples, Trial
from ovslab.schema.events import floor_ms, foresee
from ovslab.suite.checking import check_file
from ovslab.suite.plan import load_plan
from tests.support.importing import converted

RING = "topology: ring\ncontroller: osken\nworkload: {source: h1, target: h2}\nevents:\n"


def load(*events, settings=()):
    Path("lab.yaml").write_text(RING + "".join(f"  - {event}\n" for event in events))
    return load_plan("lab.yaml", settings)


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ("{at: 1s, link: [s1, s3], state: down}", "no link joins s1 and s3. s1 is linked to s2"),
        ("{at: 1s, link: [s1, s9], state: down}", 'no host or switch "s9"'),
        ("{at: 1s, link: s1, state: down}", "a link has two ends"),
        ("{at: 1s, link: [s1, s2]}", "changes nothing"),
        ("{at: 1s, link: [s1, s2], port: 2, state: up}", "port 2 of s1 does not lead to s2"),
        ("{at: 1s, link: [s1, s2], jitter: 3ms}", "jitter larger than the delay"),
        ("{at: 1, stop: controller}", "needs a unit of time"),
        ("{stop: controller}", "at: is missing"),
        ("{at: 1s}", "does not say what happens"),
        ("{at: 1s, stop: controller, delay: 1ms}", 'does not go with "stop"'),
        ("{at: 1s, restart: vswitchd}", 'Did you mean "ovs-vswitchd"?'),
        ("{at: 1s, restart: controller west}", 'has no "controller west"'),
        ("{at: 1s, node: h7, run: 'true'}", 'no host or switch "h7"'),
        ("{at: 1s, run: 'ls | wc'}", "no shell reads it"),
        ("s1 goes down", "is no event"),
    ],
)
def test_a_bad_event_is_refused_with_its_line(event, cause):
    with pytest.raises(InputError) as refusal:
        load("{at: 2s, stop: ovsdb-server}", event)
    assert str(refusal.value).startswith("lab.yaml:6: events[1]")
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("workload.count=5", 'the pings end after 1s, and "stop controller" is at 1s'),
        ("controller={kind: remote, address: '127.0.0.1:1'}", "cannot stop a remote controller"),
        ("events.0={at: 1s, link: [s3, s4], loss: 1%}", "is left out, to break a loop"),
        ("judge={metric: outage_ms, least: 2%}", "write an amount, such as 2ms"),
    ],
)
def test_an_event_must_fit_the_experiment(setting, cause):
    with pytest.raises(InputError, match=cause):
        load("{at: 1s, stop: controller}", settings=["topology.vars.loops=block", setting])


def test_the_floor_follows_the_events_in_the_order_of_their_times():
    plan = load(
        "{at: 3s, link: [s1, s2], state: up}",
        "{at: 1s, link: [s2, s1], state: down}",
        "{at: 2s, link: [s3, s4], delay: 10ms, one_way: true}",
        "{at: 4s, link: [h1, s1], delay: 0}",
    )
    states = foresee(plan.experiment.events, plan.network)
    assert [floor_ms([state], "h1", "h2") for state in states] == [12, 20, 28, 12, 8]
    assert floor_ms(states[1:3], "h1", "h2") == 20  # For a probe that was under way.
    assert check_file("lab.yaml", [])[1] == 8


def test_the_saved_experiment_is_the_same_one_and_is_never_shortened():
    plan = load(
        "{at: 1s, link: [s1, s2], bandwidth: unlimited}",
        "{at: 2s, restart: OVS_vswitchd, restore_flows: no}",
        "{at: 3s, node: h1, run: 'ping -c1 {h2}'}",
    )
    Path("saved.yaml").write_text(json.dumps(plan.spec))
    assert load_plan("saved.yaml").fingerprint == plan.fingerprint
    assert plan.with_settings(["events.0.at=1.5s"]).fingerprint != plan.fingerprint
    assert plan.shortened().workload.count == plan.workload.count
    assert plan.experiment.events[2].argv(plan.network) == ["ping", "-c1", "10.0.0.2"]


@pytest.mark.parametrize(
    "written",
    [
        "openflow.discovery --link_timeout=2 openflow.spanning_tree --no-flood",
        "[openflow.discovery --link_timeout=2, openflow.spanning_tree --no-flood]",
        "[{openflow.discovery: {link_timeout: 2}}, {openflow.spanning_tree: {no-flood: true}}]",
        "{openflow.discovery: {link_timeout: 2}, openflow.spanning_tree: {no-flood: true}}",
    ],
)
def test_components_in_every_form(written):
    plan = load_plan("rtt_flows", ["controller=pox", f"controller.components={written}"])
    assert [(c.name, c.args) for c in plan.experiment.controller.loaded] == [
        ("openflow.discovery", {"link_timeout": "2"}),
        ("openflow.spanning_tree", {"no-flood": "true"}),
    ]


@pytest.mark.parametrize(
    ("controller", "cause"),
    [
        ("{components: [a]}", 'needs "kind: pox" or "kind: osken"'),
        ("{kind: pox, component: a, components: [b]}", "replaces `component`"),
        ("{kind: pox, components: [gone.py]}", 'no file "gone.py"'),
        ("{kind: pox, components: --verbose a}", "follows no component"),
        ("{kind: pox, components: [openflow.of_01 --port=1]}", "the lab loads this one itself"),
        ("{kind: ryu, components: [a --b]}", "an os-ken app takes no arguments"),
    ],
)
def test_bad_components(controller, cause):
    with pytest.raises(InputError, match=cause):
        load_plan("rtt_flows", [f"controller={controller}"])


def test_a_mininet_link_keeps_its_two_directions(tmp_path):
    script = """
from mininet.topo import Topo
class Adsl(Topo):
    def build(self):
        s1, h1, h2 = self.addSwitch('s1'), self.addHost('h1'), self.addHost('h2')
        self.addLink(h1, s1, params1={'delay': '9ms', 'bw': 1}, params2={'delay': '1ms'})
        self.addLink(h2, s1)
"""
    network, _ = converted(mininet.read_script(script, tmp_path / "topo.py", None), tmp_path)
    shapes = network.links[0].shapes
    assert [(shape.delay, shape.bandwidth) for shape in shapes] == [(0.009, 1e6), (0.001, None)]
    assert network.floor_ms("h1", "h2") == 10


@pytest.mark.parametrize(
    ("rtts", "outage"),
    [
        ([1, 1, 1, 1], 0),
        ([1, None, None, 1], 20),
        ([None, None, None, 1], 30),
        ([1, 1, None, None], 20),
        ([1, 8, 8, 8], 7),
        ([1, 35, 1, 1, 1, 1], 10),  # One reply is overtaken, which is no outage of 34 ms.
    ],
)
def test_the_outage_of_probes_10_ms_apart(rtts, outage):
    probes = [
        Probe(n, "a", "b", sent, sent + rtt * 10**6 if rtt else 0)
        for n, rtt in enumerate(rtts)
        for sent in [10**9 + n * 10**7]
    ]
    assert outage_ms(probes) == outage


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [(200, 900, "regression"), (1000, 1010, "same"), (0.1, 0.4, "same"), (0.1, 30, "regression")],
)
def test_an_outage_is_judged_itself_and_not_by_the_probes_that_it_loses(before, after, verdict):
    plan = load_plan("restart_outage")

    def trials(outage):
        figures = {"outage_ms": outage, "loss_pct": outage / 15}
        return [Trial(samples=[Samples(metric=k, values=[v]) for k, v in figures.items()])] * 14

    criteria = Criteria.choose(plan.metrics, judge=plan.spec["judge"])
    verdicts = judge(trials(before), trials(after), criteria, paired=True)
    assert (verdicts.verdict, verdicts.lead.criterion.metric) == (verdict, "outage_ms")
