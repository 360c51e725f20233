"""`ovslab shell`."""

from ovslab.builds.options import BuildOptions
from ovslab.cli import output
from ovslab.cli.build_options import with_build_options
from ovslab.cli.common import ExperimentName, Ovs, Pox, Settings


@with_build_options
def command(
    experiment: ExperimentName,
    ovs: Ovs = "system",
    settings: Settings = None,
    pox: Pox = None,
    *,
    build_options: BuildOptions,
) -> None:
    """Open Mininet's prompt in an experiment's lab."""
    from ovslab.builds.resolve import resolve_build
    from ovslab.runner.bench import Bench, RunOptions
    from ovslab.runner.plan import load_plan
    from ovslab.runner.prompt import open_prompt

    _, plan = load_plan(experiment, settings or []).points()[0]
    with output.progress() as progress:
        bench = Bench(plan, resolve_build(ovs, build_options, progress), RunOptions(pox))
        progress.say(f"{plan.name}: {bench.describe()}")
    open_prompt(bench)
