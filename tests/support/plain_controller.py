"""A user's controller: answers after a pause, and leaves Nagle's algorithm on.

Usage: plain_controller.py PORT PAUSE_SECONDS
"""

import socket
import sys
import threading
import time

from ovslab.openflow import wire
from ovslab.openflow.learning import LearningSwitch


def serve(peer, pause):
    switch, framer = LearningSwitch(wire.OF10, install_flows=False), wire.Framer()
    peer.sendall(switch.greeting())
    while data := peer.recv(65536):
        for message in framer.feed(data):
            if message[1] == wire.PACKET_IN:
                time.sleep(pause)
            peer.sendall(switch.answer(message))


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as listener:
        print(listener.getsockname()[1], flush=True)
        while True:
            threading.Thread(target=serve, args=(listener.accept()[0], float(sys.argv[2]))).start()
