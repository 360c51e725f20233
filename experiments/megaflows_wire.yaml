description: Frames pass from port to port, by one rule that looks at no header.
ovs: {mlockall: true}
workload: {kind: pipeline, pipeline: wire}
judge: {metric: hit_cpu_ms, threshold: 40%}
