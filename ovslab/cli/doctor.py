"""`ovslab doctor`."""

import dataclasses
from typing import Annotated

import typer

from ovslab.cli import output
from ovslab.cli.options import Json, Pox
from ovslab.errors import Exit, MeasureError


def command(
    ovs: Annotated[
        str, typer.Option(metavar="BUILD", help="system, a built tree or an install prefix.")
    ] = "system",
    pox: Pox = None,
    noise: Annotated[
        bool, typer.Option(help="Run a few pairs of trials to gauge the noise.")
    ] = True,
    as_json: Json = False,
) -> None:
    """Say what this machine lacks and how to get it, and how small a change it can detect."""
    from ovslab.builds.projects.ovs.pythons import Pythons
    from ovslab.lab.checkup import Finding, examine
    from ovslab.lab.installation import Installation
    from ovslab.observers import leaks
    from ovslab.observers.profile import heap, perf
    from ovslab.runner.noise import measure_noise

    findings, measured = examine(ovs, pox), None
    if not Pythons(None).has(2):
        need = "absent; needed to build OVS 2.9 and older"
        findings.append(Finding("Python 2", "optional", need, "pyenv install 2.7"))
    if obstacle := perf.obstacle():
        findings.append(
            Finding("perf", "optional", f"{obstacle[0]}; profiles need it", obstacle[1])
        )
    else:
        findings.append(Finding("perf", "ok", "present"))
    if heap.home():
        findings.append(Finding("heaptrack", "ok", "present"))
    else:
        need = "absent; needed to name the stacks that allocate"
        findings.append(Finding("heaptrack", "optional", need, heap.INSTALL))
    if leaks.is_installed():
        findings.append(Finding("LeakSanitizer", "ok", "present"))
    else:
        need = "absent; a suite skips its searches for leaks"
        findings.append(Finding("LeakSanitizer", "optional", need, leaks.INSTALL))
    if noise and all(finding.status != "missing" for finding in findings):
        try:
            with output.progress() as progress:
                measured = measure_noise(Installation.find(ovs), progress)
        except MeasureError as error:
            findings.append(Finding("a trial", "missing", str(error)))
    for finding in findings:
        output.show(f"{finding.status:<9}{finding.subject:<17}{finding.detail}", as_json)
        if finding.fix:
            output.show(f"{'':<26}$ {finding.fix}", as_json)
    warnings = measured.warnings if measured else []
    if measured:
        output.show("\n".join(["", str(measured), *(f"warning: {w}" for w in warnings)]), as_json)
    ready = all(finding.status != "missing" for finding in findings)
    if as_json:
        checks = [dataclasses.asdict(finding) for finding in findings]
        figures = measured and dataclasses.asdict(measured)
        output.show_json("doctor", ready=ready, checks=checks, noise=figures, warnings=warnings)
    raise typer.Exit(Exit.OK if ready else Exit.CANNOT_MEASURE)
