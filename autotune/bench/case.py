"""The inputs that every library gets for a problem, and the check of its output."""

import math
import mmap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from timeit import Timer
from typing import Any, NamedTuple

import numpy as np

from autotune import ops
from autotune.bench.integers import is_8_bit
from autotune.ops import Array, Operand, Problem
from autotune.ops.elementwise.conversions import Conversion

Arrays = Mapping[str, Array]  # by the operand's name
Range = tuple[float, float]

# Loose enough for any order of summation and for Winograd, too tight for bfloat16 or a dropped term.
TOLERANCE = 2e-4
# This share of an expression's elements may be wrong, since float32 has no error bound at a pole or a step.
OUTLIER_SHARE = 1e-3
# An inexact 8-bit output may have an RMS error of this share of the outputs' standard deviation, plus
# these steps. That admits saturating sums and rounding between ops, but not a wrong layout or scale.
INEXACT_SHARE, INEXACT_STEPS = 0.5, 2

_POSITIVE: Range = (0.1, 0.9)  # within the domain of every function
_RANGES: dict[str, Range] = {"var": (0.5, 2), "slope": (0.01, 0.3), "low": (-4, -1), "high": (1, 4)}


class UnsupportedError(Exception):
    """The library lacks an op or a function that the problem needs, so it is left out of the race."""


@dataclass(frozen=True)
class Form:
    """One way to compute a problem or a model, with all set-up done."""

    name: str
    call: Callable[[], Any]  # only this is timed
    read: Callable[[Any], Any] = np.asarray  # converts what `call` returns to the output in our layout
    select: Callable[[], object] = lambda: None  # sets global state that `call` needs

    def run(self) -> Any:
        self.select()
        return self.read(self.call())

    def time(self, calls: int) -> float:
        self.select()
        return Timer(self.call).timeit(calls)


class Accuracy(NamedTuple):
    correct: bool
    exact: bool | None = None  # only for 8-bit work


@dataclass(frozen=True)
class Case:
    problem: Problem
    arrays: Arrays
    expected: Array
    allowed: Array | float  # the error of each element

    @classmethod
    def of(cls, problem: Problem) -> "Case":
        if not (is_8_bit(problem) or isinstance(problem, ops.Custom)):
            # The special values that verify a kernel would put peers on slow paths, so draw ordinary ones.
            case = _random_case(
                problem, problem.function.domain if isinstance(problem, ops.Function) else None
            )
            return case if np.isfinite(case.expected).all() else _random_case(problem, _POSITIVE)
        inputs = problem.test_inputs(np.random.default_rng(0))
        expected = np.asarray(problem.reference(*inputs))
        allowed = problem.allowed_error({}, inputs, expected)
        if is_8_bit(problem):
            return _IntegerCase(problem, _by_name(problem, inputs), expected.astype(np.float64), allowed)
        if problem.output().dtype == "float32":
            allowed = np.maximum(allowed, _float32_error(expected))
        return Case(problem, _by_name(problem, inputs), expected, allowed)

    def check(self, form: Form, *, is_ours: bool = False) -> Accuracy:
        with np.errstate(all="ignore"):
            output = form.run()
            if output.shape != self.expected.shape or np.any(np.isnan(output) > np.isnan(self.expected)):
                return Accuracy(False)
            misses = int(np.count_nonzero(np.abs(output - self.expected) > self.allowed))
        outliers = OUTLIER_SHARE * self.expected.size if isinstance(self.problem, ops.Expression) else 0
        return Accuracy(misses <= outliers)


class _IntegerCase(Case):
    def check(self, form: Form, *, is_ours: bool = False) -> Accuracy:
        """Our output must meet the tuner's bound. A peer's may be inexact, and still count as correct."""
        errors = self._errors(form)
        if is_ours:
            correct = not np.any(errors > self.allowed)
            return Accuracy(correct, correct)
        step = float(self.problem.output().dtype != "float32")
        must_be_equal = isinstance(self.problem, ops.Matmul | Conversion)
        exact = not np.any(errors > (0 if must_be_equal else step or _float32_error(self.expected)))
        limit = INEXACT_SHARE * _finite(self.expected).std() + INEXACT_STEPS * step
        return Accuracy(exact or bool(np.sqrt(np.mean(errors**2)) <= limit), exact)

    def _errors(self, form: Form) -> Array:
        with np.errstate(all="ignore"):
            output = np.asarray(form.run(), np.float64)
            if output.shape != self.expected.shape:
                return np.full(self.expected.shape, np.inf)
            nearest = self.expected.astype(self.problem.output().dtype)
            same = (output == nearest) | (np.isnan(output) & np.isnan(self.expected))
            return np.where(same, 0, np.nan_to_num(np.abs(output - self.expected), nan=np.inf))


def _random_case(problem: Problem, domain: Range | None) -> Case:
    generator = np.random.default_rng(0)

    def draw(x: Operand) -> Array:
        if span := _RANGES.get(x.name, domain):
            return np.asarray(generator.uniform(*span, x.shape), x.dtype)
        return np.asarray(generator.standard_normal(x.shape, np.float32), x.dtype)

    arrays = _by_name(problem, [draw(x) for x in problem.operands()])
    with np.errstate(all="ignore"):
        expected = np.asarray(problem.reference(*arrays.values()), np.float32)
    return Case(problem, arrays, expected, _float32_error(expected))


def _by_name(problem: Problem, inputs: Sequence[Array]) -> Arrays:
    return {x.name: aligned(array) for x, array in zip(problem.operands(), inputs, strict=True)}


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), values, 0)


def _float32_error(expected: Array) -> Array:
    size = np.abs(_finite(expected))
    return np.asarray(TOLERANCE * (size + float(size.mean(dtype=np.float64))))


def aligned(array: Array) -> Array:
    """A contiguous copy that starts on a page boundary, so that all libraries get the same alignment."""
    copy = blank(array.shape, array.dtype)
    copy[...] = array
    return copy


def output_for(problem: Problem) -> Array:
    return blank(problem.output().shape, problem.output().dtype)


def blank(shape: Sequence[int], dtype: Any) -> Array:
    """A page-aligned array whose pages are already mapped."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    block = np.empty(size + mmap.PAGESIZE, np.uint8)
    start = -block.ctypes.data % mmap.PAGESIZE
    return erased(block[start : start + size].view(dtype).reshape(shape))


def erased(array: Array) -> Array:
    """Fills the array with 0xFF, a NaN in every float type, so that an unwritten element fails the check."""
    array.reshape(-1).view(np.uint8).fill(0xFF)
    return array
