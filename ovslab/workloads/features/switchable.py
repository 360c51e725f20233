"""The features of ovs-vswitchd.conf.db(5), each with the words that turn it on and off."""

import functools
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ovslab.drivers import bridges
from ovslab.drivers.bridges import first_bridge
from ovslab.errors import MeasureError
from ovslab.lab.daemons.ovs import RUN_FOLDER
from ovslab.lab.lab import Lab
from ovslab.workloads.step_trial import StepTrial
from ovslab.workloads.steps import Step

_FAR, _PASSING = "far", "passing"  # Bridges. The far one has no flows, so its links make no loop.
_FIRST_LINK = 200  # Its port number.
_PACKET = "tcp,nw_src=10.1.2.3,nw_dst=10.4.5.6"
_TUNNELS = ("geneve", "vxlan", "gre", "erspan")
_BOND_MODES = ("active-backup", "balance-slb", "balance-tcp")


@dataclass(frozen=True)
class Feature:
    on: list[str]  # For ovs-vsctl.
    off: list[str]
    is_on: Callable[[], bool]
    blocks_ports: bool = False  # Then it cannot stay on beside the others.

    def is_(self, on: bool) -> bool:
        return self.is_on() == on


def _words(*commands: str) -> list[str]:
    return [word for command in commands for word in ("--", *command.split())]


_Maker = Callable[["Switchable"], Feature]
FEATURES: list[_Maker] = []


def _feature(label: str) -> Callable[[_Maker], Step]:
    """Makes a step of a method that describes a feature."""

    def declare(make: _Maker) -> Step:
        @functools.wraps(make)
        def on_and_off(trial: "Switchable") -> None:
            feature = make(trial)
            for on in (True, False) * trial.options.runs:
                with trial.work(continues=not on):
                    trial.lab.ovs.vsctl(*(feature.on if on else feature.off))
                if not trial.lab.processes.wait_for(functools.partial(feature.is_, on)):
                    raise MeasureError(f"the switch did not turn {label} {'on' if on else 'off'}.")

        FEATURES.append(make)
        return Step(f"turn {label} on and off", size="links", once=True)(on_and_off)

    return declare


class Switchable(StepTrial):
    """On the first bridge, and on its links to a second, where each protocol finds its peer."""

    def __init__(self, lab: Lab, options: Any) -> None:
        super().__init__(lab, options)
        self._bridge, links = first_bridge(lab), options.links
        self._ends = [f"{end}{n}" for n in range(links) for end in ("near", "far")]
        words = bridges.adding_bridge(lab, _FAR)
        for n in range(links):
            for bridge, end, peer in ((self._bridge, "near", "far"), (_FAR, "far", "near")):
                number = _FIRST_LINK + n
                words += bridges.adding_port(
                    bridge, f"{end}{n}", number, "patch", f"peer={peer}{n}"
                )
        lab.ovs.vsctl(*words)

    def _says(self, pattern: str, *command: str) -> Callable[[], bool]:
        return lambda: bool(re.search(pattern, self.lab.ovs.appctl(*command) or ""))

    def _trace(self, port: int = 1) -> str:
        packet = f"in_port={port},{_PACKET}"
        return self.lab.ovs.appctl("ofproto/trace", self._bridge, packet) or ""

    def _traces(self, pattern: str, port: int = 1) -> Callable[[], bool]:
        return lambda: bool(re.search(pattern, self._trace(port)))

    def _on_links(self, table: str, settings: Iterable[str], *columns: str) -> list[list[str]]:
        rows = [f"{table} {end}" for end in self._ends]
        on = (f"set {row} {setting}" for row, setting in zip(rows, settings, strict=False))
        return [_words(*on), _words(*(f"clear {row} {' '.join(columns)}" for row in rows))]

    def _attached(self, table: str, column: str, settings: str) -> list[list[str]]:
        bridge = f"Bridge {self._bridge} {column}"
        on = _words(f"--id=@{column} create {table} {settings}", f"set {bridge}=@{column}")
        return [on, _words(f"clear {bridge}")]

    def _enabled(self, column: str, *names: str) -> list[list[str]]:
        settings = (f"{column}=true", f"{column}=false")
        return [_words(*(f"set Bridge {name} {one}" for name in names)) for one in settings]

    @_feature("BFD")
    def bfd(self) -> Feature:
        on, off = self._on_links("Interface", ["bfd:enable=true"] * len(self._ends), "bfd")
        return Feature(on, off, self._says("near0", "bfd/show"))

    @_feature("CFM")
    def cfm(self) -> Feature:
        points = (f"cfm_mpid={n + 1}" for n in range(len(self._ends)))
        on, off = self._on_links("Interface", points, "cfm_mpid")
        return Feature(on, off, self._says("near0", "cfm/show"))

    @_feature("LLDP")
    def lldp(self) -> Feature:
        on, off = self._on_links("Interface", ["lldp:enable=true"] * len(self._ends), "lldp")
        return Feature(on, off, self._says("near0", "autoattach/status"))

    @_feature("VLANs")
    def vlans(self) -> Feature:
        modes = ["tag=7 vlan_mode=dot1q-tunnel cvlans=8,9", "trunks=7,8"]
        settings = [modes[n // 2 % 2] for n in range(len(self._ends))]
        on, off = self._on_links("Port", settings, "tag", "vlan_mode", "cvlans", "trunks")
        links = len(self._ends) // 2
        return Feature(on, off, lambda: self._trace().count(f'bridge("{_FAR}")') < links)

    @_feature("STP")
    def stp(self) -> Feature:
        on, off = self._enabled("stp_enable", self._bridge, _FAR)
        return Feature(on, off, self._says("near0", "stp/show"), blocks_ports=True)

    @_feature("RSTP")
    def rstp(self) -> Feature:
        on, off = self._enabled("rstp_enable", self._bridge, _FAR)
        return Feature(on, off, self._says("near0", "rstp/show"), blocks_ports=True)

    @_feature("multicast snooping")
    def snooping(self) -> Feature:
        on, off = self._enabled("mcast_snooping_enable", self._bridge)
        return Feature(on, off, self._says("GROUP", "mdb/show", self._bridge))

    @_feature("sFlow")
    def sflow(self) -> Feature:
        on, off = self._attached("sFlow", "sflow", f"agent=lo targets={bridges.COLLECTOR}")
        return Feature(on, off, self._traces("sFlow"))

    @_feature("IPFIX")
    def ipfix(self) -> Feature:
        on, off = self._attached("IPFIX", "ipfix", f"targets={bridges.COLLECTOR}")
        return Feature(on, off, self._traces("ipfix"))

    @_feature("NetFlow")
    def netflow(self) -> Feature:
        on, off = self._attached("NetFlow", "netflow", f"targets={bridges.COLLECTOR}")
        return Feature(on, off, self._traces("Megaflow:.*nw_src=10.1.2.3,"))

    @_feature("a mirror")
    def mirror(self) -> Feature:
        on, off = self._attached("Mirror", "mirrors", "select_src_port=@link output_vlan=99")
        on = _words("--id=@link get Port near0") + on
        return Feature(on, off, self._traces("vid=99", port=_FIRST_LINK))

    @_feature("bonds")
    def bonds(self) -> Feature:
        """One of each mode, with LACP, and with a balance that OVS reviews every 10 s."""
        on, off = [], []
        for number, mode in enumerate(_BOND_MODES):
            for bridge, end, peer in ((self._bridge, "up", "down"), (_FAR, "down", "up")):
                bond, far = f"{end}{number}", f"{peer}{number}"
                on += [f"add-bond {bridge} {bond} {bond}a {bond}b bond_mode={mode} lacp=active"]
                on += [f"set Interface {bond}{m} type=patch options:peer={far}{m}" for m in "ab"]
                on += [f"set Port {bond} tag=7"]
                off += [f"del-port {bond}"]
        return Feature(_words(*on), _words(*off), self._says("up0", "bond/list"))

    @_feature("tunnels")
    def tunnels(self) -> Feature:
        on = []
        for number, kind in enumerate(_TUNNELS):
            options = f"options:remote_ip=198.19.0.{number + 1} options:key=1"
            options += " options:erspan_ver=1 options:erspan_idx=1" * (kind == "erspan")
            on += [f"add-port {_FAR} {kind}_", f"set Interface {kind}_ type={kind} {options}"]
        off = _words(*(f"del-port {kind}_" for kind in _TUNNELS))
        return Feature(_words(*on), off, self._says("vxlan_", "ofproto/list-tunnels"))

    @_feature("a controller's socket")
    def listener(self) -> Feature:
        listener = RUN_FOLDER / f"{_FAR}.controller"
        on, off = (
            _words(f"set-controller {_FAR} punix:{listener}"),
            _words(f"del-controller {_FAR}"),
        )
        return Feature(on, off, listener.exists)

    @_feature("a table's limits")
    def tables(self) -> Feature:
        limits = "name=limited flow_limit=1000 overflow_policy=evict groups=ip_src prefixes=ip_dst"
        on = _words(f"--id=@table create Flow_Table {limits}")
        on += _words(f"set Bridge {_FAR} flow_tables:0=@table")

        def is_on() -> bool:
            return "limited" in self.lab.ovs.ofctl("-O", "OpenFlow10", "dump-tables", _FAR)

        return Feature(on, _words(f"clear Bridge {_FAR} flow_tables"), is_on)

    @_feature("conntrack timeouts")
    def timeouts(self) -> Feature:
        """Of conntrack. The switch shows only that it has taken the datapath's record."""
        on = _words(
            "--id=@policy create CT_Timeout_Policy timeouts:udp_first=5",
            "--id=@zone create CT_Zone timeout_policy=@policy",
            "--id=@datapath create Datapath datapath_version=0 ct_zones:5=@zone",
            f"set Open_vSwitch . datapaths:{bridges.datapath_type(self.lab)}=@datapath",
        )

        def is_on() -> bool:
            return "ct_zone=" in self.lab.ovs.vsctl("--columns=capabilities", "list", "Datapath")

        return Feature(on, _words("clear Open_vSwitch . datapaths"), is_on)

    @_feature("a bridge")
    def bridge(self) -> Feature:
        on, off = bridges.adding_bridge(self.lab, _PASSING), _words(f"del-br {_PASSING}")
        return Feature(on, off, self._says(_PASSING, "ofproto/list"))
