description: Small, large and wide OVSDB transactions, and then their file.
workload: {kind: ovsdb, subject: transactions, rows: 1200, operations: 120, storage: true,
           allocations: true}
judge: {metric: db_cpu_ms, threshold: 15%}
