"""Notes what OVS's daemons log at WARN and above while sampling."""

import re
from collections import Counter

from ovslab.files import text_or_nothing
from ovslab.lab.lab import Lab, Observer

_LINE = re.compile(r"\|\d+\|(\w+)(?:\([^|]*\))?\|(WARN|ERR|EMER)\|(.*)")
# What differs between two sayings of one thing: numbers, addresses, and the flow or JSON it quotes.
_DETAIL = re.compile(r"(?<![A-Za-z_])[\da-f:.x-]*\d[\da-f:.x-]*(?<![:.])|\d+")
_QUOTED = re.compile(r"\s*(?:[{\[]|\b(?:ufid:|recirc_id\()).*")
# Details of the line before, and what a server says when a tool leaves before its last update.
_IDLE = re.compile(
    r"Dropped \d+ log messages|faults: |disk: |context switches: "
    r"|unix[#:]?\d*: .*(?:Broken pipe|Connection reset)"
)
_FLOW_LIMIT = re.compile(r"flow limit reached|reached the dynamic limit")
_MOST_KINDS, _MOST_BYTES, _LONGEST = 20, 1_000_000, 120


class Complaints(Observer):
    def start(self, lab: Lab) -> None:
        self._sizes = {one.log: one.log.stat().st_size for one in lab.processes.started}

    def stop(self, lab: Lab) -> None:
        observed = lab.observed
        counts = Counter(observed.complaints or {})
        for process in lab.processes.started:
            if new := process.log.stat().st_size - self._sizes.get(process.log, 0):
                counts += complaints_in(text_or_nothing(process.log, min(new, _MOST_BYTES)))
        observed.complaints = dict(counts.most_common(_MOST_KINDS))
        if any(map(_FLOW_LIMIT.search, counts)):
            observed.warnings.append(
                "The switch reached its limit of datapath flows, so it did not cache them all, "
                "and their packets made further upcalls."
            )


def complaints_in(log: str) -> Counter[str]:
    """How often each was said, with N in place of its numbers."""
    return Counter(
        f"{module}|{level}|{_DETAIL.sub('N', _QUOTED.sub('', text[:400]))[:_LONGEST]}"
        for module, level, text in _LINE.findall(log)
        if not _IDLE.match(text)
    )
