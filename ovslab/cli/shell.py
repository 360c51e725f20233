"""`ovslab shell`."""

from dataclasses import replace
from typing import Any

from ovslab.cli import output
from ovslab.cli.options import ExperimentName, Ovs, building, experimenting, taking


@taking(experimenting, building)
def command(experiment: ExperimentName, ovs: Ovs = "system", **options: Any) -> None:
    """Open Mininet's prompt in an experiment's lab."""
    from ovslab.builds.resolve import resolve_build
    from ovslab.runner.prompt import open_prompt
    from ovslab.runner.side import Side, describe
    from ovslab.suite.plan import load_plan

    _, plan = load_plan(experiment, options["settings"]).points()[0]
    with output.progress() as progress:
        installation = resolve_build(ovs, options["build"], progress)
        side = Side(replace(plan, pox=options["pox"]), installation)
        progress.say(f"{plan.name}: {describe(side.environment)}")
    open_prompt(side)
