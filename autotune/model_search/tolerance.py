"""What `--tolerance` promises: how an error is measured, and on which samples."""

import hashlib
import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import SupportsFloat

import numpy as np

from autotune.graph import Program
from autotune.graph.program import printable
from autotune.graph.samples import Sample
from autotune.graph.sizes import is_late
from autotune.library.distance import UNRELATED, relative_error
from autotune.ops import Array
from autotune.util.errors import InputError

Metric = Callable[[list[Array], list[Array]], SupportsFloat]

LEAST_SAMPLES = 8
_UNMEASURABLE = ", so no error can be measured"
_MOST_SEARCHED = 16  # every trial runs them all


class Tolerance:
    def __init__(self, limit: float, metric: Metric | None, program: Program) -> None:
        self.limit, self.metric = float(limit), metric
        _require_measurable(program, metric)
        samples = _distinct(program.samples)
        self.fingerprint = [self.limit, getattr(metric, "__qualname__", bool(metric)), *samples]
        # Users' samples may be sorted, as by length or by class.
        shuffled = [*map([*samples.values()].__getitem__, np.random.default_rng(0).permutation(len(samples)))]
        count = min(len(shuffled) // 2, _MOST_SEARCHED)
        self.searched, self.held_out = shuffled[:count], shuffled[count:]
        # A range looks perfect on the samples that it came from, so the search keeps some others.
        self.calibrating = self.searched[: count - count // 3]

    @staticmethod
    def check_options(limit: object, metric: object, has_samples: bool) -> None:
        if limit is None and metric is not None:
            raise InputError("metric= measures the error for tolerance=, which is not given")
        if limit is not None and (
            isinstance(limit, bool) or not (isinstance(limit, Real) and 0 <= float(limit) < math.inf)
        ):
            raise InputError(f"--tolerance {limit!r}: expected a number from 0 on, such as 1e-3")
        if metric is not None and not callable(metric):
            raise InputError(
                f"metric is a {type(metric).__name__}, expected function(expected_outputs, outputs)"
            )
        if limit is not None and not has_samples:
            raise InputError(
                f"--tolerance needs --samples: at least {LEAST_SAMPLES} real inputs, to measure the error on"
            )

    def error(self, expected: list[Array], outputs: list[Array]) -> float:
        if self.metric is None:
            return relative_error(outputs, expected)
        error = self.metric([x.copy() for x in expected], outputs)
        try:
            value = float(error)
        except (TypeError, ValueError):
            raise InputError(f"the metric gave a {type(error).__name__}, expected a number") from None
        return UNRELATED if math.isnan(value) else min(max(value, 0.0), UNRELATED)

    def check_reference(self, sample: Sample, expected: list[Array], program: Program) -> None:
        for (name, _), array in zip(program.graph.outputs, expected, strict=True):
            if array.dtype.kind == "f" and np.isnan(array).any():
                raise InputError(
                    printable(f"on {sample.name}, the float32 model gives NaN in {name!r}{_UNMEASURABLE}")
                )
        if (error := self.error(expected, [x.copy() for x in expected])) > self.limit:
            raise InputError(
                f"the metric gives {error:g} for the float32 model's own outputs; "
                "it must be an error, and so 0 for equal outputs"
            )

    def likely_worst(self, errors: Sequence[float]) -> float:
        """The largest error to expect on the held-out samples, from those on the searched ones."""
        deviations = 0.5 + math.sqrt(2 * math.log(len(self.held_out)))
        return float(min(max(*errors, np.mean(errors) + deviations * np.std(errors, ddof=1)), UNRELATED))

    def folds(self) -> list[Sequence[Sample]]:
        """Each is half of the rest, so that most failures come early, and leave fresh samples for a retry."""
        folds, rest = list[Sequence[Sample]](), self.held_out
        while rest:
            folds.append(rest[: (half := (len(rest) + 1) // 2)])
            rest = rest[half:]
        return folds


def _require_measurable(program: Program, metric: Metric | None) -> None:
    for name, y in () if metric else program.graph.outputs:
        if "float" not in y.dtype or is_late(*y.shape):
            cause = f"is {y.dtype}" if "float" not in y.dtype else "has a size that depends on data"
            raise InputError(
                printable(
                    f"--tolerance: the output {name!r} {cause}, so relative L2 cannot measure it; "
                    "in Python, give autotune.tune a metric=function(expected_outputs, outputs)"
                )
            )


def _distinct(samples: Sequence[Sample]) -> dict[str, Sample]:
    """By their digests. A copy of a searched sample would not be a fresh one."""
    found: dict[str, Sample] = {}
    for sample in samples:
        digest = hashlib.sha256(repr([x.shape for x in sample.arrays.values()]).encode())
        for name, array in sample.arrays.items():
            if array.dtype.kind == "f" and np.isnan(array).any():
                raise InputError(printable(f"in {sample.name}, {name!r} holds a NaN{_UNMEASURABLE}"))
            digest.update(array.tobytes())
        found.setdefault(digest.hexdigest(), sample)
    if len(found) < LEAST_SAMPLES:
        has = f"{len(samples)}" + f", of which only {len(found)} differ" * (len(found) < len(samples))
        raise InputError(
            f"--tolerance needs at least {LEAST_SAMPLES} samples, since half are kept to check the result; "
            f"--samples has {has}"
        )
    return found
