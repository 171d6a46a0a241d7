"""The few figures that say whether tuning helped, for one thread count."""

import math
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from autotune.report.gain import LEAST_NOISE, TOO_NOISY, Gain
from autotune.report.rows import Row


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
        return Gain(self.theirs / self.ours, self.noise, all(gain.is_noise_assumed for gain in self.gains))

    @property
    def excess_noise(self) -> float | None:
        """The noise of the sum or of the median problem, if that deserves a warning."""
        measured = [gain.noise for gain in self.gains if not gain.is_noise_assumed]
        noise = max(self.noise, statistics.median(measured or [0]))
        return noise if noise >= TOO_NOISY else None

    @property
    def mean(self) -> float:
        return statistics.geometric_mean(gain.measured for gain in self.gains)

    @property
    def wins(self) -> int:
        return sum(gain.significant > 1 for gain in self.gains)

    @property
    def losses(self) -> int:
        return sum(gain.significant < 1 for gain in self.gains)

    @property
    def draws(self) -> int:
        return len(self.gains) - self.wins - self.losses


@dataclass(frozen=True)
class Summary:
    threads: int
    problems: int
    tuning: Total | None  # against the defaults
    peers: Total | None  # against the fastest peer on each problem
    scaling: Total | None  # against the library's fewest threads


def summaries(rows: Sequence[Row]) -> list[Summary]:
    counts = sorted({row.kernel.threads for row in rows})
    return [_summary(count, [row for row in rows if row.kernel.threads == count]) for count in counts]


def _summary(threads: int, rows: Sequence[Row]) -> Summary:
    timed = [(row.kernel.count * row.kernel.seconds, row) for row in rows if row.kernel.seconds]
    raced = [(row.kernel.count * row.race.ours.seconds, row) for row in rows if row.race]
    return Summary(
        threads,
        len(rows),
        tuning=Total.of((seconds, row.gain) for seconds, row in timed if row.gain),
        peers=Total.of((seconds, gain) for seconds, row in raced if (gain := row.gain_over())),
        scaling=Total.of((seconds, row.scaling) for seconds, row in timed if row.scaling),
    )
