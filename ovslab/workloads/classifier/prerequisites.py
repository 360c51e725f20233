"""Sets up what rules refer to and `dump-flows` does not show: tunnel options and meters."""

import contextlib
import re

from ovslab.errors import MeasureError
from ovslab.importers.rules.model import Rule
from ovslab.lab.daemons.ovs import Ovs

_NUMBERS = r"((?:0x)?[\da-f]+(?:/(?:0x)?[\da-f]+)?)"
_OPTION = re.compile(
    rf"(?:set_field:{_NUMBERS}->)?(?:NXM_NX_)?tun_metadata(\d+)"
    rf"(?:\[(?:\d+\.\.)?(\d+)\]|={_NUMBERS})?",
    re.IGNORECASE,
)
_METER = re.compile(r"\bmeter[:=](\d+)")
_EXPERIMENTAL_CLASS = 0xFFFF  # Of Geneve options. No packet of ours carries one.
_NO_LIMIT_PPS = 1_000_000_000


def option_lengths(rules: list[Rule]) -> dict[int, int]:
    """For each tun_metadata field in use, the bytes that hold all that the rules do with it."""
    lengths: dict[int, int] = {}
    for text in (rule.text for rule in rules if "tun_metadata" in rule.text.lower()):
        for stored, field, last_bit, matched in _OPTION.findall(text):
            values = filter(None, (stored or matched).lower().split("/"))
            widths = (int(value, 16 if "x" in value else 10).bit_length() for value in values)
            words = -(-max([int(last_bit or 0) + 1, *widths]) // 32)
            lengths[int(field)] = max(4 * words, lengths.get(int(field), 0))
    return lengths


def provide(ovs: Ovs, bridge: str, rules: list[Rule]) -> None:
    options = ",".join(
        f"{{class={_EXPERIMENTAL_CLASS},type={field},len={length}}}->tun_metadata{field}"
        for field, length in option_lengths(rules).items()
    )
    meters = {number for rule in rules for number in _METER.findall(rule.actions)}
    commands = [("add-tlv-map", options)] * bool(options) + [
        ("add-meter", f"meter={number},pktps,band=type=drop,rate={_NO_LIMIT_PPS}")
        for number in meters
    ]
    for command, argument in commands:
        # If the switch refuses this, it refuses a rule next, and that error has a line.
        with contextlib.suppress(MeasureError):
            ovs.ofctl(command, bridge, argument)
