import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from ovslab.drivers.ovsdb_client import Client, connect_to
from ovslab.lab.sandbox import linux
from ovslab.workloads.ovsdb.stalls import Stalls

# Before it answers, it does what its argument says.
SERVER = """
import json, socket, sys, time
listener = socket.socket(socket.AF_UNIX)
listener.bind("db.sock"); listener.listen(); print(flush=True)
client, _ = listener.accept()
request = json.loads(client.recv(4096))
exec(sys.argv[1])
client.sendall(b'{"id":"%s","result":[],"error":null}' % request["id"].encode())
client.recv(1)
"""


@pytest.mark.parametrize(
    ("before_answering", "count"),
    [
        ("listener.accept()", 1),
        ("listener.accept(); listener.accept()", 1),
        ("while time.process_time() < 0.3: pass", 0),
    ],
    ids=["sleeps", "sleeps twice", "works"],
)
def test_a_server_that_sleeps_on_a_request_is_woken_and_counted(before_answering, count):
    argv, stalls = [sys.executable, "-c", SERVER, before_answering], Stalls()
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        cpu_seconds = partial(linux.cpu_seconds, process.pid)
        server = SimpleNamespace(pid=process.pid, socket=Path("db.sock"), cpu_seconds=cpu_seconds)
        client = Client(partial(connect_to, server.socket), partial(stalls.rouse, [server]))
        client.ask()
        client.close()
    assert (stalls.count, len(stalls.warnings())) == (count, count)
