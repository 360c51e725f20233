"""`ovslab schema`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ovslab.cli import output
from ovslab.files import write_file


def command(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write them.")] = Path(),
) -> None:
    """Write JSON Schemas of experiments and topologies, for your editor."""
    from ovslab.runner.schemas import experiment_schema, topology_schema

    for name, schema in (("experiment", experiment_schema()), ("topology", topology_schema())):
        write_file(out / f"{name}.schema.json", json.dumps(schema, indent=1) + "\n")
        output.show(str(out / f"{name}.schema.json"))
