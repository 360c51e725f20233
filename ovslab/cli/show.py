"""`ovslab show`."""

from ovslab.cli import output
from ovslab.cli.options import ExperimentName, Json, Settings


def command(experiment: ExperimentName, settings: Settings = None, as_json: Json = False) -> None:
    """Show the steps of an experiment or a suite, with their sizes and what they need."""
    from ovslab.render.text import table
    from ovslab.suite.loading import load_suite
    from ovslab.workloads.step_workload import StepWorkload

    shown = []
    for plan in load_suite(experiment, settings or []).plans:
        steps = plan.workload.step_table() if isinstance(plan.workload, StepWorkload) else []
        shown.append(
            {"name": plan.name, "description": plan.experiment.description, "steps": steps}
        )
        if not as_json:
            output.show(f"{plan.name}: {plan.experiment.description}")
            rows = [[s["name"], s["does"], s["size"], ", ".join(s["needs"])] for s in steps]
            output.show(
                table([["step", "does", "size", "needs"], *rows], left=4)
                if rows
                else f"{plan.workload.kind} is a workload of one step."
            )
    if as_json:
        output.show_json("show", experiments=shown)
