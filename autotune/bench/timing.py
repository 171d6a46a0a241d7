"""Times contestants in interleaved rounds, so that a noisy machine treats them alike."""

import math
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

Timer = Callable[[int], float]  # the seconds that so many calls take, as timeit.Timer.timeit

BATCH_SECONDS = 1e-3
BATCHES_PER_TURN = 3
LONG_CALL_SECONDS = 0.02  # from here on, what the last contestant left in the caches does not show
SLEEP_PATIENCE_SECONDS = 0.5


@dataclass(frozen=True)
class Effort:
    seconds: float  # no new round starts after this long,
    rounds: int  # unless there have been fewer than these
    always_warms_up: bool = False  # also before a long call


@dataclass(frozen=True)
class Estimate:
    seconds: float
    spread: float


def estimate(samples: Sequence[float]) -> Estimate:
    """The mean of the fastest quarter: noise only adds time, and a lone minimum is luck."""
    seconds = statistics.fmean(sorted(samples)[: math.ceil(len(samples) / 4)])
    low, _, high = statistics.quantiles(samples, n=4, method="inclusive")
    return Estimate(seconds, (high - low) / seconds)


def interleave(timers: Sequence[Timer], effort: Effort, threads: int) -> list[Estimate]:
    """The time of one call, for each timer. Each has run before, so none has set-up left to do."""
    lanes = [_Lane(timer, threads, effort.always_warms_up) for timer in timers]
    deadline = time.perf_counter() + effort.seconds
    rounds = 0
    while rounds < effort.rounds or time.perf_counter() < deadline:
        # Back and forth, so that nobody always inherits the same contestant's clock speed.
        for lane in reversed(lanes) if rounds % 2 else lanes:
            lane.take_turn()
        rounds += 1
    return [estimate(lane.samples) for lane in lanes]


class _Lane:
    def __init__(self, timer: Timer, threads: int, always_warms_up: bool) -> None:
        self.samples: list[float] = []
        self._timer = timer
        self._has_workers = threads > 1
        self._always_warms_up = always_warms_up or self._has_workers
        self._best = math.inf

    def take_turn(self) -> None:
        if self._has_workers:
            wait_for_workers_to_sleep()
        if self._always_warms_up or not LONG_CALL_SECONDS < self._best < math.inf:
            self._time_batch()  # wakes its own workers and fills the caches
        batches = BATCHES_PER_TURN if self._best < 2 * BATCH_SECONDS else 1
        self.samples += [self._time_batch() for _ in range(batches)]

    def _time_batch(self) -> float:
        calls = max(1, round(BATCH_SECONDS / self._best))
        seconds = self._timer(calls) / calls
        self._best = min(self._best, max(seconds, 1e-9))
        return seconds


def wait_for_workers_to_sleep() -> None:
    """Thread pools spin after their last job, on cores that the next contestant needs."""
    deadline = time.perf_counter() + SLEEP_PATIENCE_SECONDS
    while _another_thread_runs() and time.perf_counter() < deadline:
        time.sleep(2e-4)


def _another_thread_runs() -> bool:
    for task in Path("/proc/self/task").iterdir():
        with suppress(OSError):  # the thread has ended
            state = (task / "stat").read_bytes().rpartition(b")")[2].split()[0]
            if state == b"R" and int(task.name) != threading.get_native_id():
                return True
    return False
