description: Upcalls, megaflows and revalidation, through learn, meters, NSH and the other actions.
lab: {datapath: netdev}  # The kernel's would do this work in its module, which OVS does not build.
ovs: {mlockall: true}
workload: {kind: pipeline, pipeline: actions}
judge: {metric: miss_cpu_ms, threshold: 40%}
