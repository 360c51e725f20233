description: Packets per second against 1,000 generated rules, or against your own (workload.rules).
workload: {kind: classifier}
trials: 3
