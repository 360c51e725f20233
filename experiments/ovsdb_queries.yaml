description: Find rows among 10,000 by UUID, by an index and by a scan.
workload: {kind: ovsdb, subject: queries, rows: 10000, operations: 100, allocations: true}
judge: {metric: db_cpu_ms, threshold: 15%}
