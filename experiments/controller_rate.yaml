description: Simulated switches load a controller with packet-ins, as cbench does.
controller: auto  # your own: {kind: remote, address: "HOST:6653"}
workload:
  kind: controller_rate
  mode: throughput  # or latency, or listen
  switches: 5
  duration: 5s
trials: 3
