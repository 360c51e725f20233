"""Checks an experiment against the network that it runs on."""

from pathlib import Path

from ovslab import catalog
from ovslab.errors import InputError, suggest
from ovslab.spec.experiment import Experiment
from ovslab.spec.model import Invalid
from ovslab.spec.network import Network


def check_fit(experiment: Experiment, network: Network, folder: Path) -> None:
    named = {switch.controller for switch in network.switches.values() if switch.controller}
    for name in experiment.controllers:
        if name not in named:
            hint = suggest(name, named) or f'Give a switch "controller: {name}".'
            raise Invalid(f"no switch names this controller. {hint}", "controllers", name)
    for name in experiment.ovs.flows:
        if name != "*" and name not in network.switches:
            hint = suggest(name, network.switches)
            raise Invalid(f'no switch "{name}". {hint}', "ovs", "flows", name)
    specs = [
        experiment.controllers.get(switch.controller or "", experiment.controller)
        for switch in network.switches.values()
    ]
    if any(spec.ours for spec in specs):
        protocols = set(experiment.ovs.protocols)
        if protocols and not protocols & {"OpenFlow10", "OpenFlow13"}:
            message = "our controllers need OpenFlow10 or OpenFlow13. Add one."
            raise Invalid(message, "ovs", "protocols")
    has_flows = experiment.ovs.flows or any(switch.flows for switch in network.switches.values())
    floods = all(spec.ours or (spec.kind == "none" and not has_flows) for spec in specs)
    if network.looped and not network.blocked and floods:
        message = 'has loops, in which a learning switch would flood forever. Use "loops: block".'
        raise Invalid(message, "topology")
    if experiment.control:
        try:
            catalog.find("experiments", experiment.control, folder)
        except InputError as error:
            raise Invalid(str(error), "control") from None
