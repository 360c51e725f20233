import itertools
import struct

from hypothesis import given
from hypothesis import strategies as st

from ovslab.drivers.prober import echo_request
from ovslab.lab.daemons.channel import Channel
from ovslab.lab.net.capture import Frame
from ovslab.lab.net.probe import packet_key
from ovslab.openflow import wire

SWITCH, CONTROLLER, MS = 40000, 6653, 1_000_000


def segment(source, target, sequence, payload=b"", flags=0x10, at=10**9):
    tcp = struct.pack("!HHI4xBB6x", source, target, sequence % 2**32, 5 << 4, flags)
    return Frame(at, "lo", False, bytes(14) + b"\x45" + bytes(19) + tcp + payload)


def opened(first=0, nagling=(CONTROLLER,)):
    channel = Channel([CONTROLLER], nagling)
    channel.kept = []
    channel.feed(segment(SWITCH, CONTROLLER, first - 1, flags=0x02))
    channel.feed(segment(CONTROLLER, SWITCH, first - 1, flags=0x12))
    return channel


@given(st.lists(st.binary(max_size=40), min_size=1, max_size=6), st.data())
def test_messages_survive_splitting_joining_repeats_reordering_and_wrap(bodies, data):
    messages = [wire.message(wire.OF10, wire.PACKET_IN, body) for body in bodies]
    stream, first = b"".join(messages), 2**32 - 20
    cuts = sorted({0, len(stream), *data.draw(st.lists(st.integers(0, len(stream)), max_size=8))})
    pieces = [(a, stream[a:b]) for a, b in itertools.pairwise(cuts)]
    channel = opened(first)
    for offset, piece in data.draw(st.permutations(pieces + pieces[:2])):
        channel.feed(segment(SWITCH, CONTROLLER, first + offset, piece))
    assert [message.data for message in channel.kept] == messages
    assert channel.counts[wire.PACKET_IN] == len(messages)


def test_a_stream_that_is_not_openflow_is_not_counted():
    channel = opened()
    channel.feed(segment(SWITCH, CONTROLLER, 0, b"\x16\x03\x01\x02\x00\x01\x00\x01\xfc"))
    assert "not an OpenFlow header" in channel.unreadable


def test_only_data_that_follows_a_delayed_ack_at_once_is_a_stall():
    echo = wire.message(wire.OF10, wire.ECHO_REQUEST)
    # A controller of ours has TCP_NODELAY, so its pause can only be a wait for a CPU.
    ours = ()
    for pause, nagling, stalls in (
        (20_000, [CONTROLLER], 1),
        (5 * MS, [CONTROLLER], 0),
        (20_000, ours, 0),
    ):
        channel = opened(nagling=nagling)
        channel.feed(segment(CONTROLLER, SWITCH, 0, echo, at=1000 * MS))
        channel.feed(segment(SWITCH, CONTROLLER, 0, at=1040 * MS))
        channel.feed(segment(CONTROLLER, SWITCH, 8, echo, at=1040 * MS + pause))
        assert channel.nagle_stalls == stalls


@given(st.integers(0, 2**32 - 1))
def test_a_probe_has_a_valid_checksum_and_is_known_again(number):
    icmp = echo_request(number, 56)
    assert sum(struct.unpack("!32H", icmp)) % 0xFFFF == 0
    frame = bytes(12) + b"\x08\x00\x45" + bytes(8) + b"\x01" + bytes(10) + icmp
    assert packet_key(frame) == (number, False)
