"""The simulated switches and their load, against controllers that are scripted byte by byte."""

import contextlib
import itertools
import socket
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from os_ken.ofproto.ofproto_protocol import ProtocolDesc

from ovslab.errors import MeasureError
from ovslab.openflow import flows, wire
from ovslab.openflow.simulated import replies
from ovslab.openflow.simulated.fleet import Fleet
from ovslab.openflow.simulated.packet_ins import PacketIns
from ovslab.openflow.simulated.switch import SimulatedSwitch
from tests.support.ofp_parse import ofp_parse

BOTH = [wire.OF10, wire.OF13]
HANDSHAKE = wire.message(wire.OF13, wire.HELLO) + wire.message(wire.OF13, wire.FEATURES_REQUEST)


def greeted(version):
    switch = SimulatedSwitch(7, BOTH)
    switch.answer(wire.message(version, wire.HELLO))
    return switch


def requests(version):
    """As os-ken encodes them, each with what OVS should make of our reply."""
    protocol = ProtocolDesc(version)
    parser = protocol.ofproto_parser
    yield parser.OFPFeaturesRequest(protocol), "dpid:0000000000000007"
    yield parser.OFPEchoRequest(protocol, b"abc"), "3 bytes of payload"
    yield parser.OFPBarrierRequest(protocol), "OFPT_BARRIER_REPLY"
    yield parser.OFPGetConfigRequest(protocol), "frags=normal"
    yield parser.OFPDescStatsRequest(protocol, 0), "Hardware: simulated switch"
    yield parser.OFPTableStatsRequest(protocol, 0), "OFPST_TABLE reply"
    yield parser.OFPPortStatsRequest(protocol, 0, 1), "2 ports"
    yield parser.OFPQueueStatsRequest(protocol, 0, 1, 1), "0 queues"
    yield parser.OFPQueueGetConfigRequest(protocol, 1), "OFPT_QUEUE_GET_CONFIG_REPLY"
    if version == wire.OF10:
        everything = (protocol, 0, parser.OFPMatch(), 0xFF, 0xFFFF)
        yield parser.OFPFlowStatsRequest(*everything), "OFPST_FLOW reply"
        yield parser.OFPAggregateStatsRequest(*everything), "flow_count=0"
        yield parser.NXTRoleRequest(protocol, 1), "OFPBRC_BAD_VENDOR"
        return
    yield parser.OFPFlowStatsRequest(protocol), "OFPST_FLOW reply"
    yield parser.OFPPortDescStatsRequest(protocol), "2(s7-eth2): addr:06:00:00:00:07:02"
    yield parser.OFPRoleRequest(protocol, 2, 5), "generation_id=5"
    yield parser.OFPGetAsyncRequest(protocol), "PACKET_IN: no_match action"
    yield parser.OFPGroupFeaturesStatsRequest(protocol), "OFPST_GROUP_FEATURES reply"
    yield parser.OFPGroupDescStatsRequest(protocol), "OFPST_GROUP_DESC reply"
    yield parser.OFPMeterFeaturesStatsRequest(protocol), "max_meter:0"
    yield parser.OFPTableFeaturesStatsRequest(protocol), "instructions: apply_actions"
    yield parser.ONFBundleCtrlMsg(protocol, 3, flows.BUNDLE_COMMIT, 1, []), "COMMIT_REPLY"


@pytest.mark.parametrize("version", BOTH)
def test_ovs_accepts_the_reply_to_each_of_os_kens_requests(version):
    switch = greeted(version)
    for xid, (request, meaning) in enumerate(requests(version), 1):
        request.set_xid(xid)
        request.serialize()
        text = ofp_parse(switch.answer(bytes(request.buf)))
        assert meaning in text and f"(xid={xid:#x})" in text
    assert switch.ready and switch.received()["barrier_request"] == 1


@pytest.mark.parametrize(
    ("theirs", "ours", "agreed"),
    [
        (wire.message(1, wire.HELLO), BOTH, 1),
        (wire.message(6, wire.HELLO), BOTH, 4),
        (wire.message(6, wire.HELLO), [1], 1),
        (replies.hello([1, 5]), BOTH, 1),
        (replies.hello([1, 4, 6]), BOTH, 4),
    ],
)
def test_versions_are_agreed_as_the_specification_says(theirs, ours, agreed):
    assert replies.agreed_version(theirs, ours) == agreed


@given(st.lists(st.integers(0, 1500)))
def test_counts_do_not_depend_on_how_the_stream_is_cut(cuts):
    model = list(flows.numbered_flows(0, 5))
    stream = b"".join(
        [
            HANDSHAKE,
            *flows.encode_raw(flows.Form(wire.OF13), model),
            wire.packet_out(wire.OF13, wire.NO_BUFFER, 1, 2, bytes(60)),
            *flows.encode_raw(flows.Form(wire.OF13, bundled=True), model),
            wire.message(wire.OF13, wire.BARRIER_REQUEST[wire.OF13]),
        ]
    )
    switch = SimulatedSwitch(7, BOTH)
    pieces = (stream[a:b] for a, b in itertools.pairwise([0, *sorted(cuts), None]))
    assert b"".join(map(switch.answer, pieces)) == SimulatedSwitch(7, BOTH).answer(stream)
    once = dict.fromkeys(["hello", "features_request", "packet_out", "barrier_request"], 1)
    assert switch.received() == {"flow_mod": 10, **once}


@given(st.sampled_from(BOTH), st.integers(0, 35), st.binary(max_size=40), st.binary(max_size=20))
def test_garbage_gets_whole_replies_or_a_wire_error(version, kind, body, noise):
    with contextlib.suppress(wire.WireError):
        answer = greeted(version).answer(wire.message(version, kind, body) + noise)
        assert b"".join(wire.Framer().feed(answer)) == answer


@contextlib.contextmanager
def facing(script, versions=BOTH):
    """A fleet of one switch, whose controller is `script(socket)`."""
    ours, theirs = socket.socketpair()

    def play():
        with theirs, contextlib.suppress(OSError):
            script(theirs)

    fleet, thread = Fleet(lambda: ours, versions), threading.Thread(target=play)
    fleet.connect(1)
    thread.start()
    try:
        yield fleet
    finally:
        fleet.close()
        thread.join()


@pytest.mark.parametrize(
    ("said", "complaint"),
    [
        (b"HTTP/1.1 400 Bad Request\r\n", "not an OpenFlow header: 48 54 54 50"),
        (wire.message(1, wire.HELLO), "offers OpenFlow 1.0, and not 1.3"),
        (HANDSHAKE + wire.message(1, wire.ECHO_REQUEST), "1.0 came on a connection of 1.3"),
        (HANDSHAKE + wire.message(4, wire.FLOW_MOD), "flow-mod is cut short at 8 bytes"),
        (HANDSHAKE + wire.table_miss_flow()[:30], "closed the connection of simulated switch 1"),
    ],
)
def test_a_broken_controller_gets_a_clear_error(said, complaint):
    with (
        facing(lambda sock: sock.sendall(said), [wire.OF13]) as fleet,
        pytest.raises(MeasureError, match=complaint),
    ):
        fleet.serve_until(lambda: False, 30)


def answering(respond, distance):
    """A script that sends `respond(number, frame)` for each packet-in, `distance` seconds late."""

    def script(sock):
        sock.sendall(HANDSHAKE)
        framer, numbers = wire.Framer(), itertools.count()
        while data := sock.recv(1 << 16):
            asked = [wire.read_packet_in(m)[2] for m in framer.feed(data) if m[1] == wire.PACKET_IN]
            time.sleep(distance)
            sock.sendall(b"".join(respond(next(numbers), frame) for frame in asked))

    return script


def out(frame):
    return wire.packet_out(wire.OF13, wire.NO_BUFFER, 1, 2, frame)


def loaded(respond, window, response="auto", timeout=10.0, patience=30, distance=0):
    with facing(answering(respond, distance)) as fleet:
        fleet.wait_for_handshakes(30)
        load = PacketIns(fleet, macs=10, window=window, timeout=timeout)
        load.probe(response, patience)
        while load.sent < 40:
            load.run(time.monotonic() + 0.05)
        load.drain()
        return load


@pytest.mark.parametrize("window", [1, 20])
def test_a_flow_mod_with_a_packet_out_and_lldp_is_one_response(window):
    load = loaded(lambda n, frame: wire.table_miss_flow() + out(bytes(60)) + out(frame), window)
    assert (load.response, load.answered) == ("packet_out", load.sent)


def test_a_controller_that_only_sends_flow_mods_is_recognised():
    load = loaded(lambda n, frame: wire.table_miss_flow(), 20)
    assert (load.response, load.answered) == ("flow_mod", load.sent)


def test_dropped_packet_ins_count_as_lost_and_do_not_stall_the_load():
    load = loaded(lambda n, frame: out(frame) if n < 12 else b"", 10, timeout=0.1)
    assert load.answered <= 10 < 40 <= load.sent


def test_responses_that_come_late_are_not_lost():
    def stalling(number, frame):
        time.sleep(0.7 if number == 8 else 0)
        return out(frame)

    load = loaded(stalling, 10, timeout=0.5)
    assert load.answered == load.sent


def test_a_window_too_small_for_the_distance_is_noticed():
    load = loaded(lambda n, frame: out(frame), 20, distance=0.05)
    assert load.held_back_by_window(responses_per_s=20 / 0.05)
    assert not load.held_back_by_window(responses_per_s=10)


def test_a_controller_that_never_answers_is_an_error():
    with pytest.raises(MeasureError, match=r"Start its forwarding application"):
        loaded(lambda n, frame: b"", 1, patience=0.1)
