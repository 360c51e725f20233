description: Upcalls, megaflows and revalidation, through learn, meters, NSH and the other actions.
ovs: {mlockall: true}
workload: {kind: pipeline, pipeline: actions}
judge: {metric: miss_cpu_ms, threshold: 40%}
