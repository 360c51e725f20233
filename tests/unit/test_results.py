import json
import statistics
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import ovslab
from ovslab.errors import InputError
from ovslab.results import store
from ovslab.results.model import Metric, Run, Samples, Summary, Trial


def run_of(*trials):
    run = Run(name="x", metric_info={"rtt_ms": Metric(label="RTT", unit="ms")})
    run.add(*trials)
    return run


def trial(values, series="", **keys):
    return Trial(samples=[Samples(metric="rtt_ms", series=series, values=values)], **keys)


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=30))
def test_summaries(values):
    summary = Summary.of(values, "ms")
    assert summary.min <= summary.median <= summary.p95 <= summary.p99 <= summary.max
    assert summary.median == pytest.approx(statistics.median(values))
    assert summary.mdev == pytest.approx(statistics.pstdev(values), abs=1e-6)


def test_an_invalid_trial_is_kept_but_enters_no_figure():
    broken = trial([900.0], valid=False, problems=["it died"], counters={"sent": 5})
    store.save(run_of(trial([1.0, 3.0], counters={"sent": 2}), broken), Path("r"))
    run = ovslab.load_result("r")
    assert (run.valid, run.metrics["rtt_ms"].max, run.counters) == (False, 3, {"sent": 2})
    assert run.samples()["value"].tolist() == [1, 3]
    assert run.trials[1].values("rtt_ms") == [900]


@pytest.mark.parametrize("series", ["=1+1", "'quoted", "NA", 'a,"b"\nc', "007"])
def test_a_series_name_stays_text_and_comes_back_whole(series):
    store.save(run_of(trial([0.1 + 0.2], series)), Path("r"))
    assert ",=" not in Path("r/samples.csv").read_text()
    (samples,) = store.load(Path("r"), Run).trials[0].samples
    assert (samples.series, samples.values) == (series, [0.1 + 0.2])


def test_samples_of_a_trial_that_was_never_finished_are_ignored():
    store.save(run_of(trial([1.0])), Path("r"))
    with Path("r/samples.csv").open("a") as file:
        file.write("2,1,rtt_ms,,,5.0\n")
    assert store.load(Path("r"), Run).values("rtt_ms") == [1]


def test_a_folder_that_holds_a_result_is_never_overwritten():
    store.save(run_of(trial([1.0])), Path("r"))
    assert store.new_folder("x", Path("r")).parent == Path("r").resolve()


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 1, "ki', "damaged"), (json.dumps({"format": 99, "kind": "run"}), "Upgrade")],
)
def test_unreadable_results(text, message):
    Path("result.json").write_text(text)
    with pytest.raises(InputError, match=message):
        ovslab.load_result("result.json")
