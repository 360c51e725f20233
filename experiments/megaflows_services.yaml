description: Upcalls, megaflows and revalidation, through a mirror, sFlow, IPFIX and a bond.
ovs: {mlockall: true}
workload: {kind: pipeline, pipeline: services}
judge: {metric: miss_cpu_ms, threshold: 40%}
