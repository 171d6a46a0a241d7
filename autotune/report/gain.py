"""The ratio of two times, with its noise."""

import math
from dataclasses import dataclass

from autotune.core.bench_results import ModelTiming, Timing

LEAST_NOISE = 0.01  # no two runs agree better than this
TOO_NOISY = 0.1  # noise of this size hides the gains that tuning usually finds
STEP_NOISE = 0.05  # assumed, because a folder records no spread for a model's steps


@dataclass(frozen=True)
class Gain:
    """Their time over ours: above 1, we win."""

    measured: float
    noise: float
    is_noise_assumed: bool = False

    @classmethod
    def of(cls, ours: float, theirs: float, *spreads: float | None) -> "Gain":
        """Each time's error is half its interquartile range, and the two errors are independent."""
        errors = [spread / 2 for spread in spreads if spread is not None]
        return cls(theirs / ours, max(LEAST_NOISE, math.hypot(*errors)), not errors)

    @classmethod
    def between(cls, ours: Timing | ModelTiming, theirs: Timing | ModelTiming) -> "Gain":
        return cls.of(ours.seconds, theirs.seconds, ours.spread, theirs.spread)

    @classmethod
    def of_steps(cls, ours: float | None, theirs: float | None) -> "Gain | None":
        return cls(theirs / ours, STEP_NOISE, is_noise_assumed=True) if ours and theirs else None

    @property
    def is_noise(self) -> bool:
        return max(self.measured, 1 / self.measured) <= 1 + self.noise

    @property
    def significant(self) -> float:
        """1 if the gain is within the noise."""
        return 1.0 if self.is_noise else self.measured

    @property
    def measured_noise(self) -> float | None:
        return None if self.is_noise_assumed else self.noise


def as_ratio(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1}f}×"


def as_noise(share: float | None) -> str:
    return "" if share is None else f"±{share:.0%}"
