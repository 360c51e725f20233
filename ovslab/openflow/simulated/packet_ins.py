"""Packet-ins from simulated switches, each with a bounded number unanswered.

A window of one is cbench's latency mode, and a wide one its throughput mode. cbench counts every
flow-mod and packet-out, so a controller that sends both scores double. Here a packet-in has one
response: the packet-out with its frame, or a flow-mod if the controller sends nothing else.
"""

import time
from collections.abc import Callable
from typing import Literal

from ovslab.errors import MeasureError
from ovslab.openflow import packets
from ovslab.openflow.simulated.fleet import Fleet, Peer
from ovslab.openflow.simulated.replies import PORTS
from ovslab.openflow.simulated.switch import MARK

Response = Literal["auto", "packet_out", "flow_mod"]

_PROBE_SECONDS = 1.0
# Short enough that no controller under two million responses a second runs out of work.
_NAP_FROM_WINDOW, _NAP_PER_PACKET_IN = 100, 0.25e-6


def _mac(dpid: int, host: int) -> bytes:
    return b"\x02" + dpid.to_bytes(2) + host.to_bytes(3)


class _Source:
    """One switch's packet-ins, made beforehand and sent round and round."""

    def __init__(self, peer: Peer, macs: int, window: int) -> None:
        version, dpid, headers = peer.switch.version, peer.switch.dpid, packets.udp_headers()
        target = _mac(dpid, 0)
        # The target speaks first, so that a learning switch knows where it is.
        greeting = _mac(dpid, 1) + target + headers + bytes(packets.PAYLOAD_BYTES)
        self.introduction = packets.packet_in(version, PORTS[1], greeting)
        self.length = macs * -(-max(window, 64) // macs)
        frames = (
            target
            + _mac(dpid, 1 + n % macs)
            + headers
            + (n.to_bytes(4) + MARK).rjust(packets.PAYLOAD_BYTES, b"\0")
            for n in range(self.length)
        )
        self.ring = memoryview(b"".join(packets.packet_in(version, PORTS[0], f) for f in frames))
        self.size = len(self.ring) // self.length
        self.position = 0
        self.owed = 0  # Responses that have not come,
        self.unanswered = 0  # and those of them that we still wait for.
        self.counted = 0  # The switch's count of responses when we last looked.
        self.moved_at = 0.0

    def take(self, most: int) -> memoryview:
        start = self.position
        count = min(most, self.length - start)
        self.position = (start + count) % self.length
        self.owed += count
        self.unanswered += count
        return self.ring[start * self.size : (start + count) * self.size]

    @property
    def latest_ending(self) -> memoryview:
        end = (self.position or self.length) * self.size
        return self.ring[end - 8 : end]


class PacketIns:
    def __init__(self, fleet: Fleet, macs: int, window: int, timeout: float) -> None:
        self.fleet = fleet
        self.window = window
        self.timeout = timeout
        self.response: Response = "auto"
        self.sent = 0
        self.answered = 0
        self.idle_round_trip = 0.0  # Seconds.
        self.on_latency: Callable[[float], None] = lambda seconds: None  # With a window of one.
        self._sources = {peer: _Source(peer, macs, window) for peer in fleet.peers}

    def probe(self, response: Response, seconds: float) -> None:
        """Returns when the controller answers every switch; we then know how it does."""
        peers, give_up = self.fleet.peers, time.monotonic() + seconds
        flow_mods = {peer: peer.switch.flow_mods for peer in peers}

        def by_packet_out() -> bool:
            return response != "flow_mod" and all(peer.switch.returned for peer in peers)

        def by_flow_mod() -> bool:
            return all(peer.switch.flow_mods > flow_mods[peer] for peer in peers)

        while self.response == "auto":
            if time.monotonic() > give_up:
                wanted = "flow-mod or packet-out" if response == "auto" else response
                raise MeasureError(
                    f"the controller answers packet-ins with no {wanted} in {seconds:g} s. "
                    "Start its forwarding application, or use workload.mode=listen."
                )
            for peer, source in self._sources.items():
                self.fleet.send(peer, source.introduction + source.take(1))
            awaited = by_flow_mod if response == "flow_mod" else by_packet_out
            self.fleet.serve_until(awaited, _PROBE_SECONDS)
            if by_packet_out():
                self.response = "packet_out"
            elif response != "packet_out" and by_flow_mod():
                self.response = "flow_mod"
        self.fleet.settle()
        self.idle_round_trip = min(self._round_trip(peers[0]) for _ in range(3))
        if self.window >= _NAP_FROM_WINDOW:
            self.fleet.nap = min(0.001, self.window * len(peers) * _NAP_PER_PACKET_IN)
        self.start_afresh()

    def held_back_by_window(self, responses_per_s: float) -> bool:
        """Whether it takes about a window of packet-ins just to fill the way there and back."""
        on_the_way = responses_per_s / len(self._sources) * (self.idle_round_trip + self.fleet.nap)
        return self.window > 1 and on_the_way > 0.4 * self.window

    def run(self, until: float) -> None:
        """Keep every window full until this monotonic time."""
        check_at = 0.0
        while (now := time.monotonic()) < until:
            if now >= check_at:
                check_at = now + self.timeout / 4
                for peer, source in self._sources.items():
                    if now - source.moved_at > self.timeout:
                        source.unanswered = 0  # The controller has dropped them.
                    self._fill(peer, source)
            for peer in self.fleet.step(min(until, check_at) - now):
                self._count(peer, self._sources[peer])
                self._fill(peer, self._sources[peer])

    def drain(self) -> None:
        """Take the responses that are still to come, for as long as they keep coming."""
        sources = self._sources.values()
        while any(s.owed and time.monotonic() - s.moved_at < self.timeout for s in sources):
            for peer in self.fleet.step(self.timeout / 4):
                self._count(peer, self._sources[peer])

    def start_afresh(self) -> None:
        self.sent = self.answered = 0
        for peer, source in self._sources.items():
            source.owed, source.unanswered, source.counted = 0, 0, self._responses(peer)

    def _round_trip(self, peer: Peer) -> float:
        """Zero if there is no response."""
        before, start = self._responses(peer), time.monotonic()
        self.fleet.send(peer, self._sources[peer].take(1))
        came = self.fleet.serve_until(lambda: self._responses(peer) > before, self.timeout)
        return peer.heard_at - start if came else 0.0

    def _responses(self, peer: Peer) -> int:
        return peer.switch.returned if self.response == "packet_out" else peer.switch.flow_mods

    def _count(self, peer: Peer, source: _Source) -> None:
        total = self._responses(peer)
        fresh, source.counted = min(total - source.counted, source.owed), total
        if not fresh:
            return
        if self.window == 1:
            if self.response == "packet_out" and peer.switch.last_returned != source.latest_ending:
                return  # The late answer to one that we have given up on.
            self.on_latency(peer.heard_at - source.moved_at)
            fresh = source.owed = 1
        self.answered += fresh
        source.owed -= fresh
        source.unanswered = max(0, source.unanswered - fresh)
        source.moved_at = peer.heard_at

    def _fill(self, peer: Peer, source: _Source) -> None:
        # Topping up only a half-empty window keeps our writes few and large.
        if source.unanswered > self.window // 2 or peer.unsent:
            return
        source.moved_at = time.monotonic()
        self.sent += self.window - source.unanswered
        while room := self.window - source.unanswered:
            self.fleet.send(peer, source.take(room))
