"""iperf's output as a run: iperf3's JSON, and the text of iperf 2 and 3. An interval is a sample.

A UDP sender reports what it offered, whatever became of it. There, only the receiver's rate counts.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ovslab.errors import InputError
from ovslab.importers.rates.sessions import Session, run_of
from ovslab.results.model import Metric, Run

# As the tcp_throughput experiment has it, so that the two can be compared.
_METRIC = {"throughput_mbps": Metric(label="throughput", unit="Mbit/s", better="higher")}
_JSON = re.compile(r'"version"\s*:\s*"iperf |"bits_per_second"\s*:')
_DOCUMENT = re.compile(r'\{\s*"(?:start|event|end|intervals|error|title)"\s*:')
_NUMBER = r"(\d{1,15}(?:[.,]\d+)?)"
_ROW = re.compile(
    rf"\[ *(\d+|SUM)\](\[[TR]X-[CS]\])? +{_NUMBER} ?- *{_NUMBER} +sec +[\d.,]+ +[KMGT]?Bytes +"
    rf"{_NUMBER} +([KMGT]?)(bits|Bytes)/sec(.*)"
)
_LOSS = re.compile(r"\bms +(\d{1,15}) ?/ *(\d{1,15}) ")
_IPERF3 = re.compile(r"Connecting to host|Accepted connection from")
_BEGINNING = re.compile(rf"{_IPERF3.pattern}|Client connecting to|Server listening on")
_CONNECTION = re.compile(
    r"\[ *(\d+)\]\S* local \S+ port (\d{1,5}) connected \w+ \S+ port (\d{1,5})"
)
_SHORTEST = 0.5  # Of the longest interval. The last is often a scrap of a few milliseconds.
_ONE_WAY = "of a test in both directions, only that from client to server is read."
_OFFERED = "a UDP test without its receiver's report. Give the server's output."


def is_iperf(text: str) -> bool:
    start = text[:200_000].replace("\xa0", " ")
    return bool(_JSON.search(start) or _ROW.search(start))


def read_iperf(text: str, path: Path, skip: int = 0) -> Run:
    sessions = _from_json(text, path) if _JSON.search(text[:200_000]) else _from_text(text)
    return run_of(_each_once(sessions), path, "iperf", _METRIC, skip)


def _each_once(sessions: Iterable[Session]) -> list[Session]:
    """A test that is shown from both ends counts once, by the end that has more to tell."""
    kept: list[Session] = []
    unmatched: dict[tuple[int, int], list[int]] = {}
    for session in sessions:
        ports = session.ports
        if ports and (places := unmatched.get((ports[1], ports[0]))):
            place = places.pop(0)
            kept[place] = max(kept[place], session, key=lambda one: len(one.rates))
            continue
        if ports:
            unmatched.setdefault(ports, []).append(len(kept))
        kept.append(session)
    return kept


def _full(intervals: list[tuple[float, float]]) -> list[float]:
    """The rates, given each interval's length and rate."""
    longest = max((seconds for seconds, _ in intervals), default=0)
    return [rate for seconds, rate in intervals if seconds >= _SHORTEST * longest]


def _from_json(text: str, path: Path) -> Iterator[Session]:
    for line, test in _tests(text, path):
        try:
            yield _json_session(line, test)
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as error:
            raise InputError(
                f"{path}:{line}: not as iperf3 writes it ({type(error).__name__}: {error}). "
                "Give the output of `iperf3 --json`, unchanged."
            ) from None


def _tests(text: str, path: Path) -> list[tuple[int, Any]]:
    """`--logfile` appends one document to another, and `--json-stream` writes one per event."""
    tests: list[tuple[int, Any]] = []
    line, start, end = 1, 0, 0
    while found := _DOCUMENT.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            document, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            where = f"{path}:{getattr(error, 'lineno', line)}"
            raise InputError(f"{where}: its JSON is damaged or cut off. Copy it anew.") from None
        if not (event := document.get("event")):
            tests.append((line, document))
            continue
        if event == "start" or not tests:
            tests.append((line, {}))
        if event == "interval":
            tests[-1][1].setdefault("intervals", []).append(document.get("data"))
        else:
            tests[-1][1][str(event)] = document.get("data")
    return tests


def _json_session(line: int, test: Any) -> Session:
    asked, end = test.get("start", {}).get("test_start", {}), test.get("end", {})
    session = Session(line, doubts=[_ONE_WAY] * bool(asked.get("bidir")))
    for first in test.get("start", {}).get("connected", [])[:1]:
        session.ports = int(first.get("local_port", 0)), int(first.get("remote_port", -1))
    if asked:
        session.settings = {"protocol": str(asked["protocol"]), "streams": asked["num_streams"] + 0}
    sums = [interval["sum"] for interval in test.get("intervals", [])]
    sums = [one for one in sums if not one.get("omitted")]
    if asked.get("protocol") == "UDP":
        sums = [one for one in sums if "lost_percent" in one]
        if "lost_percent" in end.get("sum", {}):
            session.loss_pct = _amount(end["sum"]["lost_percent"])
    session.rates = _full([(float(one["seconds"]), _mbit(one)) for one in sums])
    if error := test.get("error"):
        session.problem = f'iperf3 failed with "{str(error)[:200]}". Run it again.'
        session.doubts.append(f'iperf3 ended early, with "{str(error)[:200]}".')
    elif not sums and "sum_received" in end:
        session.rates = [_mbit(end["sum_received"])]
    elif not sums and session.loss_pct is not None:  # Older releases give only the sender's rate.
        session.rates = [_mbit(end["sum"]) * (1 - session.loss_pct / 100)]
    return session


def _mbit(figures: Any) -> float:
    return _amount(figures["bits_per_second"]) / 1e6


def _amount(value: Any) -> float:
    if not 0 <= (amount := float(value)) < math.inf:
        raise ValueError(f"{value} is no amount")
    return amount


@dataclass(frozen=True)
class _Row:
    line: int
    stream: str
    direction: str
    start: float
    end: float
    mbit: float
    rest: str
    ports: tuple[int, int] | None

    @classmethod
    def of(cls, line: int, found: re.Match[str], ports: dict[str, tuple[int, int]]) -> "_Row":
        start, end, rate = (float(found[group].replace(",", ".")) for group in (3, 4, 5))
        power = " KMGT".index(found[6] or " ")
        bits = rate * 1000**power if found[7] == "bits" else rate * 8 * 1024**power
        stream, direction = found[1], found[2] or ""
        return cls(line, stream, direction, start, end, bits / 1e6, found[8], ports.get(stream))


def _from_text(text: str) -> Iterator[Session]:
    rows: list[_Row] = []
    first_ends: dict[str, float] = {}
    ports: dict[str, tuple[int, int]] = {}
    is_udp = is_report = is_iperf3 = False
    for number, line in enumerate(text.replace("\xa0", " ").split("\n"), 1):
        if connection := _CONNECTION.search(line[:400]):
            ports[connection[1]] = int(connection[2]), int(connection[3])
        row = _Row.of(number, found, ports) if (found := _ROW.search(line[:400])) else None
        is_first = row and row.start == 0 and not re.search("sender|receiver|omitted", row.rest)
        # In a log that was cut down to its rows, a first interval that comes again begins a test.
        again = row and is_first and not is_report and row.end <= first_ends.get(row.stream, -1)
        if rows and (again or _BEGINNING.search(line)):
            yield from _text_sessions(rows, is_udp, is_iperf3)
            rows, first_ends, is_udp, is_report = [], {}, is_udp and bool(again), False
        if _BEGINNING.search(line):
            is_iperf3 = bool(_IPERF3.search(line))
        is_udp |= bool(re.search(r"UDP|[dD]atagrams", line))
        is_report |= "Server Report" in line
        if row and "omitted" not in row.rest:
            rows.append(row)
            if is_first:
                first_ends.setdefault(row.stream, row.end)
    yield from _text_sessions(rows, is_udp, is_iperf3)


def _text_sessions(rows: list[_Row], is_udp: bool, is_iperf3: bool) -> Iterator[Session]:
    """Parallel streams count as their sum. Streams without one are tests of their own."""
    doubts = [_ONE_WAY] * any(row.direction for row in rows)
    streams: dict[str, list[_Row]] = {}
    for row in rows:
        if row.direction not in ("[RX-C]", "[TX-S]"):
            streams.setdefault(row.stream, []).append(row)
    for own in [streams["SUM"]] if "SUM" in streams else streams.values():
        has_loss = any(_LOSS.search(row.rest) for row in own)
        session = _text_session(own, is_udp or has_loss, is_iperf3)
        session.ports = own[0].ports or rows[0].ports
        session.doubts += doubts
        if len(streams) > 1 or "SUM" not in streams:
            session.settings["streams"] = len(streams) - 1 if "SUM" in streams else 1
        yield session


def _text_session(rows: list[_Row], is_udp: bool, is_iperf3: bool) -> Session:
    session = Session(rows[0].line, settings={"protocol": "UDP" if is_udp else "TCP"})
    marked = [row for row in rows if re.search("sender|receiver", row.rest)]
    # iperf 2 does not mark its total, which is the row that starts from zero again.
    totals = marked or [row for row in rows[1:] if row.start == 0]
    intervals = [row for row in rows if row not in totals]
    if is_udp:
        # Up to 3.1, iperf3 has one total: the sender's rate, beside the receiver's loss.
        is_senders = not marked and (is_iperf3 or _has_only_a_senders_total(rows))
        if is_senders and len(rows) == 1:
            intervals, totals = [], rows
        intervals, totals = (
            [row for row in those if _LOSS.search(row.rest) and "sender" not in row.rest]
            for those in (intervals, totals)
        )
        session.problem = _OFFERED
        counts = [found for row in totals[-1:] or intervals if (found := _LOSS.search(row.rest))]
        if sent := sum(int(found[2]) for found in counts):
            session.loss_pct = 100 * sum(int(found[1]) for found in counts) / sent
        if is_senders:  # Its server prints a rate of zero there.
            share = 1 - (session.loss_pct or 0) / 100
            totals = [replace(row, mbit=share * row.mbit) for row in totals if row.mbit]
    received = [row for row in totals if "sender" not in row.rest] or totals
    session.rates = _full([(row.end - row.start, row.mbit) for row in intervals])
    session.rates = session.rates or [row.mbit for row in received]
    return session


def _has_only_a_senders_total(rows: list[_Row]) -> bool:
    """For rows without their heading. Only iperf3's sender counts datagrams in its intervals."""
    return any(row.rest.strip().isdigit() for row in rows)
