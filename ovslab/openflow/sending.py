"""Writing to a peer without waiting for it."""

import socket


def send_what_fits(sock: socket.socket, unsent: bytearray) -> None:
    """Takes from `unsent` as much as the non-blocking socket accepts."""
    try:
        del unsent[: sock.send(unsent)]
    except BlockingIOError:
        pass
    except OSError:  # It has hung up, and what it said last is still to be read.
        unsent.clear()
