"""Any program on any host, with metrics taken from what it prints."""

from ovslab.workloads.command.workload import CommandWorkload

WORKLOAD = CommandWorkload
