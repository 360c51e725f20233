"""The words for ovs-vsctl with which a workload adds bridges, ports and mirrors."""

from collections.abc import Iterable

from ovslab.lab.lab import Lab

# Or ovs-ofctl asks for every table's name, which costs the switch more than a change of rules does.
NO_NAMES = "--no-names"
COLLECTOR = '"127.0.0.1:6343"'  # On the lab's own loopback, where nothing listens.
_MIRROR_PORT = 101


def datapath_type(lab: Lab) -> str:
    return "netdev" if lab.ovs.datapath == "netdev" else "system"


def adding_bridge(lab: Lab, name: str) -> list[str]:
    """It has no flows at first."""
    columns = "fail_mode=secure", f"datapath_type={datapath_type(lab)}"
    return ["--", "add-br", name, "--", "set", "Bridge", name, *columns]


def setting_interface(name: str, number: int, kind: str, *options: str) -> list[str]:
    columns = f"ofport_request={number}", f"type={kind}", *(f"options:{o}" for o in options)
    return ["--", "set", "Interface", name, *columns]


def adding_port(bridge: str, name: str, number: int, kind: str, *options: str) -> list[str]:
    return ["--", "add-port", bridge, name, *setting_interface(name, number, kind, *options)]


def adding_patch(one: str, other: str, number: int) -> list[str]:
    """It has that port number in both."""
    near, far = f"to_{other}", f"from_{other}"
    return [
        *adding_port(one, near, number, "patch", f"peer={far}"),
        *adding_port(other, far, number, "patch", f"peer={near}"),
    ]


def adding_mirror(bridge: str, port: str = "watcher", of: str = "select_all=true") -> list[str]:
    """To a new port that is down."""
    return [
        *adding_port(bridge, port, _MIRROR_PORT, "internal"),
        *("--", f"--id=@{port}", "get", "Port", port),
        *("--", f"--id=@to_{port}", "create", "Mirror", of, f"output_port=@{port}"),
        *("--", "set", "Bridge", bridge, f"mirrors=@to_{port}"),
    ]


def first_bridge(lab: Lab) -> str:
    return lab.bridge(next(iter(lab.network.switches)))


def set_flows(lab: Lab, bridge: str, rules: Iterable[str]) -> None:
    lab.ovs.ofctl(NO_NAMES, "del-flows", bridge)
    lab.ovs.ofctl(NO_NAMES, "add-flows", bridge, "-", stdin="".join(f"{r}\n" for r in rules))
