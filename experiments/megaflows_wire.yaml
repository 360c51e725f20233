description: Frames pass from port to port, by one rule that looks at no header.
ovs:
  mlockall: true
  other_config: {n-handler-threads: 23}  # What 32 cores would get.
workload: {kind: pipeline, pipeline: wire}
judge: {metric: hit_cpu_ms, threshold: 40%}
