"""Open vSwitch's own reading of OpenFlow bytes."""

import shutil
import subprocess

import pytest


def ofp_parse(*encoded):
    if not shutil.which("ovs-ofctl"):
        pytest.skip("ovs-ofctl is not installed")
    done = subprocess.run(
        ["ovs-ofctl", "ofp-parse", "-"], input=b"".join(encoded), capture_output=True, check=True
    )
    assert done.stderr == b"" and b"***" not in done.stdout
    return done.stdout.decode()
