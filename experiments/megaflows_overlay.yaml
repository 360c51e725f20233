description: Upcalls, megaflows and revalidation, through a gateway between tunnels that its flows set up.
lab: {datapath: netdev}  # The kernel's would do this work in its module, which OVS does not build.
ovs: {mlockall: true}
workload: {kind: pipeline, pipeline: overlay}
judge: {metric: miss_cpu_ms, threshold: 40%}
