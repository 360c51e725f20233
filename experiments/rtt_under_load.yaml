description: Ping across three switches while a TCP stream fills the same links. Needs iperf3.
topology:
  template: linear
  vars: {switches: 3, hosts_per_switch: 3, delay: 5ms, bandwidth: 10Mbit, queue: 50}
controller: {kind: auto, per_switch: true, install_flows: true}
workload:
  kind: ping  # from the first host to the last
  count: 50
  interval: 100ms
  background:
    - {host: target, command: iperf3 --server, port: 5201}
    - host: source
      command: iperf3 --client {target} --time 0 --forceflush
      settle: 2s  # past TCP's slow start
trials: 3
