description: Packets per second against generated five-tuple tables of 10 to 100,000 rules.
workload:
  kind: classifier
  generate: {masks: 16}
matrix:
  workload.generate.rules: [10, 100, 1000, 10000, 100000]
trials: 2
