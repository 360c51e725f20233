description: RTT without flows over the ping interval; traffic can hide a missed wake-up.
topology: linear
controller: {kind: auto, per_switch: true, install_flows: false}
workload: {kind: ping, count: 12}
matrix:
  workload.interval: [10ms, 50ms, 200ms, 500ms, 1s]
trials: 2
