"""Validates a file that may be an experiment, a suite or a topology. Needs no privileges."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from ovslab import catalog
from ovslab.errors import InputError, MeasureError, suggest
from ovslab.files import read_text
from ovslab.lab.daemons.static_flows import StaticFlows
from ovslab.lab.installation import Installation
from ovslab.lab.net.wiring import Wiring
from ovslab.schema import limits, loading
from ovslab.schema.network import Network
from ovslab.schema.template import render
from ovslab.suite.loading import Suite, load_suite
from ovslab.suite.plan import Plan


def check_file(name: str, settings: Sequence[str]) -> Suite | tuple[Network, float | None]:
    """A suite, or else a network and its floor RTT: of the workload, or across all its hosts."""
    path, is_topology = _find(name)
    if is_topology:
        variables = dict(map(loading.parse_setting, settings))
        variables = {key.rpartition(".")[2]: value for key, value in variables.items()}
        network, known = loading.load_topology(path, variables), render(path, variables).variables
        for unknown in variables.keys() - known:
            raise InputError(
                f"--set {unknown}: {path} has no such variable. {suggest(unknown, known)}"
            )
        hosts = list(network.hosts)
        return network, network.floor_ms(hosts[0], hosts[-1]) if len(hosts) > 1 else None
    suite = load_suite(path, settings)
    plans = (
        [point for plan in suite.plans for _, point in plan.points()]
        if suite.implicit
        else suite.plans
    )
    _check_against_ovs(plans)
    return (plans[0].network, plans[0].floor_ms) if suite.implicit else suite


def _find(name: str) -> tuple[Path, bool]:
    """Its file, and whether that is a topology."""
    topologies = catalog.entries("topologies")
    if name in topologies and name not in catalog.entries("experiments"):
        return topologies[name], True
    path = catalog.find("experiments", name)
    text = read_text(path, limits.FILE_BYTES)

    def has(keys: str) -> bool:
        return bool(re.search(rf"""(?:^|[{{,])\s*["']?(?:{keys})["']?\s*:""", text, re.M | re.I))

    return path, has("hosts|switches|links") and not has("topology|workload|experiments")


def _check_against_ovs(plans: Sequence[Plan]) -> None:
    with contextlib.suppress(MeasureError):  # OVS need not be installed.
        system = Installation.find()
        for plan in plans:
            plan.workload.check_against(system)
            _check_static_flows(plan, system)


def _check_static_flows(plan: Plan, installation: Installation) -> None:
    settings = plan.experiment.ovs
    static = StaticFlows.read(settings, plan.network)
    with plan.document.blaming():
        static.check(Wiring(plan.network), settings.protocols, installation)
