"""Simulated switches that send echoes, and reconnect when the replies stay away."""

import time
from dataclasses import dataclass

from ovslab.openflow import wire
from ovslab.openflow.simulated.fleet import Fleet, Peer


@dataclass
class _Watch:
    peer: Peer | None  # None while it backs off.
    due_at: float
    echo_xid: int = 0
    missed: int = 0  # In a row.
    most_flows: int = 0  # On any one connection. Each starts from the first flow again.


class WatchfulSwitches:
    """An echo is missed if the next is due before its reply has come."""

    def __init__(self, fleet: Fleet, interval: float, most_missed: int) -> None:
        self.fleet = fleet
        self.interval = interval
        self.most_missed = most_missed
        self.missed_echoes = 0
        self.reconnects = 0
        now, peers = time.monotonic(), fleet.peers
        self._watches = {
            peer.switch.dpid: _Watch(peer, now + interval * n / len(peers))
            for n, peer in enumerate(peers)
        }

    @property
    def delivered(self) -> int:
        """Flows that their switch had not had before."""
        return sum(
            max(watch.most_flows, watch.peer.switch.flow_mods if watch.peer else 0)
            for watch in self._watches.values()
        )

    def run(self, until: float) -> None:
        due_at = 0.0
        while (now := time.monotonic()) < until:
            if now >= due_at:
                self.fleet.step(0)  # If we are late ourselves, the replies are waiting.
                for dpid, watch in self._watches.items():
                    if now >= watch.due_at:
                        self._tend(dpid, watch)
                        watch.due_at = now + self.interval
                due_at = min(watch.due_at for watch in self._watches.values())
            self.fleet.step(min(until, due_at) - now)

    def _tend(self, dpid: int, watch: _Watch) -> None:
        if not watch.peer:
            watch.peer, watch.echo_xid, watch.missed = self.fleet.connect(dpid), 0, 0
            self.reconnects += 1
            return
        switch = watch.peer.switch
        if switch.version and switch.last_echo_xid == watch.echo_xid:
            watch.missed = 0
        else:
            watch.missed += 1
            self.missed_echoes += 1
        if watch.missed >= self.most_missed:
            watch.most_flows = max(watch.most_flows, switch.flow_mods)
            self.fleet.disconnect(watch.peer)
            watch.peer = None
        elif switch.version:
            watch.echo_xid += 1
            echo = wire.message(switch.version, wire.ECHO_REQUEST, xid=watch.echo_xid)
            self.fleet.send(watch.peer, echo)
