"""Ops along axes: mean and softmax."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from autotune.core.attributes import Attribute, Dims, DType, OptionalDType
from autotune.core.c_types import BOOL, INT64, MAX_RANK, SHAPE, SIZE, UINT64, Items, Member
from autotune.core.dtypes import BYTE_TYPES
from autotune.core.fields import Sizes, settle, times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Operand
from autotune.core.schema import Algorithm, Default, Descriptor, Parameter, Schema, Wrapper
from autotune.core.space import Variant
from autotune.core.threads import THREAD_KNOBS
from autotune.ops.unrolled import QUANT_MEMBERS, Unrolled, unrolled_algorithm, unrolled_default
from autotune.util.errors import InputError

_ROUNDING = 2.0**-24

# The key has a bit for each axis, counted from the last.
_AXES = Attribute(UINT64, key=lambda _, op: sum(1 << len(op.shape) - 1 - x for x in op.axes), reader="axes")

_DESCRIPTOR = Descriptor(
    "Input: x. Negative axes count from the last. Softmax takes exactly one, and ignores the rest.",
    (
        Member("input", SHAPE),
        Member("axis_count", SIZE),
        Member("axes", Items(INT64, MAX_RANK)),
        Member("keepdims", BOOL),
        *QUANT_MEMBERS,
    ),
)
_SCHEMA = Schema((), "reduce", ("reduce/reduce.c",), _DESCRIPTOR, ("dtype",), "shape", knobs=THREAD_KNOBS)
_FILLS_AXES = {"axis_count": "len(axes_of(x, axis))", "axes": f"axes_of(x, axis)[:{MAX_RANK}]"}


class Reduction(Unrolled):
    axis: Sizes

    @property
    def axes(self) -> tuple[int, ...]:
        return (self.axis,) if isinstance(self.axis, int) else self.axis

    def check(self) -> None:
        super().check()
        rank = len(self.shape)
        for axis in self.axes:
            if not -rank <= axis < rank:
                raise InputError(f"axis {axis} is out of range for shape = {list(self.shape)}")
        axes = tuple(sorted({axis % rank for axis in self.axes}))
        if len(axes) < len(self.axes):
            raise InputError(f"axis = {list(self.axes)} names an axis twice")
        settle(self, axis=axes if self.op == "mean" else axes[0])

    def algorithm(self, variant: Variant) -> Algorithm:
        return _algorithm(self.op, self.dtype)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for dtype in ("float32", *BYTE_TYPES * cls.schema.has_quantized_form):
            yield unrolled_default(cls.op, dtype, _algorithm(cls.op, dtype), target)

    def call(self) -> Call:
        axes = {"axis_count": len(self.axes), "axes": self.axes}
        return Call(self.op, {"input": self.shape, **axes, **self.quant_members()})

    def label(self) -> str:
        axes = ",".join(map(str, self.axes)) or "nothing"
        return words(self.op, times(self.shape), "over", axes, self.types_label())


@dataclass(frozen=True)
class Mean(Reduction):
    op = "mean"
    schema = replace(_SCHEMA, ops=(op,), kind=("dtype", "out_dtype"), has_quantized_form=True)

    shape: Dims
    axis: Annotated[Sizes, _AXES]
    dtype: DType = "float32"
    out_dtype: OptionalDType = None

    @classmethod
    def wrapper(cls, op: str) -> Wrapper:
        return Wrapper(
            "The mean over an axis, several, or with None all of them.",
            (
                Parameter.array("x", "input"),
                Parameter("axis", "Sizes | None", _FILLS_AXES, is_positional=True),
                Parameter("keepdims", "bool", {"keepdims": "bool(keepdims)"}, "False"),
            ),
        )

    def output(self) -> Operand:
        kept = tuple(size for axis, size in enumerate(self.shape) if axis not in self.axes)
        return Operand("out", kept, self.output_dtype)

    def real(self, *arrays: Array) -> Array:
        return np.asarray(self.input_quants()[0].dequantize(arrays[0]).mean(self.axes))

    def real_error(self, variant: Variant, arrays: Sequence[Array], real: Array) -> Array | float:
        # It rounds 7 times before a carry, 3 times to join its unrolled sums, and twice at the end.
        return 0.0 if self.is_quantized else 12 * _ROUNDING * self.real(np.abs(arrays[0]))


@dataclass(frozen=True)
class Softmax(Reduction):
    op = "softmax"
    schema = replace(_SCHEMA, ops=(op,))

    shape: Dims
    axis: Annotated[int, replace(_AXES, reader="axis")] = -1
    dtype: DType = "float32"

    @classmethod
    def wrapper(cls, op: str) -> Wrapper:
        axes = 'integer_tuple("axis", axis)'
        axis = Parameter("axis", "int", {"axis_count": f"len({axes})", "axes": f"{axes}[:1]"}, "-1", True)
        return Wrapper("exp(x) / sum(exp(x)) along one axis.", (Parameter.array("x", "input"), axis))

    def output(self) -> Operand:
        return Operand("out", self.shape)

    def real(self, *arrays: Array) -> Array:
        powers = np.exp(self._shifted(arrays[0]))
        return np.asarray(powers / powers.sum(self.axis, keepdims=True))

    def real_error(self, variant: Variant, arrays: Sequence[Array], real: Array) -> Array | float:
        # Rounding x - max costs a power that many roundings, and the sum up to log(length).
        roundings = 26 + np.log(self.shape[self.axis]) - self._shifted(arrays[0])
        return np.asarray(roundings * _ROUNDING * real + 1e-35)

    def _shifted(self, x: Array) -> Array:
        return np.asarray(x.astype(np.float64) - x.max(self.axis, keepdims=True))


def _algorithm(op: str, dtype: str) -> Algorithm:
    return unrolled_algorithm(f"kernels/reduce/{op}.c.j2", op, dtype, "reduce_kernels")
