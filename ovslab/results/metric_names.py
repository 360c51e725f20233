"""What a metric's name says of its unit and direction, as in `rtt_ms` or "Throughput (Mbit/s)"."""

import re
from typing import Literal

Better = Literal["lower", "higher"]

_UNIT = re.compile(
    r"(?:^|[\s_(\[])(per[_ ]s(?:ec)?|[nuµm]?s|m?sec|seconds|%|pct|[kmg]?(?:pps|bps|bit/s))[)\]]?$",
    re.IGNORECASE,
)
_SPELLINGS = {
    "pct": "%", "msec": "ms", "sec": "s", "seconds": "s", "µs": "us",
    "bps": "bit/s", "kbps": "kbit/s", "mbps": "Mbit/s", "gbps": "Gbit/s",
    "mbit/s": "Mbit/s", "gbit/s": "Gbit/s", "mpps": "Mpps",
}  # fmt: skip
_HIGHER = re.compile(r"throughput|goodput|bandwidth|speed|pps|bps|per[_ ]s|/s\b", re.IGNORECASE)
_LOWER = re.compile(r"latency|rtt|time|delay|duration|jitter|loss|lost|drop|err", re.IGNORECASE)


def unit_in(name: str) -> str:
    """Empty if the name ends in none."""
    unit = found[1].lower() if (found := _UNIT.search(name)) else ""
    return "/s" if unit.startswith("per") else _SPELLINGS.get(unit, unit)


def direction_of(name: str, unit: str) -> Better | None:
    if _LOWER.search(name) or unit in ("s", "ms", "us", "ns"):
        return "lower"
    return "higher" if _HIGHER.search(f"{name} {unit}") else None
