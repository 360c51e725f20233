"""Where an imported topology is saved."""

import itertools
import re
from pathlib import Path

from ovslab import catalog
from ovslab.errors import InputError
from ovslab.files import user_path, write_file


def save_topology(text: str, source: Path, out: Path | None) -> Path:
    """`out` is a YAML file, which is replaced, or a folder, in which no file ever is."""
    folder = user_path(out or "topologies")
    is_yaml = folder.name.lower().endswith(catalog.SUFFIXES["topologies"])
    if out and not folder.is_dir() and (is_yaml or folder.exists()):
        if folder.exists() and source.exists() and folder.samefile(source):
            raise InputError(f"{out}: is the file to import. Give --out another name.")
        write_file(folder, text)
        return folder
    stem = re.sub(r"[\W_]+", "_", source.stem.replace("=", "")).strip("_")[:80] or "topology"
    # A file named like one of ours would take its place in every experiment.
    ours = {catalog.short_name(path) for path in catalog.shipped("topologies").glob("*.j2")}
    stem += "_imported" * (stem in ours)
    for name in itertools.chain([stem], (f"{stem}_{n}" for n in itertools.count(2))):
        path = folder / f"{name}.yaml"
        if not any(folder.glob(f"{name}.y*ml*")):
            write_file(path, text)
            break
        if path.is_file() and path.read_bytes() == text.encode():
            break
    return path
