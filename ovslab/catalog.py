"""Finds a name in the user's own folder first, then in the one we ship."""

from pathlib import Path

from ovslab.errors import InputError, suggest
from ovslab.files import user_path

_YAML = (".yaml.j2", ".yml.j2", ".yaml", ".yml")
SUFFIXES = {"experiments": _YAML, "topologies": _YAML, "bisect": _YAML, "controllers": (".py",)}


def shipped(folder: str) -> Path:
    """One of the five top folders: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).resolve().parent
    root = package / "shipped" if (package / "shipped").is_dir() else package.parent
    return root / folder


def entries(folder: str, near: Path | None = None) -> dict[str, Path]:
    """Every name in a catalog. `near` is the folder of the file that asks."""
    places = [Path(folder), shipped(folder)]
    if near and near.resolve().parent != shipped(folder).parent:
        places = [near / folder, near.parent / folder, *places]
    found: dict[str, Path] = {}
    for place in places:
        for path in sorted(place.glob("[!_.]*")):
            if path.name.lower().endswith(SUFFIXES[folder]) and path.is_file():
                found.setdefault(short_name(path), path)
    return dict(sorted(found.items()))


def short_name(path: Path) -> str:
    return Path(path.name.removesuffix(".j2")).stem


def find(folder: str, name: str, near: Path | None = None) -> Path:
    """The file for a catalog name or a path."""
    path = user_path(name)
    known = entries(folder, near)
    if name in known:
        return known[name]
    for candidate in [near / path, path] if near else [path]:
        if candidate.is_file():
            return candidate
    if len(path.parts) == 1 and "/" not in name:
        for entry, file in known.items():
            if name.lower() in (entry.lower(), file.name.lower()):
                return file
        if not path.suffix:
            raise InputError(f'no "{name}" among the {folder}. {suggest(name, known)}')
    raise InputError(f'no file "{name}". Check the path, or see `ovslab list` for catalog names.')
