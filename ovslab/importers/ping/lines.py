"""What each line of a ping log says.

Windows and iputils translate their words, and a console's code page may garble them, so lines
are told by their shape: numbers, addresses and the few tokens that no translation touches.
"""

import quopri
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Event:
    stream: str = ""  # fping interleaves its targets, and names one on each line.


@dataclass(frozen=True)
class Command(Event):
    """A pasted prompt that shows `ping -i`."""

    interval_s: float


@dataclass(frozen=True)
class Header(Event):
    target: str
    size: int | None
    first_sequence: int | None  # None on Windows, which does not number its pings.
    summary_may_lead: bool = False  # hping's goes to stderr, and overtakes the rest in a file.


@dataclass(frozen=True)
class Reply(Event):
    rtt_ms: float | None  # None when the payload is too small to carry a timestamp.
    step_ms: float = 0.0  # The last printed digit.
    sequence: int | None = None
    source: str = ""
    size: int | None = None
    stamp_s: float | None = None
    duplicate: bool = False
    upper_bound: bool = False  # "time<1ms"


@dataclass(frozen=True)
class NoReply(Event):
    """A timeout or an ICMP error. Without a number it is any sentence, as Windows prints them."""

    sequence: int | None


@dataclass(frozen=True)
class Counts(Event):
    sent: int
    received: int
    elapsed_ms: float | None = None


@dataclass(frozen=True)
class Figures(Event):
    min: float
    mean: float
    max: float


@dataclass(frozen=True)
class Line:
    number: int
    quote_depth: int
    event: Event


_LONGEST_LINE = 400  # Longer ones are not ping's, and would make the patterns below slow.
_NUMBER = r"\d{1,9}(?:[.,]\d{1,9})?"
_COUNT = r"(?<![\d.])(\d{1,9})"
_ADDRESS = r"(?<![\w.:])(\d{1,3}(?:\.\d{1,3}){3}|[\da-f]{0,4}(?::[\da-f]{0,4}){1,6}:[\da-f]{1,4})"
_UNIT_MS = {"usec": 1e-3, "us": 1e-3, "μs": 1e-3, "sec": 1e3, "s": 1e3}


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_COLOURS = _pattern(r"\x1b\[[\d;?]{0,20}[a-z]|[\a\b\ufeff\u200b]|\^C")
_QUOTE = _pattern(r"[\s>|]*")
_WRAPPED = _pattern(r"(?:(?:icmp_[sr]eq|ttl|time|win|rtt)=\S+\s*){0,3}(?:ms)?\s*(?:\(DUP!\))?")
_COMMAND = _pattern(rf"\bping6?\s(?:.*\s)?(?-i:-[a-zA-Z]*i)\s*({_NUMBER}|\.\d{{1,9}})(?:\s|$)")
_STAMP = _pattern(r"\[(\d{9,11}[.,]\d+)\]")
_SOURCE = _pattern(_ADDRESS)
_IPUTILS_HEADER = _pattern(r"\bPING\s+([^\s(]+)\s*\(.*\)(?: from .*:)?\s+(\d{1,5})(?:\(\d+\))?\s")
_BSD_HEADER = _pattern(r"\bPING\s+([^\s(]+)(?:\s*\(.*\))?(?: from \S+)?:\s+(\d{1,5})\s+data")
_BSD6_HEADER = _pattern(r"\bPING6?\(\d+=40\+8\+(\d{1,5}) bytes\) \S+ --> (\S+)")
_WINDOWS_HEADER = _pattern(rf"{_ADDRESS}(?:%\d+)?\]?[^\d=]*\s(\d{{1,5}})\s?[^\d=]+:$")
_HPING_HEADER = _pattern(r"\bHPING (\S+) \(.*\): .* (\d{1,5}) data bytes")
_HPING_REPLY = _pattern(rf"seq=(\d{{1,9}}) (?:win=\d+ )?rtt=({_NUMBER}) ms")
_HPING_OTHER = _pattern(r"^(?:DUP! )?len=\d+ ip=|^seq=\d+ ack=\d+ sum=")  # -V, or cut off.
_SEQUENCE = _pattern(r"\b(?:icmp_[sr]eq[= ]|seq=)\s*(\d{1,9})")
_UNIX_REPLY = _pattern(rf"\b(?:ttl|hlim)=\d+(?:\s+[^\s=]+=\s*({_NUMBER})\s*([^\s\d(.,]*))?")
_BYTES = _pattern(rf"(?:^|\s){_COUNT}\s[^\s\d]")
_WINDOWS_REPLY = _pattern(
    rf"[^\s\d=]\s?([=<])\s?({_NUMBER})\s*(?:[^\s\d=]{{1,4}}\s+TTL\s?=\s?\d+|ms|мс)$"
)
_WINDOWS_SIZE = _pattern(r"=\s?(\d{1,5})\s+[^\d\s]+\s?[=<]")
_TWO_COUNTS = _pattern(rf"{_COUNT}(?![.:\d])[^\d=%]+{_COUNT}(?![.:\d])")
_PERCENT = _pattern(rf"(-?{_NUMBER})\s?%|%\s?({_NUMBER})")
_ELAPSED = _pattern(rf",\D*({_NUMBER})\s?\D+$")
_WINDOWS_COUNTS = _pattern(r"[^=\d]+".join([rf"=\s*{_COUNT}"] * 3))
_UNIX_FIGURES = _pattern(rf"\w/\w+\.?/\w[^=]*=\s*({_NUMBER})/({_NUMBER})/({_NUMBER})")
_WINDOWS_FIGURES = _pattern(r"[^=\d]+".join([r"=\s*(\d{1,9})\s?[^\s\d,]"] * 3))
# The ideographic one also as it reads when a console's code page is taken for Latin-1.
_FULL_STOPS = (
    ".",
    "。",
    *("。".encode(page).decode("latin-1") for page in ("gbk", "big5", "cp932")),
)
# NFKC would make digits of ² and ½, which here are halves of garbled characters.
_WIDE = _pattern(r"[\u3000-\uffef]+|µ")
_FPING = _pattern(r"(\S+)\s+: (.*)")
_FPING_PING = _pattern(rf"(?:duplicate for )?\[(\d{{1,9}})\], (?:\d+ bytes, ({_NUMBER}) ms|timed)")
_FPING_COUNTS = _pattern(rf"xmt/rcv/%\w+ = {_COUNT}/{_COUNT}/")
_FPING_LIST = _pattern(r"(?:(?:-|\d{1,9}[.,]\d{1,9}|\d{3,5})(?: +|$))+")


def read_lines(text: str) -> Iterator[Line]:
    """The events of a log, in order. Prompts, prose and quoting yield none."""
    listed: set[str] = set()  # fping targets whose pings came a line each
    for number, depth, line in _unwrapped(text):
        for event in _fping(line, listed) or _ping(line):
            yield Line(number, depth, event)


def _unwrapped(text: str) -> list[tuple[int, int, str]]:
    """Number, depth of quoting and text of each line, as it was before a mailer had it."""
    if re.search(r"(?i:ttl)=3D\d", text):
        text = quopri.decodestring(text.encode()).decode(errors="replace")
    lines: list[tuple[int, int, str]] = []
    for number, raw in enumerate(text.split("\n"), 1):
        raw = _WIDE.sub(_narrow, _COLOURS.sub("", raw))
        quote = _QUOTE.match(raw)
        assert quote
        line = " ".join(raw[quote.end() :].split())
        if not line or (len(line) > _LONGEST_LINE and " : " not in line[:_LONGEST_LINE]):
            continue
        if lines and _WRAPPED.fullmatch(line) and len(lines[-1][2]) < _LONGEST_LINE:
            lines[-1] = (*lines[-1][:2], f"{lines[-1][2]} {line}")
        else:
            lines.append((number, quote[0].count(">"), line))
    return lines


def _narrow(wide: re.Match[str]) -> str:
    """The punctuation of East Asian translations, in ASCII."""
    return unicodedata.normalize("NFKC", wide[0]).replace("、", ",")


def _number(digits: str) -> float:
    return float(digits.replace(",", "."))


def _step(digits: str) -> float:
    return 10.0 ** -len(digits.replace(",", ".").partition(".")[2])


def _stamp(line: str) -> float | None:
    return _number(found[1]) if (found := _STAMP.search(line)) else None


def _fping(line: str, listed: set[str]) -> list[Event]:
    if " : " not in line or not (named := _FPING.search(line[:_LONGEST_LINE])):
        return []
    target, rest = named[1], line[named.start(2) :]
    if ping := _FPING_PING.match(rest):
        listed.add(target)
        return [_fping_ping(target, int(ping[1]), ping[2], line)]
    if counts := _FPING_COUNTS.match(rest):
        listed.discard(target)
        events: list[Event] = [Counts(int(counts[1]), int(counts[2]), stream=target)]
        if figures := _UNIX_FIGURES.search(rest, counts.end(), _LONGEST_LINE):
            events.append(Figures(*map(_number, figures.groups()), stream=target))
        return events
    if _FPING_LIST.fullmatch(rest) and re.search(r"[-.,]| ", rest):
        # `-C` ends with a list of every time, which is all that it prints under `-q`.
        times = [None if time == "-" else time for time in rest.split()]
        pings = [] if target in listed else list(enumerate(times))
        listed.discard(target)
        return [
            *(_fping_ping(target, sequence, time) for sequence, time in pings),
            Counts(len(times), len(times) - times.count(None), stream=target),
        ]
    return []


def _fping_ping(target: str, sequence: int, time: str | None, line: str = "") -> Event:
    if time is None:
        return NoReply(sequence, stream=target)
    stamp, duplicate = _stamp(line), "duplicate" in line
    return Reply(
        _number(time), _step(time), sequence, target, None, stamp, duplicate, stream=target
    )


def _ping(line: str) -> list[Event]:
    event = _event(line) if len(line) <= 2 * _LONGEST_LINE else None
    return [event] if event else []


def _event(line: str) -> Event | None:
    if found := _HPING_REPLY.search(line):
        source = _SOURCE.search(line)
        return Reply(
            _number(found[2]),
            _step(found[2]),
            int(found[1]),
            source[1] if source else "",
            duplicate="DUP!" in line,
        )
    if _HPING_OTHER.search(line):
        return None
    if sequence := _SEQUENCE.search(line):
        return _numbered(line, sequence)
    if found := _UNIX_FIGURES.search(line):
        return Figures(*map(_number, found.groups()))
    if (found := _WINDOWS_REPLY.search(line)) and (source := _SOURCE.search(line)):
        size = _WINDOWS_SIZE.search(line)
        return Reply(
            _number(found[2]),
            _step(found[2]),
            source=source[1],
            size=int(size[1]) if size else None,
            upper_bound=found[1] == "<",
        )
    if summary := _windows_summary(line) or _unix_counts(line):
        return summary
    if header := _header(line):
        return header
    if found := _COMMAND.search(line):
        return Command(_number(found[1]))
    return NoReply(None) if line.endswith(_FULL_STOPS) and not line.endswith("..") else None


def _windows_summary(line: str) -> Counts | Figures | None:
    """Either line has three numbers. How they relate tells which it is, in any language."""
    if found := _WINDOWS_COUNTS.search(line):
        sent, received, lost = map(int, found.groups())
        if sent == received + lost > 0:
            return Counts(sent, received)
    if found := _WINDOWS_FIGURES.search(line):
        least, most, mean = map(float, found.groups())
        return Figures(least, mean, most) if least <= mean <= most else None
    return None


def _unix_counts(line: str) -> Counts | None:
    """Two counts and the percentage that follows from them, wherever a translation puts words."""
    if not (percent := _PERCENT.search(line)):
        return None
    loss = _number(percent[1] or percent[2])
    for start in re.finditer(_COUNT, line[: percent.start()]):
        if found := _TWO_COUNTS.match(line, start.start(), percent.start()):
            sent, received = map(int, found.groups())
            if sent and abs(max(0, loss) - 100 * max(0, 1 - received / sent)) <= 1:
                elapsed = _ELAPSED.search(line, percent.end())
                return Counts(sent, received, _number(elapsed[1]) if elapsed else None)
    return None


def _header(line: str) -> Header | None:
    if found := _HPING_HEADER.search(line):
        return Header(found[1], int(found[2]), 0, summary_may_lead=True)
    if found := _BSD_HEADER.search(line):
        return Header(found[1], int(found[2]), 0)
    if found := _BSD6_HEADER.search(line):
        return Header(found[2], int(found[1]), 0)
    if found := _IPUTILS_HEADER.search(line):
        return Header(found[1], int(found[2]), 1)
    if found := _WINDOWS_HEADER.search(line):
        return Header(found[1], int(found[2]), None)
    return None


def _numbered(line: str, sequence: re.Match[str]) -> Event | None:
    reply = _UNIX_REPLY.search(line, sequence.end())
    size = _BYTES.findall(line, 0, sequence.start())
    if not reply:
        cut_off = size and len(line) - sequence.end() <= len(" ttl=")
        return None if cut_off else NoReply(int(sequence[1]))
    if "BAD CHECKSUM" in line:
        return NoReply(int(sequence[1]))
    digits, unit = reply.groups()
    payload = int(size[-1]) - 8 if size else None
    too_small_to_time = payload is not None and payload < 16
    if not unit and (digits or not too_small_to_time):
        return None  # Cut off: "time=6" may have been 638.
    scale = _UNIT_MS.get((unit or "").lower(), 1.0)
    source = _SOURCE.search(line, 0, sequence.start())
    return Reply(
        _number(digits) * scale if digits else None,
        _step(digits) * scale if digits else 0.0,
        int(sequence[1]),
        source[1] if source else "",
        payload,
        _stamp(line),
        "DUP" in line[reply.end() :].upper(),
    )
