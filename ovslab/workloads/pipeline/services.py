"""The pipeline of a switch with what its database can turn on: mirrors, sampling and a bond."""

from ovslab.drivers import bridges
from ovslab.drivers.bridges import first_bridge, set_flows
from ovslab.lab.lab import Lab
from ovslab.workloads.pipeline.model import OUT, Pipeline, mac, network, routed_traffic

_BRIDGE, _PATCH, _MEMBERS = "bonded", 100, (110, 111)
_SAMPLED_ONE_IN = 50


def services(size: int) -> Pipeline:
    rules = [f"in_port={member},actions={OUT}" for member in _MEMBERS]
    rules += [f"table=1,actions={OUT}", "table=2,ip,actions=load:1->reg1,resubmit(,1)"]
    for n in range(size):
        does = (
            OUT,
            f"load:{n}->reg0,write_metadata:1,goto_table:1",
            f"mod_dl_dst:{mac(2, n)},{OUT}",
            "ct(table=2)",
            f"output:{_PATCH}",
        )[n % 5]
        rules.append(f"in_port=1,ip,nw_dst={network(n)}/24,actions={does}")
    return Pipeline(rules, routed_traffic(size), configure=_configure)


def _configure(lab: Lab) -> None:
    """The bond leads from a second bridge back to the first, which answers its LACP."""
    first, words = first_bridge(lab), bridges.adding_bridge(lab, _BRIDGE)
    words += bridges.adding_patch(first, _BRIDGE, _PATCH)
    words += bridges.adding_mirror(first)
    bond = "bond_mode=balance-tcp", "lacp=active", "other_config:bond-rebalance-interval=0"
    # Over patch ports, a bond would neither hash nor recirculate.
    links = [f"link add near{n} type veth peer name far{n}" for n in _MEMBERS]
    for bridge, end in ((_BRIDGE, "near"), (first, "far")):
        words += ["--", "add-bond", bridge, end, *(f"{end}{n}" for n in _MEMBERS), *bond]
        for n in _MEMBERS:
            links.append(f"link set {end}{n} up")
            words += bridges.setting_interface(f"{end}{n}", n, "system")
    lab.processes.run(["ip", "-batch", "-"], "\n".join(links) + "\n")
    words += ["--", "--id=@near", "get", "Port", "near"]
    words += bridges.adding_mirror(_BRIDGE, "egress", of="select_dst_port=@near")
    rate = f"sampling={_SAMPLED_ONE_IN}"
    for record in (
        ["--id=@sflow", "create", "sFlow", "agent=lo", f"targets={bridges.COLLECTOR}", rate],
        ["--id=@ipfix", "create", "IPFIX", f"targets={bridges.COLLECTOR}", rate],
        ["set", "Bridge", _BRIDGE, "sflow=@sflow", "ipfix=@ipfix"],
    ):
        words += ["--", *record]
    lab.ovs.vsctl(*words)
    set_flows(lab, _BRIDGE, ["actions=normal"])

    def is_up() -> bool:
        return (lab.ovs.appctl("bond/show") or "").count(": enabled") == 2 * len(_MEMBERS)

    if not lab.processes.wait_for(is_up):
        raise lab.ovs.vswitchd.blame("did not bring up its bond")
