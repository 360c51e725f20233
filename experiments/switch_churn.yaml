description: The switch's CPU time and leaks, under OpenFlow messages that leave it as it was.
ovs: {mlockall: true}
workload: {kind: switch_churn}
judge: {metric: packet_out_cpu_ms, threshold: 40%}
