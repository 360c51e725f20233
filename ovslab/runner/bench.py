"""Makes trials of one plan on one build, each in a fresh lab."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from ovslab import interrupts, quiet
from ovslab.errors import MeasureError
from ovslab.lab import machine, pox, remote, trigger
from ovslab.lab.blueprint import decide
from ovslab.lab.fork_server import ForkServer
from ovslab.lab.guest.guest import lab_in_guest
from ovslab.lab.guest.setting import check_kernel
from ovslab.lab.installation import Installation
from ovslab.lab.observed import Observer
from ovslab.lab.placement import Placement
from ovslab.lab.sandbox import Box, Sandbox, sandbox
from ovslab.observers import leaks
from ovslab.progress import SILENT, Progress
from ovslab.results.model import Run, Trial
from ovslab.runner.pair import Group, Labs, run_labs
from ovslab.runner.plan import Plan
from ovslab.runner.trial import run_trial
from ovslab.schema.events import floor_ms, foresee


@dataclass(frozen=True)
class RunOptions:
    pox: Path | None = None
    observers: tuple[Observer, ...] = ()  # Besides those of every trial.


PLAIN = RunOptions()


def describe(environment: dict[str, Any]) -> str:
    """Each choice that a bench made, in one line."""
    choices = "{datapath} datapath, {delay} delay, controller: {controller}"
    choices += " ({controller_build})" * ("controller_build" in environment)
    choices += ", {priority} priority"
    choices += ", in a guest ({guest}) of {kernel_build}" * ("guest" in environment)
    return f"OVS {{ovs_version}} ({{ovs}}), {choices}".format(**environment)


def least_floor_ms(plan: Plan) -> float | None:
    """The workload's floor, or a lower one that an event brings about."""
    floor, events = plan.workload.floor_ms(plan.network), plan.experiment.events
    if floor is None or not any(event.changes for event in events):
        return floor
    states, pairs = foresee(events, plan.network), plan.workload.host_pairs(plan.network)
    return min([floor, *(floor_ms([state], *pair) for state in states for pair in pairs)])


class Bench:
    """Making one decides every `auto`, and raises MeasureError if the plan cannot run here."""

    def __init__(
        self,
        plan: Plan,
        installation: Installation,
        options: RunOptions = PLAIN,
        progress: Progress = SILENT,
    ) -> None:
        self.plan = plan = plan.suited_to(installation)
        self.installation = installation = plan.workload.programs_from(installation)
        self.options = options
        self.progress = progress
        experiment = plan.workload.adapt(plan.experiment, installation)
        leaks.require(experiment.ovs)
        # An event holds a lock of the kernel's, or a CPU, for which any lab abreast would wait.
        self.light = plan.workload.light and not experiment.events and not installation.kernel
        if installation.kernel and plan.workload.outside_command():
            raise MeasureError("a lab in a guest cannot run a command outside it.")
        self.blueprint = decide(experiment, plan.network, installation, options.pox, self.light)

    @property
    def serial(self) -> bool:
        """The kernel datapath spreads its upcalls over the CPUs, and a user's own choice stands."""
        blueprint = self.blueprint
        is_placed = blueprint.placement.cpus or any(cpus for _, cpus in blueprint.settings.pin)
        is_spread = blueprint.network.switches and blueprint.datapath == "kernel"
        return self.plan.workload.serial and not is_placed and not is_spread

    @property
    def environment(self) -> dict[str, Any]:
        blueprint, installation = self.blueprint, self.installation
        is_pox_fixed = not pox.is_built(self.options.pox)
        return {
            "ovs": installation.label,
            "ovs_version": installation.version,
            **({"ovs_source": installation.source} if installation.source else {}),
            "datapath": blueprint.datapath,
            "delay": blueprint.delay,
            "controller": blueprint.controller_kind,
            **(pox.describe(blueprint.pox) if blueprint.pox and is_pox_fixed else {}),
            **blueprint.placement.environment,
            **machine.describe(),
            **(blueprint.guest.environment if blueprint.guest else {}),
            **{f"{role}_build": one.label for role, one in installation.companions.items()},
            **{f"{role}_source": one.source for role, one in installation.companions.items()},
            "ovslab": _our_version(),
        }

    def new_run(self) -> Run:
        """A run with no trials yet."""
        plan = self.plan
        run = Run(
            name=plan.name,
            description=plan.experiment.description,
            floor_ms=least_floor_ms(plan),
            environment=self.environment,
            metric_info=plan.metrics,
            spec=plan.spec,
            network=plan.network.drawing(plan.workload.host_pairs(plan.network)),
            trials=[],
        )
        run.warn(*self.installation.warnings, *self.blueprint.notes)
        if (
            any(observer.needs_frames for observer in self.options.observers)
            and not plan.workload.explainable
        ):
            run.warn(f"--explain splits up pings, and {plan.workload.kind} sends none.")
        return run

    def trial(self) -> Trial:
        """A trial that broke comes back invalid, with its problems."""

        def run() -> Trial:
            with quiet.measuring(self.progress), Labs(Group([self])) as labs:
                return run_labs([labs])[0][0]

        return interrupts.again_after_suspension(run)

    def checked(self, trial: Trial) -> Trial:
        if trial.valid and (problem := self._unexpected_upcalls(trial)):
            trial.valid, trial.problems = False, [problem]
        return trial

    def _unexpected_upcalls(self, trial: Trial) -> str | None:
        if not (wanted := self.plan.experiment.upcalls):
            return None
        if not trial.values("upcalls"):
            return "the experiment states its upcalls, but this OVS does not count them."
        count = sum(trial.values("upcalls"))
        each = count / (trial.work or 1)
        if each >= wanted.min and (wanted.max is None or each <= wanted.max):
            return None
        bound = f"at least {wanted.min:g}" if each < wanted.min else f"at most {wanted.max:g}"
        return (
            f"the switch made {count:,.0f} upcalls, {each:.3g} for each unit of work, where the "
            f"experiment states {bound}. So it did not measure the path that it is meant to."
        )

    @property
    def setup_seconds(self) -> float:
        """A backstop: every step of the set-up has a shorter deadline of its own."""
        blueprint = self.blueprint
        specs = [instance.spec for instance in blueprint.controllers]
        startup = max((spec.startup + spec.settle + 10 * spec.delay for spec in specs), default=0)
        flows = sum(map(len, blueprint.static.flows.values()))
        size = 3 * len(blueprint.network.links) + flows / 500
        return 8 * blueprint.settings.patience + 2 * startup + size

    def trial_lab(
        self,
        *arguments: object,
        shared: Sequence[int],
        placement: Placement,
        server: ForkServer | None,
    ) -> contextlib.AbstractContextManager[Box]:
        """Where `run_trial` runs: in a guest, if the side has a kernel."""
        blueprint = self.blueprint
        if not blueprint.guest:
            if server:
                modules = run_trial.__module__, type(self.plan.workload).__module__
                server.modules.update(name for name in modules if name.startswith("ovslab."))
            return self.lab(
                run_trial, *arguments, shared=shared, placement=placement, server=server
            )
        check = functools.partial(check_kernel, blueprint.datapath, blueprint.delay)
        favoured = placement.priority != "normal"
        return lab_in_guest(
            blueprint.guest.image, check, run_trial, blueprint, *arguments, favoured=favoured
        )

    @contextlib.contextmanager
    def lab(
        self,
        function: Callable[..., None],
        *arguments: object,
        terminal: bool = False,
        shared: Sequence[int] = (),
        placement: Placement | None = None,
        server: ForkServer | None = None,
    ) -> Iterator[Sandbox]:
        """Run `function(connection, blueprint, *arguments)` in a sandbox.

        It inherits the `shared` descriptors. Only a lab that is given a `placement` is favoured.
        """
        with contextlib.ExitStack() as stack:
            instances = [
                replace(i, forwarder=stack.enter_context(remote.forwarder(i.spec.address)))
                if i.spec.address
                else i
                for i in self.blueprint.controllers
            ]
            descriptors = [i.forwarder for i in instances if i.forwarder is not None]
            placement = placement or Placement()
            blueprint = replace(self.blueprint, controllers=instances, placement=placement)
            if command := self.plan.workload.outside_command():
                descriptors.append(stack.enter_context(trigger.standing_by(command)))
                blueprint = replace(blueprint, trigger=descriptors[-1])
            how: dict[str, Any] = {"descriptors": [*descriptors, *shared], "terminal": terminal}
            favoured = placement.priority != "normal"
            yield stack.enter_context(
                sandbox(function, blueprint, *arguments, **how, favoured=favoured, server=server)
            )


def _our_version() -> str:
    try:
        return version("ovslab")
    except PackageNotFoundError:
        return "unknown"
