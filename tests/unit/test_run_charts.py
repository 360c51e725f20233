"""What the page of a run or a sweep draws."""

import re

import ovslab
from ovslab.render.charts import cdf, plot, scatter, sweep_chart
from ovslab.render.drawing import as_probed, lay_out
from ovslab.render.figure import exporting
from ovslab.render.run_text import headline
from ovslab.results.model import LOST_PROBE, Hop, Metric, Occurrence, Run, Samples, Trial
from ovslab.results.store import as_csv
from ovslab.schema.loading import load_topology
from tests.support.cli import ROOT

RTT = Metric(label="RTT", unit="ms")


def test_a_count_has_no_fractions_on_its_axis():
    chart = sweep_chart([{"switches": n} for n in (1, 2, 3)], {"median": [10, 20, 30]}, RTT)
    assert [text for text in re.findall(r">([\d.]+)</text>", plot(chart)) if "." in text] == []


def test_exported_data_is_whole_and_stays_text():
    points = [{"n": n} for n in range(1000)]
    with exporting() as exports:
        plot(sweep_chart(points, {"=cmd()": [-1.5] * 1000}, RTT))
    lines = as_csv(exports[0].rows).splitlines()
    assert (len(lines), lines[0], lines[-1]) == (1001, "series,n,RTT (ms)", "'=cmd(),999.0,-1.5")


def test_the_drawn_path_is_the_one_that_was_seen_or_else_is_not_called_measured():
    network = load_topology(ROOT / "topologies/ring.yaml.j2", {"switches": 3})
    run = Run(network=network.drawing([("h1", "h2")]))
    assert not lay_out(as_probed(run)).path_is_certain
    places = ["h1 → s1", "s1 → s3", "s3 → s2", "s2 → h2"]
    run.add(Trial(hops=[Hop(place=p, direction="request", stages_ms={}) for p in places]))
    drawing = lay_out(as_probed(run))
    assert drawing.path_is_certain
    assert [link["probed"] for link in drawing.links] == [False, True, True, True, True, False]


def test_no_pair_of_hosts_is_dropped():
    groups = {f"h1 → h{n}": [1.0, n] for n in range(2, 32)}
    with exporting() as exports:
        charts = (
            cdf(groups, "RTT"),
            scatter({k: ([0, 1], v) for k, v in groups.items()}, "s", "RTT"),
        )
    assert all("18 others" in chart for chart in charts)
    assert [{row[0] for row in export.rows[1:]} for export in exports] == [set(groups)] * 2


def failover(last_reply_s):
    times = [n / 10 for n in range(20)]
    answered = [time for time in times if time <= 0.5 or 1 <= time <= last_reply_s]
    lost = [time for time in times if time not in answered]
    trial = Trial(events=[Occurrence(text="down", planned_s=0.5)])
    for metric, when in (("rtt_ms", answered), (LOST_PROBE, lost)):
        trial.samples.append(Samples(metric=metric, values=[1] * len(when), times_s=when))
    trial.record(outage_ms=100 * len(lost))
    plan = ovslab.load("failover_groups", ["expect={outage_ms: {max: 5s}}"])
    run = Run(metric_info=plan.metrics, spec=plan.spec)
    run.add(trial, trial, trial)
    return run, plan.bounds[0].judge(run).met


def test_a_run_that_never_recovered_says_so():
    (recovered, met), (stuck, is_met) = failover(2), failover(0)
    assert headline(recovered).startswith("Median outage 400 ms") and met
    assert headline(stuck).startswith("Never recovered; median outage at least") and not is_met
    assert ovslab.compare(stuck, stuck).verdict == "inconclusive"
