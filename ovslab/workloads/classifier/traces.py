"""Reads a user's traffic: a capture (pcap or pcapng, gzipped or not) or a ClassBench trace."""

import gzip
import io
import ipaddress
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from ovslab.drivers import frames
from ovslab.drivers.frames import Frame
from ovslab.errors import InputError
from ovslab.files import MEGABYTE, read_text
from ovslab.importers.rules.matches import IPV4, IPV6, Header
from ovslab.importers.rules.model import excerpt
from ovslab.workloads.classifier.options import MOST_FRAMES

_MOST_BYTES = 200 * MEGABYTE
_CAPTURES = tuple(map(bytes.fromhex, ["d4c3b2a1", "a1b2c3d4", "4d3cb2a1", "a1b23c4d", "0a0d0d0a"]))
_GZIP = b"\x1f\x8b"
_ETHERNET = 1
# By link type: the length of its header, and where that holds an Ethernet type.
_OTHER_LINKS: dict[int, tuple[int, int | None]] = {
    113: (16, 14),  # tcpdump -i any
    276: (20, 0),
    **dict.fromkeys([12, 101, 228, 229], (0, None)),  # Raw IP
    **dict.fromkeys([0, 108], (4, None)),  # BSD loopback
}
_MACS = bytes.fromhex("020000000002020000000001")
_COLUMNS = {"nw_src": 32, "nw_dst": 32, "tp_src": 16, "tp_dst": 16, "nw_proto": 8}


def read_trace(path: Path, length: int | None) -> tuple[list[Frame], list[str]]:
    """Its frames in order, and notes on what was left out."""
    notes: list[str] = []
    try:
        with path.open("rb") as file:
            start = file.read(4)
        if start.startswith(_GZIP) or start in _CAPTURES:
            with (gzip.open if start.startswith(_GZIP) else open)(path, "rb") as capture:
                packets = _captured(path, capture.read(_MOST_BYTES), notes)
            source = (frames.resized(packet, length) for packet in packets)
        else:
            source = (frames.build(h, length or frames.SHORTEST, _no_bits) for h in _listed(path))
        loop = [frame for _, frame in zip(range(MOST_FRAMES + 1), source, strict=False)]
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot read it: {error}. Copy it anew.") from None
    if not loop:
        raise InputError(f"{path}: holds no packet. Give a capture or a ClassBench trace.")
    if len(loop) > MOST_FRAMES:
        notes.append(f"{path}: only its first {MOST_FRAMES:,} packets are replayed.")
    return loop[:MOST_FRAMES], notes


def _no_bits(_: int) -> int:
    return 0


def _captured(path: Path, data: bytes, notes: list[str]) -> Iterator[bytes]:
    import dpkt

    try:
        reader = dpkt.pcap.UniversalReader(io.BytesIO(data))
    except (ValueError, dpkt.Error, struct.error):
        raise InputError(f"{path}: is no capture that we can read. Save it as pcap.") from None
    if (link := reader.datalink() & 0xFFFF) != _ETHERNET and link not in _OTHER_LINKS:
        raise InputError(f"{path}: its link type, {link}, is not Ethernet or IP. Capture those.")
    if len(data) == _MOST_BYTES:
        notes.append(f"{path}: no more than its first {_MOST_BYTES // MEGABYTE} MB are replayed.")
    try:
        for _, packet in reader:
            frame = packet if link == _ETHERNET else _on_ethernet(packet, *_OTHER_LINKS[link])
            if len(frame) > 14:
                yield frame
    except (ValueError, dpkt.Error, struct.error):
        notes.append(f"{path}: breaks off in a packet. Those before it are replayed.")


def _on_ethernet(packet: bytes, size: int, type_at: int | None) -> bytes:
    if type_at is not None:
        return _MACS + packet[type_at : type_at + 2] + packet[size:]
    kind = IPV6 if int.from_bytes(packet[size : size + 1]) >> 4 == 6 else IPV4
    return _MACS + kind.to_bytes(2) + packet[size:]


def _listed(path: Path) -> Iterator[Header]:
    """A line holds two addresses, two ports and a protocol. Further columns name the filter."""
    started = False
    for number, line in enumerate(io.StringIO(read_text(path, _MOST_BYTES)), 1):
        text = line.partition("#")[0].replace('"', "").strip()
        # One kind of separator to a line, so that 1,024 between tabs is never two columns.
        separator = next((mark for mark in "\t;," if mark in text), None)
        words = [word.strip() for word in text.split(separator)]
        is_title = not started and sum(word[:1].isdigit() for word in words) < 3
        if is_title or not any(words) or text.startswith("```"):
            continue
        started = True
        try:
            yield {
                name: (_value(word, width), (1 << width) - 1)
                for (name, width), word in zip(_COLUMNS.items(), words[:5], strict=True)
            }
        except ValueError:
            raise InputError(
                f"{path}:{number}: {excerpt(' '.join(words))} is no packet of a ClassBench trace. "
                "Write two addresses, two ports and a protocol: 167772161 167772162 1024 80 6."
            ) from None


def _value(word: str, width: int) -> int:
    value = int(ipaddress.IPv4Address(word)) if "." in word and width == 32 else int(word)
    if value >> width:
        raise ValueError
    return value
