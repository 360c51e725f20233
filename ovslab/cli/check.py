"""`ovslab check`."""

from typing import Annotated

import typer

from ovslab.cli import output
from ovslab.cli.options import Json, Settings


def command(
    file: Annotated[str, typer.Argument(help="An experiment, suite or topology, or its name.")],
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Validate an experiment, a suite or a topology without running it.

    For a topology, --set gives its template's variables.
    """
    from ovslab.suite.checking import check_file

    if not isinstance(checked := check_file(file, settings or []), tuple):
        names = [plan.name for plan in checked.plans]
        if as_json:
            return output.show_json("check", experiments=names)
        return output.show(f"{file}: ok. experiments: {len(names)} ({', '.join(names)})")
    network, floor = checked
    counts = {name: len(getattr(network, name)) for name in ("switches", "hosts", "links")}
    blocked = [list(network.links[index].ends) for index in network.blocked]
    if as_json:
        return output.show_json("check", **counts, floor_ms=floor, blocked=blocked)
    line = f"{file}: ok. " + ", ".join(f"{name}: {count}" for name, count in counts.items())
    output.show(line + (f"; floor RTT {floor:g} ms" if floor is not None else ""))
    if blocked:
        output.show("blocked, to break loops: " + ", ".join(f"{a} – {b}" for a, b in blocked))
