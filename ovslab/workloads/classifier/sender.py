"""Floods a veth with a loop of frames. sendmmsg does the work, so Python's speed does not count."""

import ctypes
import itertools
import socket
import struct
import threading
from collections.abc import Sequence

from ovslab.workloads.classifier.frames import Frame

_BATCH = 1024  # The most that one call takes.
_SOL_PACKET, _PACKET_QDISC_BYPASS = 263, 20
_IOVEC, _MMSGHDR = struct.Struct("@PN"), struct.Struct("@PIPNPNi0PI0P")


class Sender(threading.Thread):
    """Make it inside the host's network. It runs until the lab ends."""

    def __init__(self, interface: str, loop: Sequence[Frame]) -> None:
        super().__init__(daemon=True)
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self._socket.bind((interface, 0))
        self._socket.setsockopt(_SOL_PACKET, _PACKET_QDISC_BYPASS, 1)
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
        while True:
            batch = min(_BATCH, self._count - position)
            sent = sendmmsg(self._socket.fileno(), first + position * _MMSGHDR.size, batch, 0)
            position = (position + max(sent, 1)) % self._count  # Pass over a frame that it refuses.


def _pinned(data: bytes) -> "ctypes.Array[ctypes.c_char]":
    return ctypes.create_string_buffer(data, len(data))
