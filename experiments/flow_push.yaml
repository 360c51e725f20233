description: Flows pushed locally or across a slow link, with and without flow control.
topology:
  template: pair
  vars: {delay: 5ms, bandwidth: 10Mbit}
controller: none
workload: {kind: flow_push, rate: 23000, switches: 5, duration: 10s}
matrix:
  workload.path: [local, remote]
  workload.window: [0, 200]  # 0: no flow control
trials: 1
