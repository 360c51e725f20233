import os

import pytest
from hypothesis import settings

from ovslab.errors import OvslabError
from tests.support import browser

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

POX_HOME = os.environ.get("POX_HOME")


@pytest.fixture(scope="session", autouse=True)
def plain_environment():
    """Tests get POX, or a user behind `sudo`, only where they ask for it.

    That user could not read pytest's temporary folders, which are root's.
    """
    with pytest.MonkeyPatch.context() as patch:
        for name in ("POX_HOME", "SUDO_UID", "SUDO_GID", "SUDO_USER"):
            patch.delenv(name, raising=False)
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def debian_cache(tmp_path_factory):
    """For builds of Debian's source with --cflags=-O0, so that each file is compiled once."""
    return tmp_path_factory.mktemp("debian") / "cache"


@pytest.fixture
def pox_home():
    if not POX_HOME:
        pytest.skip("POX is on no package registry; set POX_HOME to a checkout of noxrepo/pox")
    return POX_HOME


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    browser.unopened.clear()
    yield
    if browser.unopened:
        end = pytest.fail if os.environ.get("CI") else pytest.skip
        end("Chromium is not installed, so its pages went unchecked; all else passed")


def pytest_collection_modifyitems(items):
    """Integration tests need a lab. CI installs all it takes, so there they fail instead."""
    integration = [item for item in items if item.path.parent.name == "integration"]
    if integration and not os.environ.get("CI") and (obstacle := _obstacle()):
        for item in integration:
            item.add_marker(pytest.mark.skip(reason=obstacle))


def _obstacle():
    from ovslab.lab.host.abilities import abilities
    from ovslab.lab.installation import Installation

    try:
        Installation.find()
        abilities()
    except OvslabError as error:
        return str(error)
    return None
