"""What every contestant is given, and what it hands back."""

import math
import mmap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.ops import FUNCTIONS, Array, Custom, Expression, Operand, Problem

Arrays = Mapping[str, Array]  # by the operand's name

# Loose enough for any order of summation and for Winograd, too tight for bfloat16 or a dropped term.
TOLERANCE = 2e-4
# The share of an expression's elements that may lie at a pole or a step, where float32 settles nothing.
UNSETTLED = 1e-3

Range = tuple[float, float]

_POSITIVE: Range = (0.1, 0.9)  # within the domain of every function
_RANGES: dict[str, Range] = {"var": (0.5, 2), "slope": (0.01, 0.3), "low": (-4, -1), "high": (1, 4)}


@dataclass(frozen=True)
class Form:
    """One way to compute a problem, with all set-up done."""

    name: str
    call: Callable[[], Any]  # all that is timed
    read: Callable[[Any], Array] = np.asarray  # from what `call` returns to the output in our layout
    select: Callable[[], object] = lambda: None  # sets global state that `call` needs; never timed

    def run(self) -> Array:
        self.select()
        return self.read(self.call())


@dataclass(frozen=True)
class Verdict:
    correct: bool
    exact: bool | None = None  # for 8-bit work alone


@dataclass(frozen=True)
class Case:
    arrays: Arrays
    expected: Array
    allowed: Array  # the error of each element
    outliers: int  # how many may pass it

    @classmethod
    def of(cls, problem: Problem) -> "Case":
        """Ordinary numbers: the special values that verify a kernel would put peers on slow paths."""
        if isinstance(problem, Custom):
            return cls._of_custom(problem)
        case = cls._drawn(problem, FUNCTIONS[problem.op].domain if problem.op in FUNCTIONS else None)
        return case if np.isfinite(case.expected).all() else cls._drawn(problem, _POSITIVE)

    @classmethod
    def _of_custom(cls, problem: Custom) -> "Case":
        """Only its author knows which inputs are valid."""
        inputs = problem.test_inputs(np.random.default_rng(0))
        expected = problem.reference(*inputs)
        allowed = np.asarray(problem.allowed_error({}, inputs, expected))
        if problem.output().dtype == "float32":
            allowed = np.maximum(allowed, _usual_error(expected))
        arrays = {x.name: aligned(array) for x, array in zip(problem.operands(), inputs, strict=True)}
        return cls(arrays, expected, allowed, outliers=0)

    @classmethod
    def _drawn(cls, problem: Problem, usual: Range | None) -> "Case":
        generator = np.random.default_rng(0)

        def draw(x: Operand) -> Array:
            if span := _RANGES.get(x.name, usual):
                return np.asarray(generator.uniform(*span, x.shape), x.dtype)
            return np.asarray(generator.standard_normal(x.shape, np.float32), x.dtype)

        arrays = {x.name: aligned(draw(x)) for x in problem.operands()}
        with np.errstate(all="ignore"):
            expected = np.asarray(problem.reference(*arrays.values()), np.float32)
        outliers = int(UNSETTLED * expected.size) if isinstance(problem, Expression) else 0
        return cls(arrays, expected, _usual_error(expected), outliers)

    def judge_ours(self, form: Form) -> Verdict:
        return Verdict(self.is_solved_by(form))

    judge_peer = judge_ours

    def is_solved_by(self, form: Form) -> bool:
        with np.errstate(all="ignore"):
            output = form.run()
            if output.shape != self.expected.shape or np.any(np.isnan(output) > np.isnan(self.expected)):
                return False
            return int(np.count_nonzero(np.abs(output - self.expected) > self.allowed)) <= self.outliers


def _usual_error(expected: Array) -> Array:
    size = np.where(np.isfinite(expected), np.abs(expected), 0)
    return TOLERANCE * (size + float(size.mean(dtype=np.float64)))


def aligned(array: Array) -> Array:
    """A contiguous copy that starts a page, so that the allocator's whim favours nobody."""
    copy = _empty(array.shape, array.dtype)
    copy[...] = array
    return copy


def ready_output(operand: Operand) -> Array:
    """An output whose pages are mapped, and in which an element that is never written shows."""
    output = _empty(operand.shape, np.dtype(operand.dtype))
    output.reshape(-1).view(np.uint8).fill(0xFF)  # NaN in every float type
    return output


def _empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    block = np.empty(size + mmap.PAGESIZE, np.uint8)
    start = -block.ctypes.data % mmap.PAGESIZE
    return block[start : start + size].view(dtype).reshape(shape)
