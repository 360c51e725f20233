"""All the trials of an experiment on one build, saved as they finish."""

import contextlib
import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ovslab.files import write_file
from ovslab.lab.installation import Installation
from ovslab.lab.lab import Observer
from ovslab.observers.switch_counters import Coverage
from ovslab.progress import SILENT, Progress
from ovslab.results import store
from ovslab.results.model import Expectation, Run, Trial
from ovslab.results.sweep import Point, Sweep
from ovslab.runner.pairs import lone_trial
from ovslab.runner.side import Side, describe
from ovslab.suite.plan import Plan

_GIVE_UP_AFTER = 2  # Trials in a row that left nothing to look at.


def run_plan(
    plan: Plan,
    installation: Installation,
    out: Path | None = None,
    observers: Sequence[Observer] = (),
    progress: Progress = SILENT,
    command: str = "",
) -> Run | Sweep:
    """Ctrl-C ends it early: the result then holds the finished trials and is `interrupted`."""
    points = plan.points()
    sides = [Side(point, installation, (Coverage(), *observers)) for _, point in points]
    progress.say(f"{plan.name}: {describe(_merged([side.environment for side in sides]))}")
    folder = store.new_folder(plan.name, out)
    runs = [side.new_run() for side in sides]
    places = [folder / f"point-{n}" for n in range(1, len(runs) + 1)] if plan.is_sweep else [folder]

    interrupted = True  # Until it is over: a kill or a full disk leaves no time to say so.

    def save(index: int) -> None:
        run = runs[index]
        run.add()
        run.command, run.interrupted = command, interrupted
        run.expectations = [bound.judge(run) for bound in sides[index].plan.bounds]
        store.save(run, places[index])

    def whole() -> Run | Sweep:
        return _sweep(plan, [values for values, _ in points], runs) if plan.is_sweep else runs[0]

    def save_all() -> Run | Sweep:
        for index in range(len(runs)):
            save(index)
        result = whole()
        if isinstance(result, Sweep):
            result.save_samples(runs, folder)
        store.save(result, folder)
        return result

    for index, run in enumerate(runs):
        write_file(places[index] / "experiment.yaml", as_yaml(run.spec))
        save(index)
    with contextlib.suppress(KeyboardInterrupt):
        unsaved: list[int] = []
        for count, (index, trial) in enumerate(_trials(sides, runs, progress), 1):
            runs[index].append(trial)
            store.save_trial(runs[index].trials[-1], places[index])
            unsaved.append(index)
            if store.is_due(len(unsaved), count - len(unsaved)):
                for stale in set(unsaved):
                    save(stale)
                unsaved.clear()
                if plan.is_sweep:
                    store.save(whole(), folder)
        interrupted = False
        return save_all()
    interrupted = True
    return save_all()


def _trials(sides: list[Side], runs: list[Run], progress: Progress) -> Iterator[tuple[int, Trial]]:
    """A sweep's points take turns, so that a drifting machine does not bend its curve."""
    wanted = [side.plan.experiment.trials for side in sides]
    turns = [(n, i) for n in range(max(wanted)) for i, count in enumerate(wanted) if n < count]
    for done, (_, index) in enumerate(turns):
        recent = runs[index].trials[-_GIVE_UP_AFTER:]
        if sum(not trial.valid and not trial.samples for trial in recent) == _GIVE_UP_AFTER:
            continue
        progress.status(f"trial {done + 1} of {len(turns)}", done, len(turns))
        yield index, lone_trial(sides[index], progress)


def _merged(environments: list[dict[str, Any]]) -> dict[str, Any]:
    """Where a sweep's points differ, all their choices are named."""
    choices: dict[str, dict[str, Any]] = {}
    for environment in environments:
        for key, value in environment.items():
            choices.setdefault(key, {})[str(value)] = value
    return {k: " / ".join(c) if len(c) > 1 else next(iter(c.values())) for k, c in choices.items()}


def _sweep(plan: Plan, values: list[dict[str, Any]], runs: list[Run]) -> Sweep:
    first = runs[0]
    sweep = Sweep(
        name=plan.name,
        description=first.description,
        command=first.command,
        valid=all(run.valid for run in runs),
        interrupted=first.interrupted,
        environment=_merged([run.environment for run in runs]),
        network=runs[-1].network,
        featured=list(dict.fromkeys(name for run in runs for name in run.featured)),
        metric_info={name: info for run in runs for name, info in run.metric_info.items()},
    )
    warned: dict[str, list[str]] = {}
    for number, (chosen, run) in enumerate(zip(values, runs, strict=True), 1):
        point = Point(values=chosen, metrics=run.metrics, valid=run.valid, folder=f"point-{number}")
        point.facts = run.valid_trials[-1].facts if run.valid_trials else {}
        sweep.points.append(point)
        sweep.unrecovered += [point.label] * bool(run.unrecovered)
        for warning in run.warnings:
            warned.setdefault(warning, []).append(point.label)
        sweep.problems += [f"{point.label}: {problem}" for problem in run.problems]
        sweep.expectations += [
            Expectation(text=f"{point.label}: {e.text}", met=e.met) for e in run.expectations
        ]
        for name, count in run.counters.items():
            sweep.counters[name] = sweep.counters.get(name, 0) + count
    for warning, labels in warned.items():
        sweep.warn(warning if len(labels) == len(runs) else f"{warning} (At {'; '.join(labels)}.)")
    return sweep


def as_yaml(spec: dict[str, Any], width: int = 80) -> str:
    from ruamel.yaml import YAML

    text, writer = io.StringIO(), YAML(typ="safe", pure=True)
    writer.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    writer.width = width
    writer.dump(spec, text)
    return text.getvalue()
