description: Upcalls, megaflows and revalidation, through 40 tables with conntrack, as OVN has.
ovs:
  mlockall: true
  other_config: {n-revalidator-threads: 9}  # What 32 cores would get.
workload: {kind: pipeline, pipeline: ovn}
judge: {metric: miss_cpu_ms, threshold: 40%}
