"""The page of one comparison."""

from pathlib import Path
from typing import Any, Literal

from ovslab.render import verdict_text
from ovslab.render.html import Page
from ovslab.render.verdict_charts import trials_chart
from ovslab.results import store
from ovslab.results.comparison import Comparison

TONES: dict[str, Literal["good", "bad", "unsure"]] = {
    "regression": "bad",
    "failed": "bad",
    "inconclusive": "unsure",
    "improvement": "good",
    "same": "good",
}
# What the macros of verdict.html.j2 need.
HELPERS: dict[str, Any] = {"words": verdict_text, "trials_chart": trials_chart, "TONES": TONES}


def page(folder: Path) -> Page:
    result = store.load(folder, Comparison)
    word = verdict_text.verdict_word(result)
    headline = verdict_text.figures_text(result)
    return Page("compare.html.j2", result, headline, word, TONES[word], HELPERS)
