"""Makes a run with a trial for each time that the measuring program was run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ovslab.errors import InputError, name_list
from ovslab.results.model import Metric, Run, Samples, Trial


@dataclass
class Session:
    line: int
    rates: list[float] = field(default_factory=list)
    loss_pct: float | None = None
    settings: dict[str, object] = field(default_factory=dict)  # As far as the output shows them.
    doubts: list[str] = field(default_factory=list)
    problem: str = ""  # Why it gave no rate.
    ports: tuple[int, int] | None = None  # Of its first connection: its own, then its peer's.


def run_of(
    sessions: list[Session], path: Path, program: str, metric: Mapping[str, Metric], skip: int
) -> Run:
    """`skip` leaves out the first rates of each session."""
    run = Run(name=path.stem, description=f"Read from {path.name}.", metric_info=dict(metric))
    problems = [
        f"{path}:{session.line}: {session.problem or 'a test without a rate. Run it again.'}"
        for session in sessions
        if not session.rates
    ]
    if len(problems) == len(sessions):
        raise InputError(next(iter(problems), f"{path}: holds no rate. Give all of its output."))
    run.warn(*(f"{problem} It is left out." for problem in problems))
    if not (sessions := [session for session in sessions if len(session.rates) > skip]):
        raise InputError(f"{path}: skipping {skip} samples leaves none. Lower --skip.")
    if any(session.loss_pct is not None for session in sessions):
        run.metric_info["loss_pct"] = Metric(label="loss", unit="%")
    run.add(*(_trial(session, run.main_metric, path, skip) for session in sessions))
    settings: dict[str, object] = {"kind": program}
    for name in dict.fromkeys(name for session in sessions for name in session.settings):
        values = list(dict.fromkeys(s.settings[name] for s in sessions if name in s.settings))
        if len(values) > 1:
            raise InputError(
                f"{path}: its tests differ in {name} ({name_list(map(str, values))}), so they "
                "have no rate in common. Split the file."
            )
        settings[name] = values[0]
    run.spec = {"workload": settings}
    return run


def _trial(session: Session, metric: str, path: Path, skip: int) -> Trial:
    samples = [Samples(metric=metric, values=session.rates[skip:])]
    if session.loss_pct is not None:
        samples.append(Samples(metric="loss_pct", values=[session.loss_pct]))
    warnings = [f"{path}:{session.line}: {doubt}" for doubt in session.doubts]
    return Trial(samples=samples, facts={"line": session.line}, warnings=warnings)
