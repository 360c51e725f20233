"""What a profile makes of recordings: ranks, causes, stalls, memory and the diff."""

import random

import numpy as np
import pytest

from ovslab.builds.functions import changed_functions, defined_in, functions_in
from ovslab.builds.repository import Repository
from ovslab.comparison.profile.cause import cause_of
from ovslab.comparison.profile.memory import changed_peak, memory_of
from ovslab.comparison.profile.summary import Difference
from ovslab.observers.profile import perf, stalls
from ovslab.results.comparison import MetricVerdict
from ovslab.results.criterion import Criterion
from ovslab.results.model import Metric, Trial
from ovslab.results.profile import Frame, Profile, Recording, Stack
from tests.support.repos import GitFolder
from tests.support.simulated import BY_RTT, trial_of

MAIN = Frame("main", file="vswitchd/ovs-vswitchd.c", line=1)


def profiled(counts, work=100):
    """`counts` has the samples of each stack below main, 0.1 ms each."""
    frames = list(dict.fromkeys([MAIN, *(frame for stack in counts for frame in stack)]))
    place = {frame: index for index, frame in enumerate(frames)}
    stacks = [
        Stack("ovs-vswitchd", "main", (0, *map(place.get, stack)), int(count), count / 10)
        for stack, count in counts.items()
        if count
    ]
    return Trial(work=work, recording=Recording(frames=frames, stacks={"cpu": stacks}))


def own(name, file="lib/x.c"):
    return Frame(name, file=file, line=7)


def compared(base, head, touched=(), cause="work"):
    profile = Profile(cause=cause)
    Difference(base, head, touched, sign=1).fill(profile)
    return profile


def noisy(generator, extra=0):
    """A hundred functions, on a machine whose speed differs by 10 % between trials."""
    speed = generator.lognormal(0, 0.1)
    counts = {(own(f"f{n}"),): generator.poisson(speed * 300 / n) for n in range(1, 101)}
    return profiled(counts | {(own("new"),): generator.poisson(extra)})


def test_noise_names_nothing_and_two_percent_in_a_new_function_stands_out():
    generator = np.random.default_rng(0)

    def names(extra):
        sides = ([noisy(generator, added) for _ in range(3)] for added in (0, extra))
        return [function.name for function in compared(*sides).functions]

    assert sum(bool(names(0)) for _ in range(30)) == 0
    assert sum(names(30)[:1] == ["new"] for _ in range(10)) >= 9


def test_one_disturbed_trial_names_nothing():
    calm = profiled({(own("f"),): 1000})
    assert not compared([calm] * 3, [calm, calm, profiled({(own("f"),): 9000})]).functions


def test_time_is_compared_for_each_unit_of_work():
    base, head = profiled({(own("f"),): 1000}, work=1000), profiled({(own("f"),): 1000}, work=250)
    (found,) = compared([base] * 3, [head] * 3).functions
    assert (found.base_ms, found.head_ms) == (0.1, 0.4)


def test_libraries_wrappers_and_helpers_count_for_their_caller_unless_they_changed():
    below = own("hash_add", "lib/hash.h"), own("xmalloc"), Frame("__GI___libc_malloc", "library")
    base = [profiled({(own("idle"),): 1000})] * 3
    head = [profiled({(own("idle"),): 1000, (own("edited"), own("caller"), *below): 500})] * 3
    profile = compared(base, head, {("lib/x.c", "edited"), ("lib/other.c", "caller")})
    (found,) = profile.functions
    assert (found.name, found.call, found.touched) == ("caller", "malloc", False)
    assert found.callers == ["edited", "main"] and "under edited" in profile.findings[0]
    assert compared(base, head, {("lib/hash.h", "hash_add")}).functions[0].name == "hash_add"


def test_too_few_samples_and_one_stripped_side_are_said():
    few = compared([profiled({(own("f"),): 3})] * 3, [profiled({(own("f"),): 6})] * 3)
    assert not few.enough and not few.functions and "18 samples" in few.notes[0]
    bare = Recording(frames=[Frame("")], stacks={"cpu": [("ovs-vswitchd", "main", (0,), 900, 90)]})
    unfair = compared([Trial(recording=bare)] * 3, [profiled({(own("f"),): 900})] * 3)
    assert not unfair.functions and not unfair.findings and "no symbols" in unfair.notes[0]


def test_a_stray_nameless_frame_does_not_make_a_build_stripped():
    base, head = {(own("f"),): 900}, {(own("f"),): 3000, (own("g"), Frame("")): 1}
    without_lines = [profiled(counts) for counts in (base, head)]
    for trial in without_lines:
        trial.recording.frames = [frame._replace(line=0) for frame in trial.recording.frames]
    profile = compared(*([trial] * 3 for trial in without_lines))
    assert [function.name for function in profile.functions] == ["f"]


def pinged(source, rtt_ms, cpu_ms, controller_ms=0.2):
    trial = trial_of(*[rtt_ms * source.uniform(0.98, 1.02)] * 10)
    trial.work = trial.counters["sent"] = 10
    trial.record(switch_cpu_ms=10 * cpu_ms * source.uniform(0.98, 1.02))
    trial.record(controller_cpu_ms=10 * controller_ms)
    return trial


@pytest.mark.parametrize(
    ("head", "cause", "words"),
    [
        ((3, 3), "work", "by the median RTT"),
        ((200, 1.1), "waiting", "The added time is waiting"),
        ((3, 1, 2.2), "waiting", "for the controller"),
        ((3, 1.9), "unclear", "both"),
    ],
)
def test_work_or_waiting(head, cause, words):
    source = random.Random(0)
    pairs = [(pinged(source, 1, 1), pinged(source, *head)) for _ in range(4)]
    found, sentence = cause_of(pairs, BY_RTT, True, "ping")
    assert found == cause and words in sentence
    assert cause_of([pair[::-1] for pair in pairs], BY_RTT, False, "ping")[0] == cause


def test_a_lower_rate_is_work_only_if_each_unit_costs_more():
    def trial(work, cpu_ms):
        made = Trial(work=work, seconds={"sampling": 1})
        made.record(switch_cpu_ms=cpu_ms)
        return made

    rate = Criterion(metric="pps", info=Metric(label="rate", unit="pps", better="higher"))
    for cpu_ms, cause in ((1000, "work"), (500, "waiting")):
        assert cause_of([(trial(200, 1000), trial(100, cpu_ms))] * 3, rate, True, "x")[0] == cause


def test_reads_samples_and_sleeps_but_takes_no_preemption_for_one():
    stack = "\t  1a2b poll (/lib/libc.so.6)\n\t  99 run loop (/a (b)/ovs-vswitchd)\n\n"
    events = perf.parse(
        "pmd-c01/id:7  5/6  1.000000000:  cpu-clock/period=101000/: \n"
        f"{stack}pmd-c01/id:7  5/6  2.000000000:  context-switches/period=1/: \n"
        f"{stack}pmd-c01/id:7  5/6  2.000001000: PERF_RECORD_SWITCH OUT preempt\n"
        "pmd-c01/id:7  5/6  3.000000000: PERF_RECORD_SWITCH IN \n"
        "pmd-c01/id:7  5/6  4.000000000:  context-switches/period=1/: \n"
        f"{stack}pmd-c01/id:7  5/6  4.500000000: PERF_RECORD_SWITCH OUT \n"
        "pmd-c01/id:7  5/6  6.000000000: PERF_RECORD_SWITCH IN \n"
        "pmd-c01/id:7  5/6  7.000000000: PERF_RECORD_LOST lost 12\n".splitlines()
    )
    (sample,), (nap,) = events.samples, events.naps
    assert sample.stack[0] == (0x99, "run loop", "/a (b)/ovs-vswitchd")
    assert (nap.start, nap.end, nap.stack, events.lost) == (4.5, 6, sample.stack, 12)


def test_a_stall_counts_for_the_thread_that_was_needed_not_for_the_timer_that_woke_it():
    polling = (perf.Address(1, "__poll", "libc"),)
    missed, timer = perf.Nap(1, 1.1, 1.501, polling), perf.Nap(2, 1.0, 1.5, polling)
    handler, idle = perf.Nap(3, 1.101, 1.502, polling), perf.Nap(1, 1.6, 3, polling)
    threads = {1: "main", 2: "revalidator", 3: "handler"}
    found = dict(stalls.stalls([missed, timer, handler, idle], threads, [(1.1, 1.55)]))
    assert found == pytest.approx({missed: 0.4, handler: 0.001})


RAMP = np.linspace(0, 8, 61)


@pytest.mark.parametrize(
    ("base", "excess", "shape"),
    [
        (0 * RAMP, RAMP, "leak"),
        (RAMP, RAMP, "growth"),
        (0 * RAMP, 8 + 0 * RAMP, "plateau"),
        (0 * RAMP, np.minimum(8, 3 * RAMP), "plateau"),
        (0 * RAMP, 8 * (abs(RAMP - 4) < 1), "spike"),
        (0 * RAMP, 8 * (RAMP > 7), "unclear"),
    ],
)
def test_the_shape_of_memory(base, excess, shape):
    low, high = list(20 + base), list(20 + base + excess)
    assert memory_of("ovs-vswitchd", low, high, 8).shape == shape
    assert memory_of("ovs-vswitchd", high, low, -8).shape == shape


def test_a_count_of_allocations_is_no_size():
    common = {"stat": "median", "verdict": "regression", "guard": True, "doubtful": False}
    common |= {"threshold_pct": 5, "base": 1, "head": 2}
    count, size = (
        MetricVerdict(metric=name, label=f"memory {name}", unit=unit, difference=by, **common)
        for name, unit, by in [("allocations", "", 300_000), ("left", "MB", 4)]
    )
    assert changed_peak([count, size]) is size
    assert changed_peak([count]) is None


def test_memory_that_went_with_a_replaced_daemon_was_not_given_back():
    low, high = list(20 + 0 * RAMP), list(20 + 8 * (abs(RAMP - 4) < 1))
    for held in memory_of("d", low, high, 8, 7), memory_of("d", high, low, -8, -7):
        assert held.shape == "unclear"
        assert "still holds 7" in held.sentence
    assert memory_of("d", low, high, 8, taken_along_mb=1).shape == "spike"


SOURCE = """\
static void early(void);
static const struct thing table[] = { { f(1) } };
#define BRACE(x) \\
    { x
/* Not this(one) { */
static int
early(struct x *x OVS_UNUSED)
    OVS_REQUIRES(mutex)
{
#if A
    if (a) {
#else
    if (b) {
#endif
        puts("}");
    }
}
static __attribute__((noinline)) void brief(void) { go('{'); }
"""


def test_the_functions_that_a_diff_touches(tmp_path):
    assert list(functions_in(SOURCE)) == ["early", "brief"]
    folder = GitFolder(tmp_path / "repo")
    folder.write({"lib/a.c": SOURCE, "tests/a.c": SOURCE})
    base = folder.save("One")
    edited = SOURCE.replace("puts(", "/* Why. */ puts (").replace("go(", "run(")
    folder.write({"lib/a.c": f"void\nadded(void)\n{{\n}}\n{edited}"})
    head, repository = folder.save("Two"), Repository.open(folder.path)
    changed = changed_functions(repository, base, head, ["lib/a.c"])
    assert changed == {("lib/a.c", "added"), ("lib/a.c", "brief")}
    homes = defined_in(repository, head)
    assert homes["early"] == homes["added"] == homes["brief"] == ["lib/a.c"]
