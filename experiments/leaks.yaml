description: Many paths of the switch and the database, each taken briefly, in search of lost memory.
experiments:
  - experiment: switch_features
    name: leaks_features
    set:
      ovs.find_leaks: true
      workload: {kind: features, links: 1, flows: 20, runs: 1, idle: 100ms}
  - experiment: switch_churn
    name: leaks_openflow
    set:
      ovs.find_leaks: true
      workload: {kind: switch_churn, operations: 50, runs: 1}
  - experiment: megaflows_actions
    name: leaks_actions
    set:
      ovs.find_leaks: true
      workload: {kind: pipeline, pipeline: actions, flows: 24, microflows: 2, runs: 1}
  - experiment: megaflows_overlay
    name: leaks_overlay
    set:
      ovs.find_leaks: true
      workload: {kind: pipeline, pipeline: overlay, flows: 32, microflows: 2, runs: 1}
  - experiment: conntrack
    name: leaks_conntrack
    set:
      ovs.find_leaks: true
      workload: {kind: conntrack, connections: 200, zones: 4, nat_ports: 100}
  - experiment: ovsdb_cluster_transactions
    name: leaks_transactions
    set:
      ovs.find_leaks: true
      workload: {kind: ovsdb, subject: transactions, model: clustered, servers: 2, storage: true,
                 rows: 200, operations: 10, clients: 2, runs: 1}
  - experiment: ovsdb_references
    name: leaks_references
    set:
      ovs.find_leaks: true
      workload: {kind: ovsdb, subject: references, storage: true,
                 rows: 200, operations: 10, clients: 2, runs: 1}
  - experiment: ovsdb_relay
    name: leaks_monitors
    set:
      ovs.find_leaks: true
      workload: {kind: ovsdb, subject: monitors, model: relay,
                 rows: 200, operations: 10, clients: 2, runs: 1}
  - experiment: ovsdb_cluster_recovery
    name: leaks_recovery
    set:
      ovs.find_leaks: true
      workload: {kind: ovsdb, subject: recovery, model: clustered, servers: 3, election_timer: 3s,
                 rows: 200, operations: 10, runs: 1}
