"""`ovslab-step`: judges one commit for `git bisect run`, in git's exit codes."""

import sys
import traceback
from pathlib import Path

import typer

from ovslab.builds.options import BuildOptions
from ovslab.cli import output
from ovslab.cli.build_options import with_build_options
from ovslab.cli.common import ExperimentName, Pox, Settings
from ovslab.cli.judging import MaxPairs, MetricName, Stat, Threshold
from ovslab.errors import OvslabError
from ovslab.stats.verdict import AB_PAIRS

CODES = {"good": 0, "bad": 1, "skip": 125}
ABORT = 128  # Git takes any lower code for a verdict.


def main() -> None:
    marks = []

    @with_build_options
    def command(
        experiment: ExperimentName,
        settings: Settings = None,
        metric: MetricName = None,
        stat: Stat = None,
        threshold: Threshold = None,
        max_pairs: MaxPairs = AB_PAIRS,
        pox: Pox = None,
        *,
        build_options: BuildOptions,
    ) -> None:
        """Compare the commit under test with the good end.

        git bisect run ovslab-step rtt_noflows
        """
        from ovslab.results.criterion import Criterion
        from ovslab.runner.plan import load_plan
        from ovslab.search.git_step import judge_commit

        plan = load_plan(experiment, settings or [])
        criterion = Criterion.choose(plan.metrics, metric, stat, threshold)
        with output.progress() as progress:
            mark, reason = judge_commit(
                Path(), plan, criterion, max_pairs, build_options, pox, progress
            )
        output.show(f"{mark}: {reason}")
        marks.append(mark)

    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.command()(command)
    try:
        app(prog_name="ovslab-step")
    except SystemExit as ending:
        if marks:
            sys.exit(CODES[marks[0]])
        if not ending.code:  # --help
            raise
    except OvslabError as error:
        output.show(str(error), to_stderr=True)
    except Exception:
        traceback.print_exc()
    sys.exit(ABORT)
