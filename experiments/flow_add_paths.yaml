description: Three ways to encode 5,000 flows, with encoding time apart from switch time.
topology: single
controller: none
workload: {kind: flow_add, flows: 5000, runs: 20}
matrix:
  # normal: our model, os-ken's objects, bytes. direct: from os-ken's objects. raw: no os-ken.
  workload.path: [normal, direct, raw]
trials: 1
