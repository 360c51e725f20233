"""The stages of a ping, as reports name them."""

from collections import Counter, defaultdict

from ovslab.results.model import Run

STAGES = {
    "links": "links",
    "switch_to_controller": "switch to controller",
    "controller": "controller",
    "controller_to_switch": "controller to switch",
    "forwarding": "plain forwarding",
    "unexplained": "unexplained",
}


def mean_hops(run: Run) -> dict[str, dict[str, float]]:
    """Milliseconds by stage at each place on the way, averaged over the explained trials."""
    trials = [trial for trial in run.valid_trials if trial.hops]
    places: dict[str, Counter[str]] = defaultdict(Counter)
    for trial in trials:
        for hop in trial.hops:
            places[f"{hop.direction}: {hop.place}"].update(hop.stages_ms)
    return {
        place: {stage: total / len(trials) for stage, total in stages.items()}
        for place, stages in places.items()
    }
