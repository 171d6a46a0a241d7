"""Winners that are chosen while other programs use the cores."""

import os
import time
from dataclasses import dataclass

import pytest

from autotune.bench.search.neighbour import busy_neighbour, one_core
from autotune.core.space import Space
from autotune.measure.contention import Contention
from tests.search.fakes import Blocked, FakeRunner, search


@dataclass(frozen=True)
class Shared(Blocked):
    """On two threads, where the variant on one of them seems the fastest."""

    gain: float = 0.0

    def space(self, target):
        return Space({"threads": 2, "mr": 6}, [[[{"threads": 1}, {"threads": 2}], [{"mr": 4}, {"mr": 6}]]])

    def seconds(self, variant):
        return 1e-4 * variant["threads"] * (1 - self.gain * (variant["mr"] == 4))


@pytest.mark.parametrize(
    ("contended", "gain", "threads", "mr"), [(False, 0.05, 1, 4), (True, 0.05, 2, 6), (True, 0.3, 2, 4)]
)
def test_contention_promotes_only_large_gains_on_the_same_threads(tmp_path, contended, gain, threads, mr):
    (study,) = search(tmp_path, [Shared(gain=gain)], 5, FakeRunner(contended=contended), threads=[2])
    assert study.winner() == {"threads": threads, "mr": mr}


@pytest.mark.only_if(os.path.exists("/proc/self/schedstat"), reason="Linux keeps no count of waiting here")
def test_a_neighbour_on_the_same_core_is_noticed():
    contention = Contention()
    assert not contention.is_high
    with one_core(), busy_neighbour(), contention.watching(os.getpid()):
        start = time.thread_time()
        while time.thread_time() < start + 0.2:
            pass
    assert contention.is_high
