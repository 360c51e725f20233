"""Translates the keys that format 1 saved: of trials, of a bisect and of a history's series."""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace
from importlib import resources
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ovslab.builds.builder import Builder
from ovslab.builds.cache import fingerprint
from ovslab.files import text_or_nothing
from ovslab.measure import keys
from ovslab.measure.keys import TrialKey, Variant
from ovslab.results.criterion import Criteria
from ovslab.results.store import JOURNAL
from ovslab.schema.experiment import IDLE_KEYS
from ovslab.suite.plan import Plan

_PURPOSES: dict[str, Any] = {
    "probe": "locating",
    "another step?": "another step",
    "does the lab work": "checking the lab",
}


def measured(old: dict[str, Any]) -> dict[str, Any]:
    """A journal's trial, whose `question` was prose: "confirming: 0: BASE HEAD Variant(…)"."""
    words, commits = re.sub(r"Variant\(.*\)", "", old["question"]).split(), old["commits"]
    purpose: Any = re.split("[:,]", old["question"])[0]
    named = [word for word in words if len(word) >= 40]
    others = [commit for commit in commits if commit not in named]
    base, head, *_ = [*others, *named] if purpose == "explaining" else [*named, *others, *commits]
    numbers = [word.strip(":") for word in words if word not in named and word[0].isdigit()]
    key = TrialKey(
        _PURPOSES.get(purpose) or purpose,
        base,
        head,
        Variant(**old["variant"]),
        int(numbers[0]) if numbers else 0,
        alone=words[-1] == "True",
    )
    kept = {name: old[name] for name in ("commits", "commit", "machine", "trial")}
    return {"key": key, "number": old["probe"], **kept}


def question(plan: Plan, criteria: Criteria) -> tuple[str, str]:
    """What a bisect's key held of its experiment and its criterion."""
    spec = {k: v for k, v in plan.dump(exclude_defaults=True).items() if k not in IDLE_KEYS}
    contents = b"".join(file.read_bytes() for file in plan.document.files)
    digest = hashlib.sha256(json.dumps(spec, sort_keys=True).encode() + contents)
    fields: Any = dict.fromkeys(["metric", "stat", "threshold_pct"], True)
    fields["info"] = {"label", "unit", "better"}
    flagged = (c.model_copy(update={"threshold_pct": criteria.flag_pct}) for c in criteria.asked)
    return digest.hexdigest()[:16], "".join(c.model_dump_json(include=fields) for c in flagged)


def earlier_series(store_folder: Path, plan: Plan, builder: Builder) -> Iterator[tuple[Path, str]]:
    """The folders that may hold its history, each with the name that its ledger would note."""
    then = keys.series_name(plan.spec_fingerprint, builder)
    for name in (series_name(plan, builder), then):
        if (store_folder / name).exists():
            yield store_folder / name, then
    if plan.experiment.lab.datapath == "netdev":
        # Some of our experiments came to state it. Only on that datapath did they keep to one CPU.
        lab = plan.experiment.lab.model_copy(update={"datapath": "auto"})
        unstated = replace(plan, experiment=plan.experiment.model_copy(update={"lab": lab}))
        folder = store_folder / keys.series_name(unstated.spec_fingerprint, builder)
        if '"lab_cpus":"one"' in text_or_nothing(folder / JOURNAL):
            yield folder, folder.name


def is_current(folder: Path, plan: Plan) -> bool:
    """Whether trials still hold whose key lacks the workload's version and further inputs."""
    try:
        measured_at = (folder / JOURNAL).stat().st_mtime
    except OSError:
        return False
    is_unedited = all(file.stat().st_mtime <= measured_at for file in plan.further_inputs)
    return plan.workload.work_version == 1 and is_unedited


def series_name(plan: Plan, builder: Builder) -> str:
    """It hashed the experiment with every default filled in, so newer keys are taken out."""
    known = json.loads(resources.files(__package__).joinpath("format_1_keys.json").read_text())

    def as_then(value: Any, dumped: Any) -> Any:
        if isinstance(value, BaseModel):
            then = known.get(type(value).__name__, " ".join(dumped)).split()
            kept = {*then, *value.model_dump(exclude_defaults=True)} & dumped.keys()
            return {key: as_then(getattr(value, key), dumped[key]) for key in kept}
        if isinstance(value, list):
            return list(map(as_then, value, dumped))
        if isinstance(value, dict):
            return {key: as_then(value.get(key), part) for key, part in dumped.items()}
        return dumped

    parts = {"topology": plan.network.topology, "workload": plan.workload}
    whole = as_then(plan.experiment, {k: v for k, v in plan.spec.items() if k not in parts})
    whole |= {name: as_then(part, plan.spec[name]) for name, part in parts.items()}
    spec = json.dumps({k: v for k, v in whole.items() if k not in IDLE_KEYS}, sort_keys=True)
    for file in plan.document.files:
        spec = spec.replace(json.dumps(str(file.resolve())), fingerprint(file.read_bytes().hex()))
    return f"series-{fingerprint(spec, builder.recipe.settings())[:12]}"
