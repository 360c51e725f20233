"""Ping logs of every dialect, as people save and paste them."""
# ruff: noqa: RUF001

import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ovslab.errors import InputError
from ovslab.importers.ping.log import read_ping_log
from ovslab.importers.sides import read_side
from ovslab.results import store

# Each of these sent four pings and lost the third.
IPUTILS = """\
PING 10.0.0.9 (10.0.0.9) 56(84) bytes of data.
64 bytes from 10.0.0.9: icmp_seq=1 ttl=64 time=12.0 ms
64 bytes from 10.0.0.9: icmp_seq=2 ttl=64 time=14.0 ms
64 bytes from 10.0.0.9: icmp_seq=4 ttl=64 time=19.0 ms

--- 10.0.0.9 ping statistics ---
4 packets transmitted, 3 received, 25% packet loss, time 611ms
rtt min/avg/max/mdev = 12.011/15.020/19.043/2.944 ms
"""
WINDOWS = """\
C:\\Users\\lab>ping 10.0.0.9

Pinging 10.0.0.9 with 32 bytes of data:
Reply from 10.0.0.9: bytes=32 time=12ms TTL=64
Reply from 10.0.0.9: bytes=32 time=14ms TTL=64
Request timed out.
Reply from 10.0.0.9: bytes=32 time=19ms TTL=64

Ping statistics for 10.0.0.9:
    Packets: Sent = 4, Received = 3, Lost = 1 (25% loss),
Approximate round trip times in milli-seconds:
    Minimum = 12ms, Maximum = 19ms, Average = 15ms
"""
RUSSIAN = """\
Обмен пакетами с 10.0.0.9 по с 32 байтами данных:
Ответ от 10.0.0.9: число байт=32 время=12мс TTL=64
Ответ от 10.0.0.9: число байт=32 время=14мс TTL=64
Превышен интервал ожидания для запроса.
Ответ от 10.0.0.9: число байт=32 время=19мс TTL=64

Статистика Ping для 10.0.0.9:
    Пакетов: отправлено = 4, получено = 3, потеряно = 1
    (25% потерь)
    Минимальное = 12мсек, Максимальное = 19 мсек, Среднее = 15 мсек
"""
CHINESE = """\
正在 Ping 10.0.0.9 具有 32 字节的数据:
来自 10.0.0.9 的回复: 字节=32 时间=12ms TTL=64
来自 10.0.0.9 的回复: 字节=32 时间=14ms TTL=64
请求超时。
来自 10.0.0.9 的回复: 字节=32 时间=19ms TTL=64

10.0.0.9 的 Ping 统计信息:
    数据包: 已发送 = 4，已接收 = 3，丢失 = 1 (25% 丢失)，
    最短 = 12ms，最长 = 19ms，平均 = 15ms
"""
FRENCH = """\
Envoi d'une requête 'Ping'  10.0.0.9 avec 32 octets de données\u00a0:
Réponse de 10.0.0.9\u00a0: octets=32 temps=12 ms TTL=64
Réponse de 10.0.0.9\u00a0: octets=32 temps=14 ms TTL=64
Délai d'attente de la demande dépassé.
Réponse de 10.0.0.9\u00a0: octets=32 temps=19 ms TTL=64

Statistiques Ping pour 10.0.0.9:
    Paquets\u00a0: envoyés = 4, reçus = 3, perdus = 1 (perte 25%),
    Minimum = 12ms, Maximum = 19ms, Moyenne = 15ms
"""
GERMAN_IPUTILS = """\
PING 10.0.0.9 (10.0.0.9) 56(84) Bytes an Daten.
64 Bytes von 10.0.0.9: icmp_seq=1 ttl=64 Zeit=12,0 ms
64 Bytes von 10.0.0.9: icmp_seq=2 ttl=64 Zeit=14,0 ms
Von 10.0.0.1 icmp_seq=3 Zielhost nicht erreichbar
64 Bytes von 10.0.0.9: icmp_seq=4 ttl=64 Zeit=19,0 ms

--- 10.0.0.9 ping-Statistik ---
4 Pakete übertragen, 3 empfangen, +1 Fehler, 25% Paketverlust, Zeit 3004ms
rtt min/avg/max/mdev = 12,011/15,020/19,043/2,944 ms
"""
MACOS = """\
PING 10.0.0.9 (10.0.0.9): 56 data bytes
64 bytes from 10.0.0.9: icmp_seq=0 ttl=64 time=12.000 ms
64 bytes from 10.0.0.9: icmp_seq=1 ttl=64 time=14.000 ms
Request timeout for icmp_seq 2
64 bytes from 10.0.0.9: icmp_seq=3 ttl=64 time=19.000 ms
^C
--- 10.0.0.9 ping statistics ---
4 packets transmitted, 3 packets received, 25.0% packet loss
round-trip min/avg/max/stddev = 12.000/15.000/19.000/2.944 ms
"""
FPING = """\
10.0.0.9 : [0], 64 bytes, 12.0 ms (12.0 avg, 0% loss)
10.0.0.9 : [1], 64 bytes, 14.0 ms (13.0 avg, 0% loss)
10.0.0.9 : [2], timed out (13.0 avg, 33% loss)
10.0.0.9 : [3], 64 bytes, 19.0 ms (15.0 avg, 25% loss)

10.0.0.9 : xmt/rcv/%loss = 4/3/25%, min/avg/max = 12.0/15.0/19.0
"""
LOGS = {
    "iputils": IPUTILS.encode(),
    "old iputils": IPUTILS.replace("icmp_seq", "icmp_req").encode(),
    "timestamps": IPUTILS.replace("\n64", "\n[1700000000.123456] 64").encode(),
    "late answer": IPUTILS.replace("data.\n", "data.\nno answer yet for icmp_seq=1\n").encode(),
    "decimal commas": GERMAN_IPUTILS.encode(),
    "macos": MACOS.encode(),
    "busybox": MACOS.replace("Request timeout for icmp_seq 2\n", "").replace("icmp_", "").encode(),
    "windows": WINDOWS.replace("\n", "\r\n").encode("utf-16"),
    "russian": RUSSIAN.encode(),
    "russian console": RUSSIAN.encode("cp866"),
    "chinese": CHINESE.encode("utf-16"),
    "french": FRENCH.encode(),
    "french console": FRENCH.encode("cp850"),
    "fping": FPING.encode(),
    "fping -C": FPING.replace(FPING.splitlines()[-1], "10.0.0.9 : 12.0 14.0 - 19.0").encode(),
    "fping -q -C": b"10.0.0.9 : 12.0 14.0 - 19.0\n",
    "quoted": ("It is slow.\n> > " + IPUTILS.replace("\n", "\n> > ") + "\nThanks.\n").encode(),
    "wrapped": IPUTILS.replace("ttl=64 ", "ttl=64\n").encode(),
    "quoted-printable": IPUTILS.replace("=", "=3D").encode(),
    "coloured": IPUTILS.replace("time=", "\x1b[32mtime=\x1b[0m").encode(),
}


def read(text, skip=0):
    return read_ping_log(text, Path("ping.txt"), skip)


@pytest.mark.parametrize("dialect", LOGS)
def test_every_dialect_gives_the_same_figures(tmp_path, dialect):
    (tmp_path / "log").write_bytes(LOGS[dialect])
    run = read_side(str(tmp_path / "log"))
    assert run.main_metric == "rtt_ms"
    assert (run.values("rtt_ms"), run.values("loss_pct")) == ([12, 14, 19], [25])
    assert run.spec["workload"]["target"] == "10.0.0.9"
    assert run.warnings == []


@pytest.mark.parametrize(
    "command",
    ["ping -D -O -c3 -i0.02", "busybox ping -c3 -i0.02", "fping -c3 -p20", "fping -q -C3 -p20"],
)
def test_what_real_programs_print(command):
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    done = subprocess.run(
        [*command.split(), "127.0.0.1"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        pytest.skip(f"cannot ping the loopback here: {done.stdout}")
    run = read(done.stdout)
    assert (run.metrics["rtt_ms"].n, run.values("loss_pct"), run.warnings) == (3, [0], [])


def test_settings_are_inferred():
    expected = {"kind": "ping", "target": "10.0.0.9", "size": 56, "interval": "200ms"}
    assert read(IPUTILS).spec["workload"] == expected
    assert read("mininet> h1 ping -c4 -i 0.25 h9\n" + MACOS).spec["workload"]["interval"] == "250ms"
    assert "interval" not in read(MACOS).spec["workload"]


def test_each_run_is_a_trial_with_or_without_headers():
    replies = "".join(line for line in IPUTILS.splitlines(True) if "icmp_seq" in line)
    for text in (IPUTILS + WINDOWS + MACOS, replies * 3):
        assert [trial.values("rtt_ms") for trial in read(text).trials] == [[12, 14, 19]] * 3


def test_a_log_quoted_in_the_same_mail_counts_once():
    log = IPUTILS.replace("\n\n", "\n64 bytes from 10.0.0.9: icmp_seq=3 ttl=64 time=15.0 ms\n")
    run = read(log + "> " + log.replace("\n", "\n> "))
    assert len(run.trials) == 1
    assert any("count once" in warning for warning in run.warnings)


def test_a_time_that_is_cut_off_is_not_read_as_a_shorter_one():
    run = read(IPUTILS[: IPUTILS.index("9.0 ms")])
    assert (run.values("rtt_ms"), run.values("loss_pct")) == ([12, 14], [0])
    assert "cut off" in run.warnings[0]


def test_lines_left_out_by_the_author_are_not_loss():
    run = read(IPUTILS.replace("64 bytes from 10.0.0.9: icmp_seq=2 ttl=64 time=14.0 ms", "..."))
    assert run.values("loss_pct") == [25]
    assert "counts 3 replies, but the log holds 2" in run.warnings[0]


def test_a_summary_that_disagrees_is_reported():
    (warning,) = read(IPUTILS.replace("time=14.0", "time=18.0")).warnings
    assert "12.0/15.0/19.0" in warning and "12.0/16.3/19.0" in warning


def test_duplicates_are_no_samples():
    again = "\n64 bytes from 10.0.0.9: icmp_seq=4 ttl=64 time=99.0 ms (DUP!)\n"
    run = read(IPUTILS.replace("\n\n", again))
    assert (run.values("rtt_ms"), run.counters["duplicates"]) == ([12, 14, 19], 1)


def test_windows_unreachable_is_loss_though_its_summary_says_received():
    text = WINDOWS.replace("Request timed out", "Reply from 10.0.0.1: Destination host unreachable")
    assert read(text.replace("Received = 3", "Received = 4")).values("loss_pct") == [25]


def test_sequence_numbers_wrap():
    text = "".join(f"64 bytes from ::1: icmp_seq={n} ttl=64 time=1 ms\n" for n in (65534, 65535, 1))
    assert read(text).counters == {"sent": 4, "received": 3, "duplicates": 0}


def test_skip_drops_the_first_pings():
    run = read(IPUTILS, skip=2)
    assert (run.values("rtt_ms"), run.values("loss_pct")) == ([19], [50])


def test_logs_without_times_are_refused_with_the_cause():
    quiet = "".join(line for line in IPUTILS.splitlines(True) if "icmp_seq" not in line)
    with pytest.raises(InputError, match=r"ping\.txt:1: .* without -q"):
        read(quiet)
    with pytest.raises(InputError, match="holds no pings"):
        read("Dear list,\nit is slow.\n")


def test_a_saved_log_reads_back(tmp_path):
    store.save(read(IPUTILS + MACOS), tmp_path)
    assert read_side(str(tmp_path)).values("rtt_ms") == [12, 14, 19] * 2
    assert len(read_side(str(tmp_path), skip=1).trials) == 1


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.lists(st.sampled_from((IPUTILS + WINDOWS + MACOS + FPING).splitlines())), st.integers(0, 3)
)
def test_shuffled_lines_invent_no_time_and_no_impossible_loss(lines, skip):
    try:
        run = read("\n".join(lines), skip)
    except InputError:
        return
    assert set(run.values("rtt_ms")) <= {12, 14, 19}
    assert all(0 <= loss <= 100 for loss in run.values("loss_pct"))


HPING = """\
HPING 10.2.0.5 (eth1 10.2.0.5): S set, 40 headers + 0 data bytes
len=46 ip=10.2.0.5 ttl=63 DF id=0 sport=22 flags=SA seq=0 win=29200 rtt=7.8 ms
DUP! len=46 ip=10.2.0.5 ttl=63 DF id=0 sport=22 flags=SA seq=0 win=29200 rtt=9.9 ms
len=46 ip=10.2.0.5 ttl=63 DF id=0 tos=0 iplen=44
sport=22 flags=SA seq=1 win=29200 rtt=1.5 ms
seq=3405691582 ack=12 sum=9a1f urp=0
len=46 ip=10.2.0.5 ttl=63 id=4711 icmp_seq=2 rtt=3.0 ms
"""
HPING_SUMMARY = """
--- 10.2.0.5 hping statistic ---
4 packets tramitted, 3 packets received, 25% packet loss
round-trip min/avg/max = 1.5/4.1/7.8 ms
"""


@pytest.mark.parametrize("text", [HPING + HPING_SUMMARY, HPING_SUMMARY + HPING])
def test_hping_in_each_mode_and_with_its_summary_on_either_side(text):
    run = read(text)
    assert (run.values("rtt_ms"), run.values("loss_pct")) == ([7.8, 1.5, 3.0], [25])
    assert run.counters == {"sent": 4, "received": 3, "duplicates": 1}
    assert len(run.warnings) == 1


@pytest.mark.parametrize(
    "summary",
    [
        "送信パケット数 6, 受信パケット数 3, パケット損失 50%, 時間 5000ミリ秒",
        "6 paket iletildi, 3 alındı, %50 paket kaybı, süre 5000ms",
        "已发送 6 个包， 已接收 3 个包, +1 错误, 50% 包丢失, 耗时 5000 毫秒",
    ],
)
def test_a_summary_is_told_by_its_numbers(summary):
    Path("log").write_text(IPUTILS.partition("4 packets")[0] + summary)
    run = read_side("log")
    assert (run.values("loss_pct"), run.warnings) == ([50], [])


@pytest.mark.parametrize("encoding", ["gbk", "utf-8"])
@pytest.mark.parametrize("has_summary", [True, False])
def test_a_chinese_console(encoding, has_summary):
    lines = ["正在 Ping 10.0.0.9 具有 32 字节的数据:", "请求超时。"]
    lines += ["来自 10.0.0.9 的回复: 字节=32 时间=21ms TTL=64", "请求超时。", "请求超时。"]
    lines += ["数据包: 已发送 = 4，已接收 = 1，丢失 = 3 (75% 丢失)，"] * has_summary
    Path("log").write_bytes("\r\n".join(lines).encode(encoding))
    run = read_side("log")
    assert (run.values("rtt_ms"), run.values("loss_pct")) == ([21], [75])
    assert bool(run.warnings) != has_summary
