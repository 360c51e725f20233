description: Upcalls, megaflows and revalidation, through a gateway between tunnels that its flows set up.
ovs: {mlockall: true}
workload: {kind: pipeline, pipeline: overlay}
judge: {metric: miss_cpu_ms, threshold: 40%}
