"""Runs one trial, from inside its sandbox."""

import os
import threading
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import NoReturn

from ovslab.errors import MeasureError, OvslabError, StepFailed
from ovslab.lab.config import LabConfig
from ovslab.lab.lab import Lab, Observer
from ovslab.lab.observed import Observed
from ovslab.lab.sandbox.priority import Placement
from ovslab.lab.turns import Peer
from ovslab.observers import of_every_trial
from ovslab.results.model import Measurement, Samples, Trial
from ovslab.workloads.base import Workload

_WATCH_SECONDS = 0.237  # No multiple of a usual interval, so that it keeps step with no probe.
_reporting = threading.Lock()
# Now, so that labs which are forked need not each build them.
for _model in (Measurement, Observed, Samples, Trial):
    _model.model_rebuild()


def run_trial(
    caller: Connection,
    config: LabConfig,
    workload: Workload,
    observers: Sequence[Observer],
    peer: Peer | None,
) -> None:
    """Each stage waits for the caller's word, so that no lab starts or ends while another samples.

    Making or removing an interface holds a lock of the kernel's for which every switch waits.
    First it brings the lab up and sends None. Given its `Slot`, it samples and sends the `Trial`.
    When the caller hangs up, it ends. A lab that does not come up sends its broken `Trial` at once.
    """
    caller.recv()
    lab = Lab(config, [*of_every_trial(config.ovs), *observers], peer)
    lab.priority.watch = threading.Thread(target=_watch, args=(caller, lab), daemon=True)
    lab.priority.watch.start()
    try:
        start = time.monotonic()
        lab.start(workload.host_pairs(lab.network))
        setup = time.monotonic() - start
        with _reporting:
            caller.send(None)
        lab.take(caller.recv())
        lab.next_round()
        trial, measured = Trial(), workload.measure(lab)
        for observer in lab.observers:
            observer.finish(lab)
        own = workload.metrics()
        lab.observed.samples = [s for s in lab.observed.samples if s.metric not in own]
        trial.absorb(lab.observed)
        trial.absorb(measured)
        name, main = next(iter(own.items()))
        if trial.work is None and main.better == "higher" and (rates := trial.values(name)):
            trial.work = sum(rates) / len(rates) * lab.observed.seconds
        trial.seconds = {"setup": round(setup, 3), "sampling": round(lab.observed.seconds, 3)}
        share = lab.observed.cpu_seconds / max(lab.observed.seconds, 1e-3)
        trial.cpu_share = max(share, lab.priority.starved_at, float(lab.turns.runs_on))
        if lab.priority.starved_at:
            trial.environment = Placement("high").environment
            trial.warnings.append("The lab kept a CPU busy, so it gave up its real-time priority.")
        if lab.turns.slot.cpu is not None:
            trial.environment |= {"lab_cpus": "one"}  # Which one differs from pair to pair.
    except OvslabError as error:
        step = error.step if isinstance(error, StepFailed) else None
        trial = Trial(problems=[str(error)], failed_step=step)
    except Exception as error:
        problem = f"the trial crashed: {error!r}. Its traceback is in crash.log."
        trial = Trial(problems=[problem], logs={"crash.log": traceback.format_exc()})
    _finish(caller, lab, trial)


def _watch(caller: Connection, lab: Lab) -> None:
    """Ends the trial as soon as a daemon dies, rather than at the end of a long sampling."""
    try:
        while True:
            time.sleep(_WATCH_SECONDS)
            lab.priority.keep_safe()
            lab.processes.check()
            if lab.turns.has_hung():
                raise MeasureError("the lab hung: its turns took longer than its workload allows.")
    except MeasureError as error:
        lab.priority.release()
        _finish(caller, lab, Trial(problems=[str(error)]))


def _finish(caller: Connection, lab: Lab, trial: Trial) -> NoReturn:
    with _reporting:  # Never released: the first to finish speaks for the trial.
        try:
            try:
                lab.processes.check()
            except MeasureError as death:  # The cause of whatever else went wrong.
                trial.problems, trial.failed_step = [str(death)], None
            trial.valid = not trial.problems
            trial.logs |= lab.processes.logs()
            lab.turns.leave()
            caller.send(trial)
            caller.poll(None)
            lab.stop()
        except Exception:
            traceback.print_exc()
        os._exit(0)
