description: Change an OVSDB set of 30,000 strings, and a large map.
workload: {kind: ovsdb, subject: sets, rows: 30000, operations: 20, storage: true,
           allocations: true}
judge: {metric: db_cpu_ms, threshold: 15%}
