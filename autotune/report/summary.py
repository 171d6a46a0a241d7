"""The few figures that say whether tuning helped, for one thread count."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from autotune.report.rows import LEAST_NOISE, Gain, Row

TOO_NOISY = 0.1  # a typical problem's noise of this size hides the gains that tuning usually finds


@dataclass(frozen=True)
class Total:
    """Two sums of times over the same problems, each weighted by its count."""

    ours: float
    theirs: float
    gains: Sequence[Gain]  # of each problem
    noise: float

    @classmethod
    def of(cls, problems: Iterable[tuple[float, Gain]]) -> "Total | None":
        """Each problem is our time for all its calls, and our gain on it. None if there is no problem."""
        if not (pairs := list(problems)):
            return None
        ours = sum(seconds for seconds, _ in pairs)
        noise = math.hypot(*(seconds * gain.noise for seconds, gain in pairs)) / ours
        theirs = sum(seconds * gain.measured for seconds, gain in pairs)
        return cls(ours, theirs, [gain for _, gain in pairs], max(noise, LEAST_NOISE))

    @property
    def gain(self) -> Gain:
        return Gain(self.theirs / self.ours, self.noise)

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(gain.measured for gain in self.gains)

    @property
    def wins(self) -> int:
        return sum(gain.shown > 1 for gain in self.gains)

    @property
    def losses(self) -> int:
        return sum(gain.shown < 1 for gain in self.gains)

    @property
    def draws(self) -> int:
        return len(self.gains) - self.wins - self.losses


@dataclass(frozen=True)
class Summary:
    threads: int
    problems: int
    tuning: Total | None  # against the defaults
    peers: Total | None  # against the fastest peer on each problem
    noise: float | None  # of the typical problem

    @property
    def is_too_noisy(self) -> bool:
        return self.noise is not None and self.noise >= TOO_NOISY


def summaries(rows: Sequence[Row]) -> list[Summary]:
    counts = sorted({row.kernel.threads for row in rows})
    return [_summary(count, [row for row in rows if row.kernel.threads == count]) for count in counts]


def _summary(threads: int, rows: Sequence[Row]) -> Summary:
    tuning = Total.of((row.kernel.count * (row.kernel.seconds or 0), row.gain) for row in rows if row.gain)
    peers = Total.of(
        (row.kernel.count * row.race.ours.seconds, gain)
        for row in rows
        if row.race and (gain := row.gain_over())
    )
    noises = [row.gain.noise for row in rows if row.gain and row.kernel.spread is not None]
    return Summary(threads, len(rows), tuning, peers, statistics.median(noises) if noises else None)
