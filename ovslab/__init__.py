"""Find latency and upcall regressions in Open vSwitch.

An *experiment* names a topology, a controller and a workload. A *trial* runs it once on a fresh
network with fresh daemons. A *run* is several trials on one OVS *build*. The trial is the unit of
statistics, since the pings within one are not independent.

    base = ovslab.run("upcall_latency", ovs="~/ovs@v3.2.0")
    head = ovslab.run("upcall_latency", ovs="~/ovs@WORKTREE")
    print(ovslab.compare(base, head).verdict)

The names below are the public API; docs/python.md describes them. Each is imported on first use,
because every process of a lab imports this package.
"""

import importlib

TYPE_CHECKING = False  # Saves those processes from importing `typing`.
if TYPE_CHECKING:
    from ovslab.builds.options import BuildOptions
    from ovslab.commands.ab import ab
    from ovslab.commands.bisect import bisect
    from ovslab.commands.compare import compare
    from ovslab.commands.history import history
    from ovslab.commands.run import load, load_result, open_lab, run
    from ovslab.errors import InputError, MeasureError, OvslabError
    from ovslab.lab.lab import Lab
    from ovslab.results.bisection import Bisection
    from ovslab.results.comparison import Comparison, ComparisonTable
    from ovslab.results.history import History
    from ovslab.results.model import Measurement, Metric, Run, Samples
    from ovslab.results.suite_search import SuiteBisection, SuiteHistory
    from ovslab.results.sweep import Sweep
    from ovslab.runner.live import LiveLab
    from ovslab.suite.plan import Plan
    from ovslab.workloads.base import Workload

_EXPORTS = {
    "commands.run": ["load", "load_result", "open_lab", "run"],
    "builds.options": ["BuildOptions"],
    "errors": ["InputError", "MeasureError", "OvslabError"],
    "lab.lab": ["Lab"],
    "results.bisection": ["Bisection"],
    "commands.compare": ["compare"],
    "results.comparison": ["Comparison", "ComparisonTable"],
    "results.history": ["History"],
    "results.model": ["Measurement", "Metric", "Run", "Samples"],
    "results.sweep": ["Sweep"],
    "results.suite_search": ["SuiteBisection", "SuiteHistory"],
    "runner.live": ["LiveLab"],
    "suite.plan": ["Plan"],
    "commands.ab": ["ab"],
    "commands.bisect": ["bisect"],
    "commands.history": ["history"],
    "workloads.base": ["Workload"],
}
__all__ = [
    "Bisection", "BuildOptions", "Comparison", "ComparisonTable", "History", "InputError", "Lab",
    "LiveLab", "MeasureError", "Measurement", "Metric", "OvslabError", "Plan", "Run", "Samples",
    "SuiteBisection", "SuiteHistory", "Sweep", "Workload", "ab", "bisect", "compare", "history",
    "load", "load_result", "open_lab", "run",
]  # fmt: skip


def __getattr__(name: str) -> object:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"ovslab.{module}"), name)
    raise AttributeError(f"module 'ovslab' has no attribute {name!r}")
