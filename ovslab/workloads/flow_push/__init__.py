"""Flows pushed to simulated switches, directly or through a second process across a link."""

from ovslab.workloads.flow_push.workload import FlowPush

WORKLOAD = FlowPush
