"""Writes a saved result's `report.html`: one file that needs no network.

A result of kind K gets its page from `pages/K.py`, whose `page(folder)` returns a `Page`.
Templates are in `reports/`; they draw charts as they are rendered, so a `Page` alone is cheap.
"""

import functools
import importlib
import importlib.util
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from jinja2 import FileSystemLoader, StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from ovslab import catalog, units
from ovslab.errors import InputError
from ovslab.files import write_file
from ovslab.render import breakdown, charts, drawing
from ovslab.results import store
from ovslab.results.model import Result


@dataclass(frozen=True)
class Page:
    template: str
    result: Result
    headline: str  # The answer, in a sentence.
    badge: str = ""  # A word in front of it.
    tone: Literal["good", "bad", "unsure", "plain"] = "plain"
    context: dict[str, Any] = field(default_factory=dict)
    parts: list[Path] = field(default_factory=list)  # Results that it links to; they get pages too.
    files: dict[str, str] = field(default_factory=dict)  # Texts to write beside it, by name.


def page_of(folder: Path) -> Page:
    kind = str(store.read_document(folder)["kind"])
    module = f"ovslab.render.pages.{kind}"
    if not kind.isidentifier() or not importlib.util.find_spec(module):
        raise InputError(
            f'{folder}: we have no page for a result of kind "{kind}". Upgrade ovslab.'
        )
    page: Page = importlib.import_module(module).page(folder)
    return page


def write_report(path: Path) -> Path:
    folder = store.result_folder(path)
    page = page_of(folder)
    for part in page.parts:
        write_report(part)
    for name, text in {**page.files, "report.html": render(page)}.items():
        write_file(folder / name, text)
    return folder / "report.html"


def render(page: Page) -> str:
    return render_template(page.template, page=page, result=page.result, **page.context)


def render_template(template: str, **context: Any) -> str:
    return _environment(Path.cwd()).get_template(template).render(context)


@functools.cache
def _environment(users: Path) -> SandboxedEnvironment:
    environment = SandboxedEnvironment(
        loader=FileSystemLoader([users / "reports", catalog.shipped("reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": units.format_number, "quantity": units.format_quantity}
    environment.globals |= {
        "cdf": charts.cdf,
        "scatter": charts.scatter,
        "plot": charts.plot,
        "lay_out": drawing.lay_out,
        "STAGES": breakdown.STAGES,
        "mean_hops": breakdown.mean_hops,
    }
    return environment
