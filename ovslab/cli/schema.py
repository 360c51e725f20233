"""`ovslab schema`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ovslab.cli import output
from ovslab.files import write_own_file


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")] = Path(),
) -> None:
    """Write JSON Schemas of experiments, suites and topologies, for your editor."""
    from ovslab.suite.schemas import experiment_schema, suite_schema, topology_schema

    makers = {"experiment": experiment_schema, "topology": topology_schema, "suite": suite_schema}
    for name, make in makers.items():
        text = json.dumps(schema := make(), indent=1) + "\n"
        write_own_file(out / f"{name}.schema.json", text, mark=f'"title": "{schema["title"]}"')
        output.show(str(out / f"{name}.schema.json"))
