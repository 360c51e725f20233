description: Members of an OVSDB cluster fall behind and die, its leader exits, and its quorum is lost.
workload: {kind: ovsdb, subject: recovery, model: clustered, servers: 3, rows: 500, operations: 20, runs: 2}
judge: {metric: db_cpu_ms, threshold: 15%}
