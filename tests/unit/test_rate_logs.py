"""The output of iperf and cbench."""

import json
from pathlib import Path

import pytest

from ovslab.commands.compare import compare
from ovslab.errors import InputError
from ovslab.importers.sides import read_side
from tests.support.cli import ovslab_json


def read(text, **options):
    Path("log").write_text(text)
    return read_side("log", **options)


def rates(run):
    return [trial.values(run.main_metric) for trial in run.trials]


def iperf3_json(*mbits, protocol="TCP", **end):
    sums = [{"seconds": 1, "bits_per_second": 1e6 * mbit} for mbit in mbits]
    warm_up = {"seconds": 1, "bits_per_second": 1e6, "omitted": True}
    scrap = {"seconds": 0.002, "bits_per_second": 9e9}
    start = {"version": "iperf 3.16", "test_start": {"protocol": protocol, "num_streams": 1}}
    intervals = [{"sum": one} for one in (warm_up, *sums, scrap)]
    return json.dumps({"start": start, "intervals": intervals, "end": end}, indent="\t") + "\n"


def test_each_interval_of_iperf3s_json_is_a_sample_and_each_test_a_trial():
    run = read(f"$ iperf3 -c h2 -J\n{iperf3_json(410, 430, 420)}{iperf3_json(415)}")
    assert rates(run) == [[410, 430, 420], [415]]
    info = run.metric_info["throughput_mbps"]
    assert (info.unit, info.better) == ("Mbit/s", "higher")
    assert rates(read(iperf3_json(410, 430), skip=1)) == [[430]]


def test_a_json_stream():
    whole = json.loads(iperf3_json(410, 430))
    events = [("start", whole["start"]), *(("interval", one) for one in whole["intervals"])]
    text = "\n".join(json.dumps({"event": event, "data": data}) for event, data in events)
    assert rates(read(text)) == [[410, 430]]


def test_a_udp_sender_is_not_believed():
    sent = {"bits_per_second": 800e6, "lost_percent": 25}
    for end in ({}, {"sum_received": {"bits_per_second": 600e6}}):
        run = read(iperf3_json(800, 800, protocol="UDP", sum=sent, **end))
        assert (rates(run), run.values("loss_pct")) == ([[600]], [25])


IPERF3 = """\
Connecting to host 10.1.0.2, port 5201
[ ID] Interval           Transfer     Bitrate         Retr  Cwnd
[  5]   0.00-1.00   sec  11.9 MBytes   100 Mbits/sec    0    300 KBytes       (omitted)
[  5]   0.00-1.00   sec   143 MBytes  1.20 Gbits/sec    0    300 KBytes
[  5]   1.00-2.00   sec   113 MBytes   950 Mbits/sec    2    310 KBytes
- - - - - - - - - - - - - - - - - - - - - - - - -
[  5]   0.00-2.00   sec   256 MBytes  1.08 Gbits/sec    2             sender
[  5]   0.00-2.04   sec   255 MBytes  1.05 Gbits/sec                  receiver
"""
IPERF2 = """\
Client connecting to 10.1.0.2, TCP port 5001
[  3]  0.0- 1.0 sec  12.0 MBytes   101 Mbits/sec
[  4]  0.0- 1.0 sec  11.0 MBytes  92.0 Mbits/sec
[SUM]  0.0- 1.0 sec  23.0 MBytes   193 Mbits/sec
[  3]  1.0- 2.0 sec  12.0 MBytes   100 Mbits/sec
[  4]  1.0- 2.0 sec  12.0 MBytes   100 Mbits/sec
[SUM]  1.0- 2.0 sec  24.0 MBytes   200 Mbits/sec
[  3]  0.0- 2.0 sec  24.0 MBytes   101 Mbits/sec
[  4]  0.0- 2.0 sec  23.0 MBytes  96.0 Mbits/sec
[SUM]  0.0- 2.0 sec  47.0 MBytes   197 Mbits/sec
"""
IPERF2_UDP = """\
Client connecting to 10.1.0.2, UDP port 5001
[  3]  0.0-10.0 sec   119 MBytes   100 Mbits/sec
[  3] Sent 85000 datagrams
[  3] Server Report:
[  3]  0.0-10.0 sec  59.5 MBytes  50.0 Mbits/sec   0.031 ms 42500/85000 (50%)
"""


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (IPERF3, [[1200, 950]]),
        (IPERF3 * 2, [[1200, 950]] * 2),
        ("".join(f"> {line}\n" for line in IPERF3.splitlines()[2:]) * 2, [[1200, 950]] * 2),
        ("\n".join(IPERF3.splitlines()[-2:]), [[1050]]),
        (IPERF2, [[193, 200]]),
        (IPERF2_UDP, [[50]]),
        ("[  3]  0.0-10.0 sec  10.0 MBytes  1.00 MBytes/sec\n", [[8.388608]]),
    ],
)
def test_iperfs_text(text, wanted):
    assert rates(read(text)) == wanted


def cbench(*loops, counted=slice(1, None), switches=4, banner=""):
    lines = [
        f"10:00:0{n}.000 {switches}   switches: fmods/sec:  1  2   total = {rate / 1000} per ms \n"
        for n, rate in enumerate(loops)
    ]
    kept = loops[counted]
    figures = f"{min(kept):.2f}/{max(kept):.2f}/{sum(kept) / len(kept):.2f}/1.00"
    result = f"RESULT: {switches} switches {len(kept)} tests min/max/avg/stdev = {figures}"
    return f"{banner}{''.join(lines)}{result} responses/s\n"


def test_cbenchs_loops_count_as_they_do_in_its_own_result():
    assert rates(read(cbench(10, 700, 900) + cbench(20, 800))) == [[700, 900], [800]]
    banner = (
        "cbench: controller benchmarking tool\n"
        '   ignoring first 2 "warmup" and last 1 "cooldown" loops\n'
    )
    for above in (banner, ""):
        run = read(cbench(10, 20, 700, 900, 30, counted=slice(2, 4), banner=above))
        assert (rates(run), run.warnings) == ([[700, 900]], [])
    assert rates(read(cbench(10, 700, 900).replace("total = ", "total =\n> "))) == [[700, 900]]


def test_a_cbench_log_that_lacks_lines_says_so():
    *loops, result = cbench(10, 700, 900).splitlines(keepends=True)
    for text, wanted in ((result, [800]), (loops[0] + result, [800]), ("".join(loops), [700, 900])):
        run = read(text)
        assert rates(run) == [wanted] and len(run.warnings) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (iperf3_json(410)[:-40], r"log:\d+: its JSON is damaged or cut off"),
        (iperf3_json(410).replace("410000000.0", "null"), "not as iperf3 writes it"),
        (iperf3_json(410) + iperf3_json(5, protocol="SCTP"), r"differ in protocol \(TCP, SCTP\)"),
        ('{"start": {"version": "iperf 3.9"}, "error": "no route"}', 'failed with "no route"'),
        (IPERF2_UDP.partition("[  3] Server")[0], "without its receiver's report"),
        (cbench(1, 2, switches=1) + cbench(1, 2), r"differ in switches \(1, 4\)"),
    ],
)
def test_faults_name_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize("log", [iperf3_json, cbench])
def test_half_the_rate_is_a_regression(log):
    Path("old").write_text(log(800, 802, 804) + log(801, 799, 803) + log(798, 800, 805))
    Path("new").write_text(log(400, 401, 402) + log(399, 400, 401) + log(400, 402, 403))
    imported = ovslab_json("import", "old")
    assert next(iter(imported["metrics"].values()))["median"] == pytest.approx(802, abs=1)
    result = compare(imported["path"], "new")
    assert (result.verdict, round(result.ratio, 2)) == ("regression", 0.5)


def one_end(own, peers, mbit, first="Connecting to host 10.0.0.2, port 5201"):
    rows = (f"[  5]   {n}.00-{n + 1}.00   sec  1 MBytes   {mbit} Mbits/sec\n" for n in range(3))
    connection = f"[  5] local 10.0.0.1 port {own} connected to 10.0.0.2 port {peers}\n"
    return f"{first}\n{connection}{''.join(rows)}"


def test_a_test_that_is_shown_from_both_ends_counts_once():
    tests = (50001, 300), (50002, 200)
    clients = (one_end(port, 5201, mbit) for port, mbit in tests)
    servers = (one_end(5201, port, mbit, "Accepted connection from") for port, mbit in tests)
    assert rates(read("".join([*clients, *servers]))) == [[300] * 3, [200] * 3]
    assert len(read(one_end(50001, 5201, 300) * 2).trials) == 2


@pytest.mark.parametrize("heading", ["Connecting to host 10.0.0.2, port 5201\n", ""])
def test_an_old_iperf3_gives_the_senders_rate_beside_the_receivers_loss(heading):
    run = read(
        f"{heading}[  4]   0.00-1.00   sec  6 MBytes   50 Mbits/sec  800\n"
        "[  4]   1.00-2.00   sec  6 MBytes   50 Mbits/sec  800\n"
        "[  4]   0.00-2.00   sec  12 MBytes   50 Mbits/sec  0.1 ms  1200/1600 (75%)\n"
    )
    assert (rates(run), run.values("loss_pct")) == ([[12.5]], [75])
