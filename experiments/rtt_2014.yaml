# As reported to ovs-discuss on 30 April 2014: a mean of 87.5 ms before the fault, 541.3 ms after.
description: Ten pings a second apart with no flows, as in the 2014 regression report.
topology:
  template: linear
  vars: {switches: 3, hosts_per_switch: 3, delay: 5ms, bandwidth: 10Mbit}
controller: {kind: auto, per_switch: true, install_flows: false}
workload: {kind: ping, count: 10, interval: 1s}
trials: 3
control: rtt_flows
