"""Puts a controller's build where an experiment says {build}."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ovslab.errors import InputError, MeasureError
from ovslab.lab.daemons import pox
from ovslab.lab.daemons.controllers import Instance
from ovslab.lab.installation import Companion
from ovslab.schema.controller import BUILD

WHERE_IT_GOES = (
    f"Put it in the controller's component, components, command or args, as in "
    f'`component: "{BUILD}/app.py"`. For POX itself, add --pox "{BUILD}".'
)


def is_used(instances: Sequence[Instance], named_pox: Path | None) -> bool:
    runs_pox = any(instance.spec.kind in ("auto", "pox") for instance in instances)
    return any(i.spec.uses_build for i in instances) or (runs_pox and pox.is_built(named_pox))


def put_in(
    instances: list[Instance], named_pox: Path | None, build: Companion | None
) -> tuple[list[Instance], Path | None]:
    if not is_used(instances, named_pox):
        return instances, named_pox
    if not build:
        raise InputError(
            f"{BUILD} stands for a controller's build, and none is named. "
            "Add --vary controller, or for `run`, --controller BUILD."
        )
    tree = str(build.path)
    for name in (component.name for i in instances for component in i.spec.loaded):
        if BUILD in name and not Path(name.replace(BUILD, tree)).exists():
            raise MeasureError(f"{build.label} has no {name.removeprefix(f'{BUILD}/')}.")
    filled = [replace(i, spec=i.spec.in_tree(tree)) for i in instances]
    return filled, named_pox and Path(str(named_pox).replace(BUILD, tree))
