"""The base of every model that users fill in, and the field types that they share."""

import re
import shlex
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from ovslab import units
from ovslab.errors import suggest
from ovslab.files import user_path


class Invalid(ValueError):
    """A fault at a key path, relative to the model that raises it."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path


def fold(key: object) -> str:
    """Keys and fixed choices match whatever their letter case, and with - for _."""
    return str(key).strip().lower().replace("-", "_").replace(" ", "_")


class Model(BaseModel):
    """Frozen once valid. Unknown keys are errors, and an empty value means the default."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )

    @classmethod
    def expand(cls, data: Any) -> Any:
        """Turn a short form, such as a bare name, into a mapping."""
        return data

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        data = cls.expand(data)
        if not isinstance(data, dict):
            return data
        tidy: dict[str, Any] = {}
        for key, value in data.items():
            name = fold(key)
            if name not in cls.model_fields:
                raise Invalid(f"unknown key. {suggest(key, cls.model_fields)}", key)
            if name in tidy:
                raise Invalid(f'duplicate of the key "{name}". Keep one.', key)
            if _has_truth_value(value) and _is_numeric(cls.model_fields[name].annotation):
                raise Invalid("must be a number, not true or false. Write one.", key)
            if value is not None:
                tidy[name] = _choice(value, cls.model_fields[name].annotation)
        return tidy


def _has_truth_value(value: Any) -> bool:
    return any(isinstance(part, bool) for part in as_list(value))


def _is_numeric(annotation: Any) -> bool:
    """Pydantic would read true as 1 there."""
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _is_numeric(parts[0])
    if origin in (None, Literal):
        return annotation in (int, float)
    return all(_is_numeric(part) for part in parts if part not in (type(None), Ellipsis))


def _choice(value: Any, annotation: Any) -> Any:
    for option in (annotation, *typing.get_args(annotation)):
        if typing.get_origin(option) is Literal:
            for choice in typing.get_args(option):
                if fold(choice) == fold(value):
                    return choice
    return value


def _text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and "\0" in value:
        raise ValueError("holds a NUL character. Delete it.")
    return value


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def find_file(path: Path, info: ValidationInfo) -> Path:
    context = info.context or {}
    for candidate in (context.get("folder", Path()) / user_path(path), user_path(path)):
        if candidate.is_file():
            context.get("files", []).append(candidate)
            return candidate.resolve()
    raise ValueError(f'no file "{path}" beside this one or in the current folder.')


_SCRIPT = re.compile(r"(?:\.\.?/|~/).+|[^\s=]+\.(?:py|sh|bash|pl|rb|lua)")
_SHELL_WORDS = {"|", "||", "&", "&&", ">", ">>", "<", "2>&1", "2>", "&>"}


def _with_scripts_found(words: list[str], info: ValidationInfo) -> list[str]:
    """Scripts are found beside the experiment, and an edit to one makes it another experiment."""
    if not words:
        raise ValueError("is empty. Name a program and its arguments.")
    if operator := next((word for word in words if word in _SHELL_WORDS), None):
        raise ValueError(f'no shell reads it, so "{operator}" has no effect. Use sh -c "…".')
    resolved = list(words)
    for index, word in enumerate(words):
        # Other paths may be the program's output, which changes with every run.
        is_program = index == 0 and "/" in word and not word.startswith("/")
        if is_program or (index > 0 and _SCRIPT.fullmatch(word)):
            try:
                resolved[index] = str(find_file(Path(word), info))
            except (ValueError, OSError):
                if is_program:
                    raise ValueError(f'no file "{word}" beside this one or here.') from None
    return resolved


def _quantity(pattern: str) -> WithJsonSchema:
    return WithJsonSchema({"type": ["string", "number"], "examples": [pattern]})


def _written(show: Callable[[float], str]) -> PlainSerializer:
    return PlainSerializer(show, return_type=str)


Text = Annotated[str, BeforeValidator(_text)]
# Seconds, bits per second and percent, written with their units.
Duration = Annotated[
    float, BeforeValidator(units.parse_duration), _written(units.format_duration), _quantity("5ms")
]
Rate = Annotated[
    float, BeforeValidator(units.parse_rate), _written(units.format_rate), _quantity("10Mbit")
]
Percent = Annotated[
    float,
    Field(le=100),
    BeforeValidator(units.parse_percent),
    _written(lambda percent: f"{percent:.12g}%"),
    _quantity("0.5%"),
]
# A program and its arguments. Text is split into words; no shell ever reads it.
Command = Annotated[
    list[Text], BeforeValidator(_words, json_schema_input_type=str | list[str | float])
]
# One whose scripts are found beside the experiment. An edit to one makes it another experiment.
ProgramCommand = Annotated[Command, AfterValidator(_with_scripts_found)]
# A file that exists, found beside the file that names it or else in the current folder.
UserFile = Annotated[Path, AfterValidator(find_file)]
