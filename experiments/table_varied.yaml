description: Add, modify, dump and delete flows whose fields and actions are of many kinds.
ovs: {mlockall: true}
workload: {kind: flow_table, varied: true, masks: 1}
judge: {metric: add_cpu_ms, threshold: 40%}
