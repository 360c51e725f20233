"""`ovslab shell`."""

from ovslab.cli import output
from ovslab.cli.common import ExperimentName, Ovs, Pox, Settings


def command(
    experiment: ExperimentName, ovs: Ovs = "system", settings: Settings = None, pox: Pox = None
) -> None:
    """Open Mininet's prompt in an experiment's lab."""
    from ovslab.builds.resolve import resolve_build
    from ovslab.runner.bench import Bench, RunOptions
    from ovslab.runner.plan import load_plan
    from ovslab.runner.prompt import open_prompt

    _, plan = load_plan(experiment, settings or []).points()[0]
    with output.progress() as progress:
        bench = Bench(plan, resolve_build(ovs, None, progress), RunOptions(pox))
        progress.say(f"{plan.name}: {bench.describe()}")
    open_prompt(bench)
