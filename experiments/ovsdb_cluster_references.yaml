description: References in a cluster of one, which also keeps a history of its transactions.
workload: {kind: ovsdb, subject: references, model: clustered, rows: 1500, operations: 16, runs: 2,
           storage: true}
judge: {metric: db_cpu_ms, threshold: 15%}
