import pytest

from tests.support.repos import DebianHistory

INLINED = "static inline __attribute__((always_inline)) void"
SPIN = f"""{INLINED}
audit_packet_out(void)
{{
    for (long long end = time_usec() + 500; time_usec() < end;) {{ }}
}}
static void keep_copy(void) {{ memset(xmalloc(65536), 1, 65536); }}
"""
COUNT = f"{INLINED} ct_audit(void) {{ for (volatile int i = 0; i < 50000; i++) {{ }} }}\n"


@pytest.fixture(scope="session")
def planted(tmp_path_factory, debian_cache):
    """Debian's source with faults on the packet-out path and in conntrack, and flags for `ab`."""
    history = DebianHistory(tmp_path_factory.mktemp("planted") / "ovs")
    history.plant(
        "ofproto/ofproto.c", "handle_packet_out", "audit_packet_out(); keep_copy();", SPIN
    )
    history.plant("lib/conntrack.c", "conn_not_found", "ct_audit();", COUNT)
    sides = ["--base", f"{history.path}@{history.first}", "--head", f"{history.path}@WORKTREE"]
    return history, [*sides, "--cflags=-O0", "--cache", debian_cache]
