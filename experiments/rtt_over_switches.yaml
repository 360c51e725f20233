description: RTT without flows over the number of switches in a line.
topology:
  template: linear
  vars: {hosts_per_switch: 2, delay: 0, bandwidth: 1Gbit}
controller: {kind: auto, install_flows: false}
workload: {kind: ping, count: 20, interval: 100ms}
matrix:
  topology.vars.switches: [1, 2, 4, 8, 16]
trials: 2
