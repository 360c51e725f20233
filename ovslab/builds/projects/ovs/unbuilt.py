"""Notices changed files that went into no program, since a verdict says nothing of those."""

import re
from pathlib import PurePosixPath

from ovslab.builds.process import output_of
from ovslab.builds.repository import Repository
from ovslab.errors import name_list
from ovslab.lab.installation import Installation

_SOURCES = (*(f"{top}/*.c" for top in ("lib", "ofproto", "ovsdb", "vswitchd")), "python/ovs/*.py")


def unbuilt_warnings(repository: Repository, base: Installation, head: Installation) -> list[str]:
    changed = repository.changed_files(base.source["commit"], head.source["commit"], _SOURCES)
    if not changed:
        return []
    symbols = output_of("readelf", "--syms", "--wide", *head.programs.values()) or ""
    built = set(re.findall(r" FILE .* (\S+)$", symbols, re.MULTILINE))
    unbuilt = [path for path in changed if PurePosixPath(path).name not in built]
    if not unbuilt or "ovs-vswitchd.c" not in built:  # A stripped program names no files.
        return []
    return [
        f"Changed, but in none of the measured programs: {name_list(unbuilt)}. Builds leave out "
        "TLS, AF_XDP and DPDK, unless --configure-flag or --dpdk adds them."
    ]
