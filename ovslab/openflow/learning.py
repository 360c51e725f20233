"""The built-in controller: a learning switch that acts as controllers/ovslab_learning.py does.

Usage: python -m ovslab.openflow.learning PORT VERSION install|skip
"""

import select
import socket
import sys

from ovslab.openflow import wire


class LearningSwitch:
    """One switch's session, as bytes in and bytes out."""

    def __init__(self, version: int, install_flows: bool) -> None:
        self.version = version
        self.install_flows = install_flows
        self.ports: dict[bytes, int] = {}
        self.framer = wire.Framer()

    def greeting(self) -> bytes:
        return wire.message(self.version, wire.HELLO)

    def answer(self, data: bytes) -> bytes:
        return b"".join(self._answer_message(message) for message in self.framer.feed(data))

    def _answer_message(self, message: bytes) -> bytes:
        kind, version = message[1], self.version
        if kind == wire.PACKET_IN:
            return self._forward(*wire.read_packet_in(message))
        if kind == wire.ECHO_REQUEST:
            return wire.message(version, wire.ECHO_REPLY, message[8:], wire.xid_of(message))
        if kind == wire.HELLO:
            miss = wire.table_miss_flow() if version == wire.OF13 else b""
            return miss + wire.message(version, wire.FEATURES_REQUEST)
        if kind == wire.ERROR:
            print(f"the switch reports an error: {message[8:40].hex(' ')}", flush=True)
        return b""

    def _forward(self, buffer_id: int, in_port: int, frame: bytes) -> bytes:
        if len(frame) < 14:
            return b""
        target, source = frame[:6], frame[6:12]
        self.ports[source] = in_port
        out_port = wire.FLOOD if target[0] & 1 else self.ports.get(target, wire.FLOOD)
        if out_port == in_port:
            return b""
        packet = wire.packet_out(self.version, buffer_id, in_port, out_port, frame)
        if self.install_flows and out_port != wire.FLOOD:
            return wire.l2_flow(self.version, in_port, source, target, out_port) + packet
        return packet


def serve(port: int, version: int, install_flows: bool) -> None:
    listener = socket.create_server(("127.0.0.1", port), backlog=4096)
    poller = select.epoll()
    poller.register(listener, select.EPOLLIN)
    sessions: dict[int, tuple[socket.socket, LearningSwitch]] = {}
    while True:
        for descriptor, _ in poller.poll():
            if descriptor == listener.fileno():
                peer, _ = listener.accept()
                peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                switch = LearningSwitch(version, install_flows)
                sessions[peer.fileno()] = peer, switch
                poller.register(peer, select.EPOLLIN)
                peer.sendall(switch.greeting())
                continue
            peer, switch = sessions[descriptor]
            try:
                if not (data := peer.recv(65536)):
                    raise ConnectionError("closed by the switch")
                if answer := switch.answer(data):
                    peer.sendall(answer)
            except (OSError, wire.WireError) as error:
                print(f"connection ended: {error}", flush=True)
                del sessions[descriptor]
                peer.close()


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3] == "install")
