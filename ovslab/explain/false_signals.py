"""Things that move a figure although the switch is innocent, each with its remedy.

The sentences hold no figures, so that a run says each once; the trials' records have them.
"""

from collections.abc import Iterator

from ovslab.lab.lab import Observed
from ovslab.openflow import wire

_OTHERS_PCT, _STOLEN_PCT, _THROTTLED_MS, _RELAY_LATE_MS = 25, 5, 20, 0.5


def in_lab(observed: Observed, shortest_flow_timeout: int) -> Iterator[str]:
    if observed.nagle_stalls >= 2:
        yield (
            "OpenFlow messages waited for delayed ACKs (Nagle's algorithm), which adds up to 40 ms "
            "each time. Set TCP_NODELAY on the controller's sockets."
        )
    messages = observed.messages
    if messages and shortest_flow_timeout and messages[wire.PACKET_IN] and messages[wire.FLOW_MOD]:
        yield (
            f"The controller's flows expire (after {shortest_flow_timeout} s), and it installed "
            "some anew while sampling, so some probes visited it. Install flows without timeouts, "
            "or shorten the trial."
        )
    if observed.machine.get("other_cpu_pct", 0) > _OTHERS_PCT:
        yield (
            f"Other programs used over {_OTHERS_PCT} % of the CPUs while sampling. "
            "Stop them, or keep CPUs for the lab with lab.pin."
        )
    if observed.machine.get("stolen_pct", 0) > _STOLEN_PCT:
        yield (
            f"The hypervisor withheld over {_STOLEN_PCT} % of the CPU time while sampling. "
            "Judge with `ab`, which interleaves, or use a dedicated machine."
        )
    if observed.relay.get("late_p95_ms", 0) > _RELAY_LATE_MS or observed.relay.get("dropped"):
        yield (
            f"The relay ran late (over {_RELAY_LATE_MS} ms for one frame in 20) or dropped frames, "
            "so links were worse than stated. Lower the load, run as root, or use netem."
        )


def throttling(throttled_ms: float) -> Iterator[str]:
    if throttled_ms > _THROTTLED_MS:
        yield "A CPU quota throttled the lab. Raise the container's or service's CPU limit."
