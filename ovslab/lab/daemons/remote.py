"""The outer half of reaching a controller that already runs elsewhere."""

import contextlib
import socket
import subprocess
from collections.abc import Iterator

from ovslab.errors import MeasureError
from ovslab.lab.sandbox.box import light_python
from ovslab.schema.controller import split_address


def check_reachable(address: str) -> None:
    try:
        socket.create_connection(split_address(address), timeout=10).close()
    except (OSError, UnicodeError) as error:
        raise MeasureError(
            f"no controller answers at {address}: {getattr(error, 'strerror', None) or error}. "
            "Start it, or correct controller.address."
        ) from None


@contextlib.contextmanager
def forwarder(address: str) -> Iterator[int]:
    """Yields the descriptor down which the lab is to send its listening socket."""
    ours, labs = socket.socketpair()
    argv = light_python("ovslab.lab.daemons.forwarder", ours.fileno(), *split_address(address))
    with ours:
        process = subprocess.Popen(argv, pass_fds=[ours.fileno()], start_new_session=True)
    try:
        yield labs.fileno()
    finally:
        labs.close()
        process.kill()
        process.wait()
