description: Upcalls, megaflows and revalidation, for each protocol that OVS parses.
ovs: {mlockall: true}
workload: {kind: pipeline, pipeline: protocols}
judge: {metric: miss_cpu_ms, threshold: 40%}
