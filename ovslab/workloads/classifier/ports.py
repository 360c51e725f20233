"""The bridge's two ports: DPDK devices that need no NIC, or the topology's veth pairs."""

import contextlib
import ctypes
import itertools
import json
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from ovslab.drivers.frames import Frame, as_pcap
from ovslab.errors import MeasureError
from ovslab.importers.rules.model import INPUT_PORT, OUTPUT_PORT
from ovslab.lab.lab import Lab
from ovslab.lab.sandbox.processes import SCRATCH

DPDK_DRIVERS = "librte-net-pcap23 librte-net-null23 librte-mempool-ring23"
_SLOWEST_POOL_SECONDS = 90  # Adding the first port touches every page of the buffer pool.


class Ports(Protocol):
    names: tuple[str, str]  # Input and output.

    def start(self, loop: Sequence[Frame]) -> None:
        """From now on, frames come in as fast as the switch takes them."""

    def held(self) -> AbstractContextManager[object]:
        """No thread of ours sends during this block."""


class VethPorts:
    def __init__(self, lab: Lab, switch: str) -> None:
        self.lab = lab
        by_number = {port.number: port for port in lab.wiring.ports[switch]}
        self.names = (by_number[INPUT_PORT].interface, by_number[OUTPUT_PORT].interface)
        self._far_end = lab.wiring.peer(by_number[INPUT_PORT])

    def start(self, loop: Sequence[Frame]) -> None:
        with self.lab.inside(self._far_end.node):
            self._sender = Sender(self._far_end.interface, loop)
        self._sender.start()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        self._sender.wanted.clear()
        yield
        self._sender.wanted.set()


class DpdkPorts:
    """net_pcap replays the loop from memory, and net_null counts what it is given and frees it."""

    names = ("dpdk-in", "dpdk-out")

    def __init__(self, lab: Lab, switch: str) -> None:
        self.lab, self.bridge = lab, lab.bridge(switch)
        veths = lab.wiring.ports[switch]
        lab.ovs.vsctl(*(word for port in veths for word in ("--", "del-port", port.interface)))
        self._add(self.names[1], OUTPUT_PORT, "net_null0,no-rx=1")

    def start(self, loop: Sequence[Frame]) -> None:
        with (path := SCRATCH / "traffic.pcap").open("wb") as file:
            file.writelines(as_pcap(loop))
        self._add(self.names[0], INPUT_PORT, f"net_pcap0,rx_pcap={path},infinite_rx=1")

    def held(self) -> AbstractContextManager[object]:
        return contextlib.nullcontext()

    def _add(self, name: str, number: int, device: str) -> None:
        ovs = self.lab.ovs
        settings = [f"ofport_request={number}", f"options:dpdk-devargs={json.dumps(device)}"]
        words = ["add-port", self.bridge, name, "--", "set", "Interface", name, "type=dpdk"]
        ovs.vsctl(*words, *settings, seconds=self.lab.processes.patience + _SLOWEST_POOL_SECONDS)
        if ovs.vsctl("get", "Interface", name, "ofport").strip() != str(number):
            cause = ovs.vsctl("get", "Interface", name, "error").strip()
            raise MeasureError(
                f"OVS cannot open the DPDK device {device.partition(',')[0]} ({cause}). Install "
                f"DPDK's pcap, null and ring drivers (on Debian 12: {DPDK_DRIVERS}), "
                "or use --set workload.ports=veth."
            )


_BATCH = 1024  # The most that one call takes.
_SOL_PACKET, _PACKET_QDISC_BYPASS = 263, 20
_IOVEC, _MMSGHDR = struct.Struct("@PN"), struct.Struct("@PIPNPNi0PI0P")


class Sender(threading.Thread):
    """Floods a veth until the lab ends. sendmmsg does the work, so Python's speed is no limit."""

    def __init__(self, interface: str, loop: Sequence[Frame]) -> None:
        super().__init__(daemon=True)
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._socket.bind((interface, 0))
        self._socket.setsockopt(_SOL_PACKET, _PACKET_QDISC_BYPASS, 1)
        self.wanted = threading.Event()
        self.wanted.set()
        self._count = len(loop)
        self._frames = _pinned(b"".join(frame.whole for frame in loop))
        lengths = [frame.length for frame in loop]
        starts = itertools.accumulate(lengths, initial=ctypes.addressof(self._frames))
        self._vectors = _pinned(b"".join(map(_IOVEC.pack, starts, lengths)))
        vectors = (ctypes.addressof(self._vectors) + n * _IOVEC.size for n in range(len(loop)))
        self._messages = _pinned(b"".join(_MMSGHDR.pack(0, 0, at, 1, 0, 0, 0, 0) for at in vectors))

    def run(self) -> None:
        sendmmsg = ctypes.CDLL(None).sendmmsg
        sendmmsg.argtypes = [ctypes.c_int, ctypes.c_void_p, ctypes.c_uint, ctypes.c_int]
        position, first = 0, ctypes.addressof(self._messages)
        while self.wanted.wait():
            batch = min(_BATCH, self._count - position)
            sent = sendmmsg(self._socket.fileno(), first + position * _MMSGHDR.size, batch, 0)
            position = (position + max(sent, 1)) % self._count  # Pass over a frame that it refuses.


def _pinned(data: bytes) -> "ctypes.Array[ctypes.c_char]":
    return ctypes.create_string_buffer(data, len(data))
