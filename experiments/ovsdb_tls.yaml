description: Clients connect to an OVSDB server over TLS, and monitor it.
workload: {kind: ovsdb, subject: monitors, tls: true, rows: 400, operations: 20, clients: 10, runs: 2}
judge: {metric: db_cpu_ms, threshold: 15%}
