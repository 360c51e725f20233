description: Packets per second against wildcard tables of 7, 17 and 67 rules, with the caches off.
workload: {kind: classifier}
matrix:
  workload.rules: [rules/7.flows, rules/17.flows, rules/67.flows]
trials: 3
