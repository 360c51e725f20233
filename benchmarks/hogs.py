"""Makes the machine busy, as other people's builds do. `python -m benchmarks.hogs` is one hog."""

import contextlib
import random
import subprocess
import sys
import time
from collections.abc import Iterator

from ovslab.lab.sandbox.linux import die_with_parent


@contextlib.contextmanager
def hogs(count: int) -> Iterator[None]:
    """Each has a session of its own, so the scheduler gives each a full share."""
    command = [sys.executable, "-m", "benchmarks.hogs"]
    started = [subprocess.Popen(command, start_new_session=True) for _ in range(count)]
    try:
        yield
    finally:
        for hog in started:
            hog.kill()
            hog.wait()


def main() -> None:
    die_with_parent()
    memory = bytearray(4 << 20)
    while True:
        until = time.monotonic() + random.uniform(0.1, 1)
        while time.monotonic() < until:
            memory = memory.copy()  # It empties the caches too.
        time.sleep(random.uniform(0, 0.1))


if __name__ == "__main__":
    main()
