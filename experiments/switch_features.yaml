description: Turn each of the switch's features on and off, and then watch it with all of them on.
ovs: {mlockall: true}
workload: {kind: features}
judge: {metric: config_change_cpu_ms, threshold: 40%}
