"""Watches what can move a figure although the switch is innocent: the machine, the relay and the
OpenFlow channel. The warnings hold no figures, so that a run says each once."""

from ovslab.lab.host.machine import CpuTimes
from ovslab.lab.lab import Lab, Observer
from ovslab.openflow import wire

_OTHERS_PCT, _STOLEN_PCT, _RELAY_LATE_MS = 25, 5, 0.5


class MachineLoad(Observer):
    def start(self, lab: Lab) -> None:
        self._before = CpuTimes.now(lab.turns.slot.cpu) - lab.turns.away

    def stop(self, lab: Lab) -> None:
        cpu, warnings = lab.turns.slot.cpu, lab.observed.noise
        load = (CpuTimes.now(cpu) - lab.turns.away).since(self._before, cpu)
        lab.observed.machine |= load
        is_ahead = lab.config.placement.priority == "realtime"
        if load["other_cpu_pct"] > _OTHERS_PCT and not is_ahead:
            warnings.append(
                f"Other programs used over {_OTHERS_PCT} % of the CPUs while sampling. "
                "Stop them, or keep CPUs for the lab with lab.pin."
            )
        if load["stolen_pct"] > _STOLEN_PCT:
            warnings.append(
                f"The hypervisor withheld over {_STOLEN_PCT} % of the CPU time while sampling. "
                "Use a dedicated machine."
            )


class Punctuality(Observer):
    def start(self, lab: Lab) -> None:
        if lab.relay:
            lab.relay.punctuality()

    def stop(self, lab: Lab) -> None:
        observed = lab.observed
        observed.relay = relay = lab.relay.punctuality() if lab.relay else {}
        observed.machine |= {f"relay_{name}": value for name, value in relay.items()}
        if relay.get("late_p95_ms", 0) > _RELAY_LATE_MS or relay.get("dropped"):
            (observed.warnings if relay.get("dropped") else observed.noise).append(
                f"The relay ran late (over {_RELAY_LATE_MS} ms for one frame in 20) or dropped "
                "frames, so links were worse than stated. Lower the load, run as root, "
                "or use netem."
            )


class Messages(Observer):
    def start(self, lab: Lab) -> None:
        self._counts, self._stalls = lab.message_counts(), lab.channel.nagle_stalls

    def stop(self, lab: Lab) -> None:
        observed, channel = lab.observed, lab.channel
        messages = lab.message_counts() - self._counts
        observed.nagle_stalls = channel.nagle_stalls - self._stalls
        if observed.nagle_stalls >= 2:
            observed.warnings.append(
                "OpenFlow messages waited for delayed ACKs (Nagle's algorithm), which adds up to "
                "40 ms each time. Set TCP_NODELAY on the controller's sockets."
            )
        if not lab.counted_every_message:
            cause = channel.unreadable or "the capture could not keep up"
            observed.warnings += [f"Packet-ins were not counted: {cause}."] * lab.counting_messages
            return
        observed.messages = messages
        counts = {"packet_in": messages[wire.PACKET_IN], "flow_mod": messages[wire.FLOW_MOD]}
        observed.counters |= counts
        is_calm = not any(event.disrupts for event in lab.config.events)
        if channel.shortest_flow_timeout and all(counts.values()) and is_calm:
            observed.warnings.append(
                f"The controller's flows expire (after {channel.shortest_flow_timeout} s), and it "
                "installed some anew while sampling, so some probes visited it. Install flows "
                "without timeouts, or shorten the trial."
            )
