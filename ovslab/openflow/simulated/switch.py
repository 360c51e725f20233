"""One simulated switch on one connection, as bytes in and bytes out. It keeps no flows."""

import struct
from collections import Counter
from collections.abc import Collection

from ovslab.openflow import wire
from ovslab.openflow.simulated import replies

MARK = b"ovsl"  # Our frames end with it, which tells their packet-outs from a controller's LLDP.

_first_word = struct.Struct("!HH").unpack_from  # Version and type as one number, then the length.


class SimulatedSwitch:
    def __init__(self, dpid: int, versions: Collection[int]) -> None:
        self.dpid = dpid
        self.versions = versions
        self.version = 0  # Until the controller's hello.
        self.ready = False  # It has been asked for its features.
        self.flow_mods = 0
        self.packet_outs = 0
        self.returned = 0  # Packet-outs that carry a frame of ours.
        self.last_returned = b""  # The eight bytes that ended the latest.
        self.last_echo_xid = 0
        self._others: Counter[str] = Counter()
        self._pending = b""

    def greeting(self) -> bytes:
        return replies.hello(self.versions)

    def received(self) -> Counter[str]:
        """By message type."""
        return self._others + Counter(flow_mod=self.flow_mods, packet_out=self.packet_outs)

    def answer(self, data: bytes) -> bytes:
        """Flow-mods and packet-outs are counted where they lie: this loop sets our top rate."""
        data, start, answers = self._pending + data, 0, []
        size, flow_mods = len(data), 0
        flow_mod, packet_out = self._hot_types()
        while start + 8 <= size:
            kind, length = _first_word(data, start)
            end = start + length
            if kind == flow_mod and length >= 56 and end <= size:
                flow_mods += 1
            elif length < 8 or not 0 < kind >> 8 < 0x10:
                raise wire.bad_header(data[start : start + 8])
            elif end > size:
                break
            elif kind == packet_out:
                self.packet_outs += 1
                if data.endswith(MARK, start, end):
                    self.returned += 1
                    self.last_returned = data[end - 8 : end]
            else:
                answers.append(self._answer_message(data[start:end]))
                flow_mod, packet_out = self._hot_types()
            start = end
        self.flow_mods += flow_mods
        self._pending = data[start:]
        return b"".join(answers)

    def _hot_types(self) -> tuple[int, int]:
        if not self.version:
            return -1, -1
        return self.version << 8 | wire.FLOW_MOD, self.version << 8 | wire.PACKET_OUT

    def _answer_message(self, message: bytes) -> bytes:
        version, kind = message[0], message[1]
        if kind == wire.HELLO:
            self.version = self.version or replies.agreed_version(message, self.versions)
        elif kind == wire.ERROR:
            if wire.read_error(message)[0] == wire.HELLO_FAILED:
                raise wire.WireError("it refuses the OpenFlow versions that we offer")
        elif version != self.version:
            agreed = f"on a connection of 1.{self.version - 1}" if self.version else "before hello"
            raise wire.WireError(f"a message of OpenFlow 1.{version - 1} came {agreed}")
        elif kind == wire.FLOW_MOD:
            raise wire.WireError(f"a flow-mod is cut short at {len(message)} bytes")
        elif replies.is_bundled_flow_mod(message):
            self.flow_mods += 1
            return b""
        elif kind == wire.ECHO_REPLY:
            self.last_echo_xid = wire.xid_of(message)
        self.ready |= kind == wire.FEATURES_REQUEST
        self._others[replies.type_name(self.version, kind)] += 1
        return replies.reply(self.dpid, message)
