"""`ovslab run`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from ovslab.cli import output
from ovslab.cli.options import (
    ExperimentName,
    Explain,
    Json,
    Out,
    Ovs,
    Profile,
    building,
    command_line,
    experimenting,
    taking,
)
from ovslab.errors import Exit

if TYPE_CHECKING:
    from ovslab.results.model import Run
    from ovslab.results.sweep import Sweep


@taking(experimenting, building)
def command(
    experiment: ExperimentName,
    ovs: Ovs = "system",
    kernel: Annotated[
        str | None,
        typer.Option(
            metavar="BUILD",
            help="Run in a guest of this kernel: an installed release, an image or REPO@REV.",
        ),
    ] = None,
    controller: Annotated[
        str | None, typer.Option(metavar="BUILD", help="For {build}: a folder or REPO@REV.")
    ] = None,
    out: Out = None,
    explain: Explain = False,
    pcap: Annotated[
        bool, typer.Option("--pcap", help="As --explain, and keep each trial's capture in logs/.")
    ] = False,
    profile: Profile = False,
    junit: output.Junit = None,
    markdown: output.Markdown = None,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Measure an experiment on one OVS build."""
    from ovslab.builds.resolve import resolve_side
    from ovslab.commands.request import Request
    from ovslab.commands.run import run_on
    from ovslab.observers import capturing
    from ovslab.render.run_text import describe
    from ovslab.suite.plan import load_plan

    plan = load_plan(experiment, options["settings"])
    with output.progress() as progress:
        installation = resolve_side(ovs, controller, kernel, options["build"], progress)
        request = Request(**options, out=out, progress=progress, command=command_line())
        result = run_on(plan, installation, request, capturing(explain, pcap), ovs * profile)
    output.answer(result, describe, as_json, junit, markdown)
    output.leave(result, _exit_code(result))


def _exit_code(result: "Run | Sweep") -> Exit:
    if not result.valid:
        return Exit.CANNOT_MEASURE
    return Exit.OK if all(limit.met for limit in result.expectations) else Exit.REGRESSION
