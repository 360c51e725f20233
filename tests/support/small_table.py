"""flow_add on a switch whose table takes only so many flows."""

from ovslab.workloads.flow_add.workload import FlowAdd


class OnSmallTable(FlowAdd):
    def measure(self, lab):
        table = ["create", "Flow_Table", "flow_limit=100", "overflow_policy=refuse"]
        bridge = ["set", "Bridge", "s1", "flow_tables=0=@table", "fail_mode=secure"]
        lab.ovs.vsctl("--", "--id=@table", *table, "--", *bridge)
        return super().measure(lab)
