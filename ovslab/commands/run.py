"""Runs an experiment on one build, opens its lab, and loads experiments and results."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ovslab.builds.options import BuildOptions
from ovslab.builds.resolve import resolve_side
from ovslab.commands.profiling import profile_run
from ovslab.commands.request import Request
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Observer
from ovslab.observers import capturing
from ovslab.render.html import page_of, write_report
from ovslab.results import store
from ovslab.results.model import Result, Run
from ovslab.results.sweep import Sweep
from ovslab.runner.live import LiveLab, live_lab
from ovslab.runner.run import run_plan
from ovslab.runner.side import Side
from ovslab.suite.plan import Plan, load_plan


def load(experiment: str | Path | Plan, settings: Sequence[str] = ()) -> Plan:
    """Read and check an experiment, by catalog name or path. Each setting is KEY=VALUE."""
    if isinstance(experiment, Plan):
        return experiment.with_settings(settings)
    return load_plan(experiment, settings)


def run(
    experiment: str | Path | Plan,
    *,
    ovs: str | Path = "system",
    kernel: str | Path | None = None,
    controller: str | Path | None = None,
    settings: Sequence[str] = (),
    explain: bool = False,
    pcap: bool = False,
    profile: bool = False,
    pox: str | Path | None = None,
    build: BuildOptions | None = None,
    out: str | Path | None = None,
) -> Run | Sweep:
    """Measure an experiment, and save the result with its report, as `ovslab run` does."""
    request = Request(build=build, pox=_path(pox), out=_path(out))
    plan, installation = (
        load(experiment, settings),
        resolve_side(str(ovs), controller, kernel, build),
    )
    result = run_on(plan, installation, request, capturing(explain, pcap), str(ovs) * profile)
    write_report(Path(str(result.path)))
    if result.interrupted:
        raise KeyboardInterrupt
    return result


def run_on(
    plan: Plan,
    installation: Installation,
    request: Request,
    observers: Sequence[Observer],
    profiled: str,
) -> Run | Sweep:
    """For a profile, `profiled` is the BUILD argument that the installation came from."""
    plan = replace(plan, pox=request.pox)
    result = run_plan(plan, installation, request.out, observers, request.progress, request.command)
    if profiled:
        profile_run(result, plan, installation, profiled, request)
    return result


def load_result(path: str | Path) -> Result:
    """A saved result of any kind, as the class that its command returns."""
    return page_of(store.result_folder(Path(path))).result


@contextlib.contextmanager
def open_lab(
    experiment: str | Path | Plan = "rtt_flows",
    *,
    ovs: str | Path = "system",
    settings: Sequence[str] = (),
    pox: str | Path | None = None,
    build: BuildOptions | None = None,
) -> Iterator[LiveLab]:
    """An experiment's network, running until the block ends. Its workload does not run."""
    _, plan = load(experiment, settings).points()[0]
    installation = resolve_side(str(ovs), None, None, build)
    with live_lab(Side(replace(plan, pox=_path(pox)), installation)) as lab:
        yield lab


def _path(text: str | Path | None) -> Path | None:
    return None if text is None else Path(text)
