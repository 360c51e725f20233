"""pytest fixtures: a running lab, and an assertion that a build is no slower than another.

pytest loads this in every project where ovslab is installed, so it imports nothing until used.
"""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import ovslab

if TYPE_CHECKING:
    from ovslab import Comparison, ComparisonTable, LiveLab


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("ovslab")
    group.addoption("--ovslab-head", default="system", metavar="BUILD", help="The OVS under test.")
    group.addoption(
        "--ovslab-base", default="system", metavar="BUILD", help="The OVS to compare it with."
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "ovslab(experiment, settings=[...]): the network of the ovslab_lab fixture"
    )


@pytest.fixture
def ovslab_lab(request: pytest.FixtureRequest) -> Iterator["LiveLab"]:
    """A fresh network for this test: that of its `ovslab` marker, or else of rtt_flows."""
    marker = request.node.get_closest_marker("ovslab")
    options = {
        "ovs": request.config.getoption("--ovslab-head"),
        **(marker.kwargs if marker else {}),
    }
    with ovslab.open_lab(*(marker.args if marker else ()), **options) as lab:
        yield lab


@pytest.fixture
def assert_no_regression(
    request: pytest.FixtureRequest, tmp_path: Path
) -> Callable[..., "Comparison | ComparisonTable"]:
    """Takes the arguments of `ovslab.ab`. Thin evidence fails too: it shows no absence."""

    def check(experiment: str | Path, **options: Any) -> "Comparison | ComparisonTable":
        __tracebackhide__ = True
        from ovslab.errors import Exit
        from ovslab.render.html import page_of, write_report

        builds = {side: request.config.getoption(f"--ovslab-{side}") for side in ("base", "head")}
        result = ovslab.ab(experiment, **{**builds, "out": tmp_path / "ovslab", **options})
        if result.interrupted:
            raise KeyboardInterrupt
        report = write_report(Path(str(result.path)))
        if result.exit_code != Exit.OK:
            page = page_of(report.parent)
            raise AssertionError(f"{page.badge.upper()}: {page.headline}\nreport: {report}")
        return result

    return check
