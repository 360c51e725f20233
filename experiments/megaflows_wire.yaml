description: Frames pass from port to port, by one rule that looks at no header.
lab: {datapath: netdev}  # The kernel's would do this work in its module, which OVS does not build.
ovs: {mlockall: true}
workload: {kind: pipeline, pipeline: wire}
judge: {metric: hit_cpu_ms, threshold: 40%}
