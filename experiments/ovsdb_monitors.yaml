description: Clients monitor an OVSDB table by each method, with and without conditions.
workload: {kind: ovsdb, subject: monitors, rows: 600, operations: 30, clients: 30,
           allocations: true}
judge: {metric: db_cpu_ms, threshold: 15%}
