"""JSON Schemas of experiments, suites and topologies, for editors."""

from typing import Any

from pydantic.json_schema import models_json_schema

from ovslab import workloads
from ovslab.schema.experiment import Experiment, TopologyChoice
from ovslab.schema.model import Model
from ovslab.schema.suite import SuiteFile
from ovslab.schema.topology import Topology

_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
_SCALAR = {"type": ["string", "number", "boolean"]}
_FILE = {"not": {"type": "object"}, "pattern": r"\.py$"}  # A workload of the user's own.
_IN_FILE = {"type": "object", "properties": {"kind": _FILE}, "required": ["kind"]}


def topology_schema() -> dict[str, Any]:
    return {**_DIALECT, **_any_scalar_as_text(Topology.model_json_schema())}


def suite_schema() -> dict[str, Any]:
    return {**_DIALECT, **_any_scalar_as_text(SuiteFile.model_json_schema())}


def experiment_schema() -> dict[str, Any]:
    kinds = {kind: model for kind in workloads.kinds() if (model := workloads.find(kind))}
    models: list[type[Model]] = [Experiment, TopologyChoice, Topology, *kinds.values()]
    references, schema = models_json_schema([(model, "validation") for model in models])
    reference = {model: ref for (model, _), ref in references.items()}
    definitions = schema["$defs"]
    for kind, model in kinds.items():
        options = definitions[reference[model]["$ref"].rpartition("/")[2]]
        options["properties"]["kind"] = {"const": kind}
        # A sweep may supply any key but `kind`, which only a ping can do without.
        options["required"] = [] if kind == "ping" else ["kind"]
    # The short forms that `Model.expand` reads.
    for name in ("Controller", "Limit", "Judge", "Upcalls"):
        definitions[name] = {"anyOf": [definitions[name], _SCALAR]}
    named = [reference[model] for model in kinds.values()]
    root = definitions.pop("Experiment")
    root["properties"] |= {
        "topology": {"anyOf": [reference[TopologyChoice], reference[Topology], {"type": "string"}]},
        "workload": {"anyOf": [*named, {"enum": list(kinds)}, _FILE, _IN_FILE]},
    }
    return {**_DIALECT, **_any_scalar_as_text({**root, "$defs": definitions})}


def _any_scalar_as_text(schema: Any) -> Any:
    """Where we want text we also take 500 or true, so an editor must not object to them."""
    if isinstance(schema, list):
        return [_any_scalar_as_text(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    widened = _SCALAR if schema.get("type") == "string" and "enum" not in schema else {}
    return {key: _any_scalar_as_text(value) for key, value in schema.items()} | widened
