"""Pulls a link's cable and plugs it in again, so that both of its ends notice."""

import array
import contextlib
import fcntl
import socket
import struct
import threading

from ovslab.lab.net.links import Net
from ovslab.lab.net.wiring import Port

_SIOCGIFFLAGS, _SIOCSIFFLAGS, _SIOCETHTOOL = 0x8913, 0x8914, 0x8946
_IFF_UP, _ETHTOOL_GLINK, _RTMGRP_LINK = 1, 0xA, 1
_FLAGS = struct.Struct("16sH22x")


class _Interfaces(socket.socket):
    """Those of the namespace in which it is made. Starting `ip` would take milliseconds."""

    def _flags(self, name: str) -> int:
        answer = fcntl.ioctl(self, _SIOCGIFFLAGS, _FLAGS.pack(name.encode(), 0))
        return int(_FLAGS.unpack(answer)[1])

    def set_up(self, name: str, up: bool) -> None:
        if bool((flags := self._flags(name)) & _IFF_UP) != up:
            fcntl.ioctl(self, _SIOCSIFFLAGS, _FLAGS.pack(name.encode(), flags ^ _IFF_UP))

    def peer_is_down(self, name: str) -> bool:
        """Of a veth. One that is down itself cannot tell."""
        value = array.array("I", [_ETHTOOL_GLINK, 0])
        request = struct.pack("16sP16x", name.encode(), value.buffer_info()[0])
        fcntl.ioctl(self, _SIOCETHTOOL, request)
        return not value[1] and bool(self._flags(name) & _IFF_UP)


class Carrier:
    """A veth loses its carrier when its peer goes down. A relayed link is two of them, so a thread
    passes the loss on from one to the other, whoever caused it."""

    def __init__(self, net: Net) -> None:
        self.net = net
        self._cut: set[int] = set()
        self._lock = threading.Lock()
        self._middle: _Interfaces | None = None

    def watch(self) -> None:
        """Call it when the ends of all relayed links are up."""
        if self._middle or not self.net.relayed:
            return
        with self.net.inside_relay():
            self._middle = _Interfaces(type=socket.SOCK_DGRAM)
            news = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)
        news.bind((0, _RTMGRP_LINK))
        threading.Thread(target=self._follow, args=[news], daemon=True).start()

    def set_state(self, index: int, up: bool) -> None:
        ends = self.net.wiring.cables[index]
        with self.paused():
            (self._cut.discard if up else self._cut.add)(index)
            if index in self.net.relayed:
                self._pass_on(index)
            else:
                # A host's interface would lose its routes, so a switch's goes down if it can.
                self._set_end(min(ends, key=self._is_hosts), up)

    def paused(self) -> contextlib.AbstractContextManager[bool]:
        return self._lock

    def _is_hosts(self, port: Port) -> bool:
        return port.node in self.net.wiring.network.hosts

    def _set_end(self, port: Port, up: bool) -> None:
        with self.net.inside(port.node), _Interfaces(type=socket.SOCK_DGRAM) as interfaces:
            interfaces.set_up(port.interface, up)
        if up and self._is_hosts(port):
            self.net.address_host(port.node)

    def _follow(self, news: socket.socket) -> None:
        while True:
            # A message may be out of date, so it only says where to look.
            try:
                message = news.recv(1 << 16)
            except OSError:  # Some were lost.
                message = b""
            with self.paused():
                for index in self.net.relayed:
                    if not message or f"relay-{index}-".encode() in message:
                        with contextlib.suppress(OSError):  # The user has deleted it.
                            self._pass_on(index)

    def _pass_on(self, index: int) -> None:
        assert self._middle
        a, b = (port.relay_interface for port in self.net.wiring.cables[index])
        for near, far in ((a, b), (b, a)):
            self._middle.set_up(far, index not in self._cut and not self._middle.peer_is_down(near))
