"""A format that we do not read is named, by `import` and by `compare` alike."""

import gzip
import json
from pathlib import Path

import pytest

from ovslab.cli.import_ import command as import_file
from ovslab.errors import InputError
from ovslab.importers.sides import read_side

FLENT = json.dumps({"metadata": {"NAME": "rrul"}, "results": {}, "x_values": [0.0]}).encode()
CLAB = b"name: two\ntopology:\n  nodes:\n    a:\n      kind: linux\n"


@pytest.mark.parametrize(
    ("name", "data", "what"),
    [
        ("rrul.flent.gz", gzip.compress(FLENT), "a Flent result"),
        ("rrul.json", FLENT, "a Flent result"),
        ("two.clab.yml", CLAB, "a containerlab topology"),
        ("ping.txt.gz", gzip.compress(b"PING"), "a gzip archive"),
        ("times.xlsx", b"PK\x03\x04", "a workbook"),
        ("eth0", bytes.fromhex("d4c3b2a102000400"), "a packet capture"),
        ("net.dot", b"graph net {\n a -- b\n}\n", "a Graphviz graph"),
        ("rr", b"MIGRATED TCP REQUEST/RESPONSE TEST from 0.0.0.0\n1 2\n3 4\n", "netperf's output"),
        ("lflows", b"  table=0 (ls_in_acl), priority=50, match=(1), action=(next;)\n", "a list of"),
        ("ovs", b"2024-01-01T00:00:00Z|00001|bridge|INFO|up\n" * 3, "a daemon's log"),
        ("syslog", b"Jan  1 00:00:00 lab ovs-ctl[7]: up 1\n" * 3, "a daemon's log"),
        ("dmesg", b"[    1.000000] openvswitch: up 1\n" * 3, "a daemon's log"),
        ("cache", b"ufid:1-2, recirc_id(0),in_port(1),eth(src=0), actions:2", "a list of datapath"),
        ("blob", bytes(range(256)), "a binary format that ovslab does not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_it_is_named(name, data, what):
    Path(name).write_bytes(data)
    for read in (import_file, read_side):
        with pytest.raises(InputError, match=f"{name}: {what}"):
            read(name)
