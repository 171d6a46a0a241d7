"""Times several calls in interleaved rounds, so that noise on the machine affects them equally."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

Timer = Callable[[int], float]  # the seconds that so many calls take, like timeit.Timer.timeit

BATCH_SECONDS = 1e-3
BATCHES_PER_ROUND = 3
LONG_CALL_SECONDS = 0.02  # in a longer call, what the previous timer left in the caches does not matter
SLEEP_TIMEOUT_SECONDS = 0.5


@dataclass(frozen=True)
class Effort:
    seconds: float  # no new round starts after this long,
    rounds: int  # unless there have been fewer than these
    always_warms_up: bool = False  # also before a long call


class Samples:
    """The time of one call, from each batch of each round."""

    def __init__(self, rounds: Sequence[Sequence[float]]) -> None:
        self.rounds = rounds
        times = sorted(chain(*rounds))
        # Noise only adds time, so use the fastest quarter. Its mean varies less than the minimum does.
        self.seconds = statistics.fmean(times[: math.ceil(len(times) / 4)])
        low, _, high = statistics.quantiles(times, n=4, method="inclusive")
        self.spread = (high - low) / self.seconds


def paired_ratio(theirs: Sequence[Samples], ours: Sequence[Samples]) -> float:
    """Their time over ours, from pairs of timers that ran next to each other in every round.

    A slow spell of the machine affects both sides of a round's ratio, and so cancels out of it.
    """
    return statistics.geometric_mean(
        math.exp(
            statistics.median(math.log(min(x) / min(y)) for x, y in zip(a.rounds, b.rounds, strict=True))
        )
        for a, b in zip(theirs, ours, strict=True)
    )


def interleave(timers: Sequence[Timer], effort: Effort, threads: int) -> list[Samples]:
    """Each timer must have run before, so that it has no set-up left to do."""
    samplers = [_Sampler(timer) for timer in timers]
    deadline = time.perf_counter() + effort.seconds
    rounds = 0
    while rounds < effort.rounds or time.perf_counter() < deadline:
        # Reverse the order in every other round, so that no timer always follows the same one.
        for sampler in reversed(samplers) if rounds % 2 else samplers:
            if threads > 1:
                wait_for_workers_to_sleep()
            sampler.run_round(always_warms_up=effort.always_warms_up or threads > 1)
        rounds += 1
    return [Samples(sampler.rounds) for sampler in samplers]


class _Sampler:
    def __init__(self, timer: Timer) -> None:
        self.rounds: list[list[float]] = []
        self._timer = timer
        self._best = math.inf

    def run_round(self, *, always_warms_up: bool) -> None:
        if always_warms_up or not LONG_CALL_SECONDS < self._best < math.inf:
            self._time_batch()  # wakes its own workers and fills the caches
        batches = BATCHES_PER_ROUND if self._best < 2 * BATCH_SECONDS else 1
        self.rounds.append([self._time_batch() for _ in range(batches)])

    def _time_batch(self) -> float:
        calls = max(1, round(BATCH_SECONDS / self._best))
        seconds = max(self._timer(calls) / calls, 1e-9)
        self._best = min(self._best, seconds)
        return seconds


def wait_for_workers_to_sleep() -> None:
    """A thread pool spins after its last job, on cores that the next library needs."""
    deadline = time.perf_counter() + SLEEP_TIMEOUT_SECONDS
    while _another_thread_runs() and time.perf_counter() < deadline:
        time.sleep(2e-4)


def _another_thread_runs() -> bool:
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # the thread has ended
            state = (task / "stat").read_bytes().rpartition(b")")[2].split()[0]
            if state == b"R" and int(task.name) != threading.get_native_id():
                return True
    return False
