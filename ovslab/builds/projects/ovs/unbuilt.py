"""Notices changed files that went into no program, since a verdict says nothing of those."""

import re
from pathlib import PurePosixPath

from ovslab.builds.process import output_of
from ovslab.builds.repository import Repository
from ovslab.errors import name_list
from ovslab.lab.installation import Installation

_MODULE = "datapath"  # The kernel module's files have names that those of lib/ have too.
_FOLDERS = ("lib", "ofproto", "ovsdb", "vswitchd", "utilities", _MODULE)
_SOURCES = (*(f"{top}/*.c" for top in _FOLDERS), "python/ovs/*.py")


def unbuilt_warnings(repository: Repository, base: Installation, head: Installation) -> list[str]:
    changed = repository.changed_files(base.source["commit"], head.source["commit"], _SOURCES)
    if not changed:
        return []
    symbols = output_of("readelf", "--syms", "--wide", *head.programs.values()) or ""
    built = set(re.findall(r" FILE .* (\S+)$", symbols, re.MULTILINE))
    unbuilt = [
        str(path)
        for path in map(PurePosixPath, changed)
        if path.name not in built or path.parts[0] == _MODULE
    ]
    if not unbuilt or "ovs-vswitchd.c" not in built:  # A stripped program names no files.
        return []
    return [
        f"Changed, but in none of the measured programs: {name_list(unbuilt)}. Builds leave out "
        "TLS, AF_XDP and DPDK, unless --configure-flag or --dpdk adds them."
    ]
