"""A workload in a user's Python file: loading it, sending it to a lab, and placing its faults."""

import contextlib
import copyreg
import functools
import hashlib
import inspect
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from ovslab.errors import InputError, MeasureError, OvslabError, name_list
from ovslab.files import read_bytes
from ovslab.results.model import Measurement, Metric
from ovslab.schema import limits
from ovslab.schema.document import Document
from ovslab.schema.model import Invalid, UserFile
from ovslab.workloads.base import Workload

_HOOKS = [name for name, member in vars(Workload).items() if inspect.isfunction(member)]
# How a hook reports bad options. From any other, these are faults of the file.
_REFUSALS = {"model_validate": (ValidationError,), "check": (Invalid,)}


def locate(name: str, document: Document) -> Path:
    """It becomes one of the document's files, which make its identity and travel with it."""
    with document.blaming("workload", "kind"):
        context = {"folder": document.folder, "files": document.files}
        found: Path = TypeAdapter(UserFile).validate_python(name, context=context)
    return found


def load(path: Path) -> type[Workload]:
    """Runs the file. Each of its later faults becomes an error with its file and line."""
    source, modules = read_bytes(path, limits.FILE_BYTES), set(sys.modules)
    before = list(sys.path), sys.dont_write_bytecode
    try:
        return _load(path, source)
    finally:
        # The next experiment's folder may have other modules of the same names.
        sys.path[:], sys.dont_write_bytecode = before
        for name in set(sys.modules) - modules:
            if _is_beside(path, getattr(sys.modules[name], "__file__", None), name):
                del sys.modules[name]


def _is_beside(path: Path, file: str | None, module: str) -> bool:
    top = path.parent / module.partition(".")[0]
    return bool(file and (Path(file).is_relative_to(top) or Path(file) == top.with_suffix(".py")))


def _load(path: Path, source: bytes) -> type[Workload]:
    sys.path.append(str(path.parent))  # Last, so that a stray random.py there hides nothing.
    sys.dont_write_bytecode = True  # It would be root's, in the user's folder.
    if b"\0" in source:
        raise InputError(f"{path}: Python cannot read its encoding. Save it as UTF-8.")
    module = types.ModuleType(f"workload_{hashlib.sha256(bytes(path) + source).hexdigest()[:16]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    with _placing_faults(path, InputError):
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
        found = _workload_in(module, path)
        found.model_rebuild()
    guarded = _guarded(found, path)
    # The lab gets the text that was checked, whatever becomes of the file meanwhile.
    copyreg.pickle(guarded, lambda one: (_restore, (path, source, one.model_dump(mode="json"))))
    return guarded


def _restore(path: Path, source: bytes, options: dict[str, Any]) -> Workload:
    return _load(path, source).model_validate(options)


def _workload_in(module: types.ModuleType, path: Path) -> type[Workload]:
    def is_workload(member: object) -> bool:
        return isinstance(member, type) and issubclass(member, Workload)

    own = {m for m in vars(module).values() if is_workload(m) and m.__module__ == module.__name__}
    last = [one for one in own if not own.intersection(one.__subclasses__())]
    if hasattr(module, "WORKLOAD"):
        last = list(filter(is_workload, [module.WORKLOAD]))
    if not last:
        raise InputError(f"{path}: has no workload. Write a subclass of ovslab.Workload in it.")
    if len(last) > 1:
        names = name_list(sorted(one.__name__ for one in last))
        raise InputError(f"{path}: has several workloads: {names}. Add `WORKLOAD = ` and one name.")
    found: type[Workload] = last[0]
    if missing := sorted(found.__abstractmethods__):
        raise InputError(f"{path}: the class {found.__name__} must define {name_list(missing)}.")
    return found


def _guarded(found: type[Workload], path: Path) -> type[Workload]:
    def guard(name: str, hook: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(hook)
        def guarded(*arguments: Any, **keywords: Any) -> Any:
            kind = MeasureError if name == "measure" else InputError
            with _placing_faults(path, kind, _REFUSALS.get(name, ())):
                answer = hook(*arguments, **keywords)
            if wanted := _wanted_instead(name, answer):
                raise kind(f"{_place(hook)}: {name} must return {wanted}, not {answer!r:.60}.")
            return answer

        return guarded

    members: dict[str, Any] = {name: guard(name, getattr(found, name)) for name in _HOOKS}
    validate = guard("model_validate", inspect.getattr_static(found, "model_validate").__func__)
    members["model_validate"] = classmethod(validate)
    for name, member in vars(Workload).items():
        if isinstance(member, property) and isinstance(own := getattr(found, name), property):
            members[name] = property(guard(name, own.__get__))
    return type(found.__name__, (found,), members | {"__module__": found.__module__})


def _wanted_instead(hook: str, answer: object) -> str | None:
    if hook == "metrics":
        metrics = list(answer.values()) if isinstance(answer, dict) else []
        is_right = metrics and all(isinstance(metric, Metric) for metric in metrics)
        return None if is_right else "a dict of at least one Metric"
    if hook == "longest_seconds" and not isinstance(answer, int | float):
        return "a number"
    return "a Measurement" if hook == "measure" and not isinstance(answer, Measurement) else None


def _place(function: Callable[..., Any]) -> str:
    return f"{function.__code__.co_filename}:{function.__code__.co_firstlineno}"


@contextlib.contextmanager
def _placing_faults(
    path: Path, kind: type[OvslabError], passing: tuple[type[Exception], ...] = ()
) -> Iterator[None]:
    """The place is the innermost line in the file itself or in a module beside it."""
    try:
        yield
    except OvslabError:
        raise
    except passing:
        raise
    except SyntaxError as error:
        raise kind(f"{error.filename}:{error.lineno or 1}: {error.msg}. Correct it.") from None
    except (Exception, SystemExit) as error:
        places = [
            f"{file}:{line}"
            for frame, line in traceback.walk_tb(error.__traceback__)
            if (file := frame.f_code.co_filename) == str(path)
            or (
                _is_beside(path, file, frame.f_globals.get("__name__", ""))
                and not frame.f_globals["__name__"].startswith("ovslab.")
            )
        ]
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        raise kind(f"{places[-1] if places else path}: {cause}") from None
