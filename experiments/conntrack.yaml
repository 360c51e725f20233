description: New and known connections, zones, NAT with a full range, and flushing.
lab: {datapath: netdev}  # The kernel's would do this work in its module, which OVS does not build.
ovs: {mlockall: true}
workload: {kind: conntrack}
judge: {metric: new_cpu_ms, threshold: 40%}
