"""One timed job: encode some flow-mods, send them, and wait for the barrier behind them.

All is encoded before anything is sent, so that the two times add up to the whole.
"""

import socket
import time
from collections.abc import Callable
from typing import Literal, NamedTuple

from ovslab.errors import MeasureError
from ovslab.lab import linux
from ovslab.lab.lab import Lab
from ovslab.lab.ovs import RUN_FOLDER
from ovslab.openflow import flows
from ovslab.openflow.session import Session

EncodingPath = Literal["normal", "direct", "raw"]
Encoder = Callable[[], list[bytes]]


class Timing(NamedTuple):
    encoding_ms: float
    switch_ms: float

    @property
    def duration_ms(self) -> float:
        return round(self.encoding_ms + self.switch_ms, 3)


def connect(lab: Lab, switch: str, version: int, patience: float) -> Session:
    """By the bridge's management socket, as ovs-ofctl does."""
    sock = socket.socket(socket.AF_UNIX)
    linux.grow_buffers(sock, 8 << 20)
    try:
        sock.connect(str(RUN_FOLDER / f"{lab.bridge(switch)}.mgmt"))
    except OSError as error:
        raise MeasureError(f"{switch} takes no OpenFlow connection: {error.strerror}.") from None
    return Session(sock, version, patience)


def encoder(path: EncodingPath, form: flows.Form, model: list[flows.Flow]) -> Encoder:
    """What a path starts from is made here, ahead of the clock."""
    if path == "raw":
        return lambda: flows.encode_raw(form, model)
    from ovslab.openflow import library

    if path == "normal":
        return lambda: library.to_bytes(library.to_objects(form, model))
    objects = list(library.to_objects(form, model))
    return lambda: library.to_bytes(objects)


def run_job(session: Session, encode: Encoder, bundled: bool, barrier_every: int = 0) -> Timing:
    start = time.perf_counter()
    mods = encode()
    if bundled:
        opening, commit = map(flows.bundle_control, (flows.BUNDLE_OPEN, flows.BUNDLE_COMMIT))
        mods = [opening, *mods, commit]
    size = barrier_every or len(mods)
    batches = [b"".join(mods[first : first + size]) for first in range(0, len(mods), size)]
    encoded = time.perf_counter()
    for batch in batches:
        session.send_and_confirm(batch)
    end = time.perf_counter()
    return Timing(round((encoded - start) * 1e3, 3), round((end - encoded) * 1e3, 3))
