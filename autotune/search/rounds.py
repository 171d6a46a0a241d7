"""Statistics of interleaved rounds. Ratios within a round cancel the drift of the machine's speed."""

import math
from collections.abc import Sequence
from statistics import median, quantiles

Rounds = Sequence[float]

LEAST_GAIN = 0.005
STANDARD_ERRORS = 2.0

# The standard error of a median, in median absolute deviations over √n, for normal noise.
_MEDIAN_ERROR = 1.86


def ratio(times: Rounds, reference: Rounds) -> float:
    return math.exp(median(_log_ratios(times, reference)))


def clearly_beats(times: Rounds, reference: Rounds, least_gain: float = LEAST_GAIN) -> bool:
    """Whether the gain is larger than the noise of these rounds. One round proves nothing."""
    logs = _log_ratios(times, reference)
    centre = median(logs)
    error = _MEDIAN_ERROR * median(abs(log - centre) for log in logs) / math.sqrt(len(logs))
    return len(logs) > 1 and -centre > max(least_gain, STANDARD_ERRORS * error)


def spread(times: Rounds) -> float | None:
    """The interquartile range as a share of the median."""
    if len(times) < 2:
        return None
    low, middle, high = quantiles(times, method="inclusive")
    return (high - low) / middle


def _log_ratios(times: Rounds, reference: Rounds) -> list[float]:
    # A candidate that was dropped early has fewer rounds than its reference.
    return [math.log(a / b) for a, b in zip(times, reference, strict=False)]
