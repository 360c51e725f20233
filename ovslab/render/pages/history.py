"""The page of a watched range."""

from pathlib import Path

from ovslab.render import history_charts, history_text
from ovslab.render.html import Page
from ovslab.render.pages.compare import HELPERS, TONES
from ovslab.results import store
from ovslab.results.history import History

_MOST_ROWS = 1000


def page(folder: Path) -> Page:
    result = store.load(folder, History)
    changes = [*result.changes, *result.doubts]
    context = {
        **HELPERS,
        "history_words": history_text,
        "history_charts": history_charts,
        "changes": changes,
        "rows": result.points[::-1][:_MOST_ROWS],
    }
    badge = history_text.badge(result)
    reports = dict.fromkeys(folder / change.report for change in changes)
    inside = (part for part in reports if folder.resolve() in part.resolve().parents)
    parts = [part for part in inside if store.is_result(part)]
    summary = history_text.summary(result)
    return Page("history.html.j2", result, summary, badge, TONES.get(badge, "good"), context, parts)
