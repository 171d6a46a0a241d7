"""What every contestant is given, and what it hands back."""

import math
import mmap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.ops.base import Array, Operand, Problem

Arrays = Mapping[str, Array]  # by the operand's name

# Loose enough for any order of summation and for Winograd, too tight for bfloat16 or a dropped term.
TOLERANCE = 2e-4


@dataclass(frozen=True)
class Form:
    """One way to compute a problem, with all set-up done."""

    name: str
    call: Callable[[], Any]  # all that is timed
    read: Callable[[Any], Array] = np.asarray  # from what `call` returns to the output in our layout


@dataclass(frozen=True)
class Case:
    arrays: Arrays
    expected: Array

    @classmethod
    def of(cls, problem: Problem) -> "Case":
        """Ordinary numbers: the special values that verify a kernel would put peers on slow paths."""
        generator = np.random.default_rng(0)
        case = cls._drawn(problem, lambda shape: generator.standard_normal(shape, np.float32))
        if np.isfinite(case.expected).all():
            return case
        return cls._drawn(problem, lambda shape: generator.uniform(0.1, 0.9, shape))

    @classmethod
    def _drawn(cls, problem: Problem, draw: Callable[[tuple[int, ...]], Array]) -> "Case":
        arrays = {x.name: aligned(np.asarray(draw(x.shape), x.dtype)) for x in problem.inputs()}
        with np.errstate(all="ignore"):
            return cls(arrays, problem.reference(*arrays.values()))

    def is_solved_by(self, form: Form) -> bool:
        output = form.read(form.call())
        if output.shape != self.expected.shape:
            return False
        size = np.abs(self.expected)
        return bool(np.all(np.abs(output - self.expected) <= TOLERANCE * (size + size.mean())))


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
