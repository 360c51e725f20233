"""ICMP echo between hosts: the round-trip time and the loss."""

from ovslab.workloads.ping.workload import Ping

WORKLOAD = Ping
