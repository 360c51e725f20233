description: One switch, no link delay, no flows; the most sensitive to the slow
  path.
topology:
  description: One switch with its hosts.
  defaults: {delay: 0ms, jitter: 0ms, loss: 0%}
  hosts:
  - {name: h1, ip: 10.0.0.1/8, mac: 00:00:00:00:00:01}
  - {name: h2, ip: 10.0.0.2/8, mac: 00:00:00:00:00:02}
  switches:
  - name: s1
    dpid: '0000000000000001'
    flows: []
  links:
  - delay: 0ms
    jitter: 0ms
    loss: 0%
    ends: [h1, s1]
    ports: [1, 1]
  - delay: 0ms
    jitter: 0ms
    loss: 0%
    ends: [h2, s1]
    ports: [1, 2]
  loops: refuse
controller:
  kind: auto
  per_switch: false
  install_flows: false
  args: {}
  command: []
  startup: 20s
controllers: {}
workload:
  kind: ping
  pairs: []
  count: 3
  interval: 10ms
  spacing: fixed
  size: 56
  warmup: 3
  timeout: 3s
  fresh_flows: false
  background: []
trials: 2
control: rtt_flows
lab:
  datapath: auto
  delay: auto
  pin:
    switch: []
    controller: []
    prober: []
    relay: []
  patience: 15s
ovs:
  other_config: {}
  protocols: []
  flows: {}
expect: {}
matrix: {}
