"""How fast a real switch takes flow-mods."""

from ovslab.workloads.flow_add.workload import FlowAdd

WORKLOAD = FlowAdd
