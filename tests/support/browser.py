"""Opens a report in Chromium and holds it to what every page must be."""

import atexit
import functools
import shutil

from playwright.sync_api import sync_playwright

from ovslab.render import flame

unopened = []
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@functools.cache
def _browser(chromium):
    """One for all tests, since it takes longer to start than to check a page."""
    playwright = sync_playwright().start()
    atexit.register(playwright.stop)
    return playwright.chromium.launch(executable_path=chromium, args=_FLAGS)


def in_browser(file):
    """Yields the Playwright page, at a phone's size, once the checks have passed.

    Without Chromium it yields nothing, so the rest of the test still runs. conftest.py then marks
    the test as skipped, if it has passed.
    """
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        unopened.append(file)
        return
    assert file.stat().st_size < (2_000_000 if 'class="flame"' in file.read_text() else 1_000_000)
    faults, requests = [], []
    with _browser(chromium).new_page(viewport={"width": 390, "height": 760}) as page:
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.resolve().as_uri())
        assert faults == []
        assert requests == [file.resolve().as_uri()]
        assert page.locator("img, iframe").count() == 0
        assert set(page.locator("script").all_text_contents()) <= {flame.script()}
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        answer = page.locator("h1").bounding_box()
        assert answer["y"] + answer["height"] < 760
        background = "getComputedStyle(document.body).backgroundColor"
        light = page.evaluate(background)
        page.emulate_media(color_scheme="dark")
        assert page.evaluate(background) != light
        yield page
