description: Strong and weak OVSDB references, and garbage collection.
workload: {kind: ovsdb, subject: references, rows: 2500, operations: 40, storage: true,
           allocations: true}
judge: {metric: db_cpu_ms, threshold: 15%}
