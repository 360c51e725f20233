"""The words for ovs-vsctl with which a pipeline adds bridges, ports and mirrors."""

from ovslab.lab.lab import Lab

_MIRROR_PORT = 101


def adding_bridge(lab: Lab, name: str) -> list[str]:
    """It has no flows at first."""
    kind = "netdev" if lab.ovs.datapath == "netdev" else "system"
    columns = "fail_mode=secure", f"datapath_type={kind}"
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


def adding_mirror(bridge: str) -> list[str]:
    """Of all its traffic, to a port that is down."""
    return [
        *adding_port(bridge, "watcher", _MIRROR_PORT, "internal"),
        *("--", "--id=@watcher", "get", "Port", "watcher"),
        *("--", "--id=@mirror", "create", "Mirror", "select_all=true", "output_port=@watcher"),
        *("--", "set", "Bridge", bridge, "mirrors=@mirror"),
    ]
