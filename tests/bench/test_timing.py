"""The order within rounds and the statistic, on timers that report made-up times."""

from itertools import groupby

import pytest

from autotune.bench import timing
from autotune.bench.timing import Effort, Samples, Timer, interleave, paired_ratio


def logging_timer(name: str, seconds: float, log: list[str]) -> Timer:
    def timer(calls: int) -> float:
        log.append(name)
        return calls * seconds

    return timer


def test_slow_spells_do_not_move_the_estimate() -> None:
    assert Samples([[9.0, 1.0, 30.0, 3.0], [8.0, 1.2, 7.0, 100.0]]).seconds == pytest.approx(1.1)


def test_the_order_is_reversed_in_every_other_round() -> None:
    log: list[str] = []
    timers = [logging_timer(name, seconds, log) for name, seconds in zip("abc", (1e-7, 1e-3, 1), strict=True)]
    estimates = interleave(timers, Effort(seconds=0, rounds=3), threads=1)
    assert "".join(name for name, _ in groupby(log)) == "abcbabc"
    assert [x.seconds for x in estimates] == pytest.approx([1e-7, 1e-3, 1])


def test_with_workers_each_timer_waits_then_warms_up(monkeypatch: pytest.MonkeyPatch) -> None:
    log: list[str] = []
    monkeypatch.setattr(timing, "wait_for_workers_to_sleep", lambda: log.append("."))
    interleave([logging_timer(name, 1, log) for name in "ab"], Effort(seconds=0, rounds=2), threads=2)
    assert "".join(log) == ".aa.bb.bb.aa"


def test_a_paired_ratio_ignores_slow_spells_and_lucky_rounds() -> None:
    ours = Samples([[1.0], [2.0, 9.0], [2.0], [2.0], [3.0]])
    theirs = Samples([[2.2], [2.2], [2.2], [2.2, 2.5], [3.3]])
    assert paired_ratio([theirs], [ours]) == pytest.approx(1.1)
    assert paired_ratio([theirs, ours], [ours, theirs]) == pytest.approx(1)
