"""Ops along axes: mean and softmax."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.fields import Shape, Sizes, folded, require_shape, settle, times, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import SIGNATURE_DIMS, Array, Call, Default, Operand, Signature
from autotune.core.space import Variant
from autotune.core.unit import Unit
from autotune.ops.unrolled import Unrolled, unrolled_default, unrolled_unit
from autotune.util.errors import InputError

_ROUNDING = 2.0**-24


class Reduction(Unrolled):
    shape: Shape
    axis: Sizes

    @property
    def axes(self) -> tuple[int, ...]:
        return (self.axis,) if isinstance(self.axis, int) else self.axis

    def operands(self) -> Sequence[Operand]:
        return [Operand("x", self.shape)]

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return reduce_unit(self.op, self.dtype, variant, isa)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        variant = unrolled_default(target)
        yield Default(f"{cls.op} float32 axes", variant, reduce_unit(cls.op, "float32", variant, target.isa))

    def signature(self) -> Signature:
        from_the_end = sum(1 << len(self.shape) - 1 - axis for axis in self.axes)
        return Signature(self.kind("axes"), folded(self.shape, SIGNATURE_DIMS), f"{from_the_end:x}")

    def call(self) -> Call:
        return Call(self.op, {"input": self.shape, "axis_count": len(self.axes), "axes": self.axes})

    def label(self) -> str:
        return words(self.op, times(self.shape), "over", ",".join(map(str, self.axes)) or "nothing")

    def _checked_axes(self) -> tuple[int, ...]:
        self.check_dtypes()
        settle(self, shape=require_shape("shape", self.shape))
        rank = len(self.shape)
        for axis in self.axes:
            if not -rank <= axis < rank:
                raise InputError(f"axis {axis} is out of range for shape = {list(self.shape)}")
        axes = tuple(sorted({axis % rank for axis in self.axes}))
        if len(axes) < len(self.axes):
            raise InputError(f"axis = {list(self.axes)} names an axis twice")
        return axes


@dataclass(frozen=True)
class Mean(Reduction):
    op = "mean"

    shape: Shape
    axis: Sizes
    dtype: str = "float32"

    def __post_init__(self) -> None:
        settle(self, axis=self._checked_axes())

    def output(self) -> Operand:
        return Operand("out", tuple(size for axis, size in enumerate(self.shape) if axis not in self.axes))

    def reference(self, *arrays: Array) -> Array:
        return np.asarray(arrays[0].mean(self.axes, np.float64))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        # It rounds 7 times before a carry, 3 times to join its unrolled sums, and twice at the end.
        return 12 * _ROUNDING * self.reference(np.abs(arrays[0]))


@dataclass(frozen=True)
class Softmax(Reduction):
    op = "softmax"

    shape: Shape
    axis: int = -1
    dtype: str = "float32"

    def __post_init__(self) -> None:
        settle(self, axis=self._checked_axes()[0])

    def output(self) -> Operand:
        return Operand("out", self.shape)

    def reference(self, *arrays: Array) -> Array:
        powers = np.exp(self._shifted(arrays[0]))
        return np.asarray(powers / powers.sum(self.axis, keepdims=True))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        # Rounding x - max costs a power that many roundings, and the sum up to log(length).
        roundings = 26 + np.log(self.shape[self.axis]) - self._shifted(arrays[0])
        return np.asarray(roundings * _ROUNDING * expected + 1e-35)

    def _shifted(self, x: Array) -> Array:
        return np.asarray(x.astype(np.float64) - x.max(self.axis, keepdims=True))


def reduce_unit(op: str, dtype: str, variant: Variant, isa: Isa) -> Unit:
    return unrolled_unit(f"kernels/reduce/{op}.c.j2", op, dtype, "reduce_kernels", variant, isa)
