description: One switch, no link delay, no flows; the most sensitive to the slow path.
topology: single
controller: {kind: auto, install_flows: false}
workload: {kind: ping, count: 50, interval: 50ms}
trials: 5
control: rtt_flows
