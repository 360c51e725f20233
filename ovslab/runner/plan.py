"""An experiment that has passed every check and is ready to run on any build."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ovslab import catalog, workloads
from ovslab.errors import InputError, suggest
from ovslab.lab.installation import Installation
from ovslab.results.model import Metric
from ovslab.runner.expectations import Bound, read_bounds
from ovslab.spec import limits, loading
from ovslab.spec.document import Document
from ovslab.spec.experiment import Experiment
from ovslab.spec.fit import check_fit
from ovslab.spec.model import fold
from ovslab.spec.network import Network
from ovslab.workloads.base import Workload


@dataclass(frozen=True)
class Plan:
    name: str
    document: Document
    experiment: Experiment
    network: Network
    workload: Workload
    bounds: list[Bound]
    settings: tuple[str, ...] = ()  # The KEY=VALUE overrides that made it.

    @property
    def metrics(self) -> dict[str, Metric]:
        return self.workload.metrics()

    @property
    def is_sweep(self) -> bool:
        return bool(self.experiment.matrix)

    @property
    def spec(self) -> dict[str, Any]:
        """An experiment file that needs no catalog and no template, with every default filled."""
        return self._dump(exclude_none=True)

    def _dump(self, **options: Any) -> dict[str, Any]:
        spec = self.experiment.model_dump(mode="json", **options)
        spec["topology"] = self.network.topology.model_dump(mode="json", **options)
        spec["workload"] = self.workload.model_dump(mode="json", **options)
        return spec

    @property
    def fingerprint(self) -> str:
        """Equal for plans whose trials are alike, the contents of the files they name included.

        Saved searches are found by it, so defaults stay out: a new key must not change it.
        """
        apart = ("description", "trials", "expect", "control")
        spec = {k: v for k, v in self._dump(exclude_defaults=True).items() if k not in apart}
        digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode())
        for file in self.document.files:
            digest.update(file.read_bytes())
        return digest.hexdigest()[:16]

    def with_settings(self, settings: Iterable[str]) -> "Plan":
        settings = tuple(settings)
        if not settings:
            return self
        return _checked(self.name, _set(self.document, settings), self.settings + settings)

    def shortened(self) -> "Plan":
        return replace(self, workload=self.workload.shortened())

    def suited_to(self, *installations: Installation) -> "Plan":
        """Give it every build of a comparison, so that all are measured in the same way."""
        return replace(self, workload=self.workload.suited_to(*installations))

    def control(self) -> "Plan | None":
        """The twin that should not move, with the same overrides wherever they fit it."""
        if not self.experiment.control:
            return None
        twin = load_plan(catalog.find("experiments", self.experiment.control, self.document.folder))
        for setting in self.settings:
            if "install_flows" not in setting:  # That is how twins differ.
                try:
                    twin = twin.with_settings([setting])
                except InputError:
                    continue
        return twin

    def points(self) -> list[tuple[dict[str, Any], "Plan"]]:
        """A plan for each combination of the matrix; without one, just this plan."""
        matrix = self.experiment.matrix
        if not matrix:
            return [({}, self)]
        points = []
        for values in itertools.product(*matrix.values()):
            document = self.document
            for key, value in zip(matrix, values, strict=True):
                place = self.document.place("matrix", key)
                document = loading.with_setting(document, key, value, place)
            plan = _checked(self.name, document, self.settings)
            points.append((dict(zip(matrix, values, strict=True)), plan))
        return points


def load_plan(experiment: str | Path, settings: Iterable[str] = ()) -> Plan:
    """`experiment` is a catalog name or a path; each setting is KEY=VALUE."""
    path, settings = catalog.find("experiments", str(experiment)), tuple(settings)
    document = _set(loading.read_experiment(path), settings)
    if loading.is_topology(document):
        raise InputError(
            f"{path}: is a topology, not an experiment. "
            f"Run one on it: ovslab run rtt_noflows --set topology={path}"
        )
    return _checked(catalog.short_name(path), document, settings)


def _set(document: Document, settings: Iterable[str]) -> Document:
    for setting in settings:
        key, value = loading.parse_setting(setting)
        document = loading.with_setting(document, key, value, f"--set {setting}")
    return document


def _checked(name: str, document: Document, settings: tuple[str, ...]) -> Plan:
    document = replace(document, files=[])
    experiment = document.validate(Experiment)
    if math.prod(map(len, experiment.matrix.values())) > limits.SWEEP_POINTS:
        message = f"more than the limit of {limits.SWEEP_POINTS} combinations. List fewer values."
        raise document.error(message, "matrix")
    # A sweep stands for its first point, so a swept key needs no value of its own.
    first = document
    for key, values in experiment.matrix.items():
        first = loading.with_setting(first, key, values[0], document.place("matrix", key))
    workload = _workload(first)
    if workload.usual_topology and not first.get("topology"):
        place = first.place("workload")
        first = loading.with_setting(first, "topology", workload.usual_topology, place)
    network = loading.network_of(first)
    with document.blaming():
        check_fit(experiment, network, document.folder)
    with first.blaming("workload"):
        workload.check(experiment, network)
    with document.blaming("expect"):
        bounds = read_bounds(experiment.expect, workload.metrics())
    return Plan(name, document, experiment, network, workload, bounds, settings)


def _workload(document: Document) -> Workload:
    written = str(document.get("workload", "kind") or "ping")
    kind = written if workloads.find(written) else fold(written)
    if not (model := workloads.find(kind)):
        message = f'no workload "{written}". {suggest(written, workloads.kinds())}'
        raise document.error(message, "workload", "kind")
    place = document.place("workload", "kind")
    named = replace(document.with_value(("workload", "kind"), kind, place), files=document.files)
    return named.validate(model, "workload")
