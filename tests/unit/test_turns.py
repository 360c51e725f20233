"""Two labs' turns, on threads, with stand-ins for their programs."""

import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from ovslab.lab.turns import Peer, Slot, Turns


class Programs:
    def __init__(self, spinning=False):
        self.spinning, self.signals = spinning, []

    def cpu_seconds(self):
        return time.monotonic() * self.spinning

    def signal(self, number):
        self.signals.append(number)


def together(lab, programs=None, in_slots=False):
    ends = socket.socketpair(type=socket.SOCK_SEQPACKET)

    def run(index):
        own = programs[index] if programs else Programs()
        turns = Turns(own, Peer(ends[index].detach(), index, 7, in_slots))
        try:
            return lab(turns, index)
        finally:
            turns.leave()

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(run, (0, 1), timeout=20))


def test_each_round_has_one_turn_of_each_lab_in_varying_order():
    log = []

    def lab(turns, index):
        for _ in range(30):
            turns.next()
            log.append(index)
            time.sleep(0.001)
            log.append(index)

    together(lab)
    assert log[::2] == log[1::2], "no turn overlaps another"
    assert {tuple(log[n : n + 4 : 2]) for n in range(0, 120, 4)} == {(0, 1), (1, 0)}


def test_a_lab_goes_on_alone_when_the_other_has_ended():
    def lab(turns, index):
        return len([turns.next() for _ in range(2000 if index else 1)])

    assert together(lab) == [1, 2000]


def test_only_a_restless_lab_is_stopped_and_its_clock_skips_the_other_turns():
    programs = [Programs(), Programs(spinning=True)]

    def lab(turns, index):
        start = turns.clock()
        for _ in range(3):
            turns.next()
            time.sleep(0.01 if index else 0.3)
        return turns.clock() - start, list(programs[index].signals)

    (_, calm), (seconds, restless) = together(lab, programs)
    assert calm == []
    assert (restless[0], restless[-1]) == (signal.SIGSTOP, signal.SIGCONT)
    assert seconds < 0.3


def test_slots_spread_the_labs_evenly_and_meet_every_phase_of_the_tick():
    def lab(turns, index):
        turns.slot = Slot(index, 4)
        time.sleep(0.07 * index)
        return list(map(turns.slots(0.04), (0.04 * n for n in range(1, 26))))

    first, second = together(lab, in_slots=True)
    assert [b - a for a, b in zip(first, second, strict=True)] == pytest.approx([0.01] * 25, 0.02)
    assert [b - a for a, b in pairwise(first)] == pytest.approx([0.04] * 24, 0.01)
    assert {int(1000 * moment) % 4 for moment in first} == {0, 1, 2, 3}
