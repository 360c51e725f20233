"""Where and when labs run, decided without one."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ovslab.errors import MeasureError
from ovslab.runner.schedule import Machine, Needs, priority_warnings, schedule

FOUR, TWO, ONE = (Machine(tuple(range(count))) for count in (4, 2, 1))
PINGS, STEPS, STORM = Needs("idle", hosts=2), Needs("one"), Needs("many")


def of_pair(needs, machine=FOUR, **changes):
    return schedule([replace(needs, **changes)] * 2, machine)


def test_idle_labs_share_the_last_cpu_in_slots():
    plan = of_pair(PINGS)
    assert (plan.together, plan.turns, plan.at_once) == (True, "slots", 3)
    assert {(one.priority, one.cpus) for one in plan.placements} == {("realtime", (3,))}


@pytest.mark.parametrize(("share", "pairs"), [(0.001, 6), (0.05, 2), (0.14, 1)])
def test_fewer_idle_pairs_run_at_once_the_more_they_used(share, pairs):
    assert of_pair(PINGS, cpu_share=share).at_once == pairs


def test_large_networks_do_not_run_at_once():
    assert of_pair(PINGS, hosts=40).at_once == 1


def test_labs_that_were_not_idle_after_all_lose_their_slots_and_their_real_time():
    plan = of_pair(PINGS, cpu_share=0.2)
    assert plan.too_busy and plan.turns == "rounds" and plan.at_once == 1
    assert {one.priority for one in plan.placements} == {"high"}


@pytest.mark.parametrize(("machine", "cpus"), [(FOUR, (3, 2, 1)), (TWO, (1, 0)), (ONE, (0,))])
def test_each_pair_that_needs_one_cpu_gets_its_own(machine, cpus):
    plan = of_pair(STEPS, machine)
    assert (plan.turns, plan.cpus, plan.at_once) == ("rounds", cpus, len(cpus))
    assert schedule([STEPS], machine).cpus == cpus[:1], "lone trials all meet the same one"


@pytest.mark.parametrize(
    "change", [{"cpu_use": "many"}, {"pinned": True}, {"kernel_datapath": True}]
)
def test_other_pairs_have_the_machine_to_themselves(change):
    plan = schedule([STEPS, replace(STEPS, **change)], FOUR)
    assert (plan.together, plan.turns, plan.cpus, plan.at_once) == (True, "rounds", (), 1)


@pytest.mark.parametrize("change", [{"remote_controller": True}, {"in_guest": True}])
def test_labs_that_cannot_be_up_together_follow_each_other(change):
    plan = of_pair(PINGS, **change)
    assert not plan.together and plan.at_once == 1


def test_labs_that_time_nothing_take_no_turns():
    plan = of_pair(STORM, timed=False)
    assert (plan.turns, plan.at_once) == ("none", 3)
    assert of_pair(STORM, timed=False, events=True).at_once == 1


def test_a_priority_that_cannot_be_had_is_refused_if_asked_for_and_else_mentioned():
    with pytest.raises(MeasureError, match="needs a second CPU"):
        of_pair(PINGS, ONE, priority="realtime")
    plain = replace(FOUR, realtime=False, high_priority=False)
    assert of_pair(PINGS, plain).placements[0].priority == "normal"
    assert "no real-time priority" in priority_warnings(PINGS, plain)[0]
    assert (
        priority_warnings(PINGS, FOUR)
        == priority_warnings(replace(PINGS, priority="normal"), plain)
        == []
    )


_NEEDS = st.builds(
    Needs,
    st.sampled_from(["idle", "one", "many"]),
    st.sampled_from(["auto", "normal", "realtime"]),
    *[st.booleans()] * 6,
    st.integers(0, 500),
    st.floats(0, 1),
)


@given(st.lists(_NEEDS, min_size=1, max_size=2))
def test_the_machine_always_keeps_a_cpu_from_real_time_labs(sides):
    plan = schedule(sides, TWO)
    assert plan.at_once >= 1 and len(plan.placements) == len(sides)
    assert all(one.cpus == (1,) for one in plan.placements if one.priority == "realtime")
