"""Ops along axes: the reductions and softmax."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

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

# Each takes an array and its axes.
REDUCTIONS: dict[str, Callable[[Array, tuple[int, ...]], Any]] = {
    "mean": lambda x, axes: x.sum(axes) / math.prod(x.shape[axis] for axis in axes),
    "sum": np.sum,
    "max": lambda x, axes: x.max(axes, initial=-np.inf),
    "min": lambda x, axes: x.min(axes, initial=np.inf),
    "max_abs": lambda x, axes: np.abs(x).max(axes, initial=0),
}
_SUMS = ("mean", "sum")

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
        settle(self, axis=axes[0] if self.op == "softmax" else axes)

    def algorithm(self, variant: Variant) -> Algorithm:
        return _algorithm(self.op, self.dtype)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for op in cls.schema.ops:
            for dtype in ("float32", *BYTE_TYPES * cls.schema.has_quantized_form):
                yield unrolled_default(op, dtype, _algorithm(op, dtype), target)

    def call(self) -> Call:
        axes = {"axis_count": len(self.axes), "axes": self.axes}
        return Call(self.op, {"input": self.shape, **axes, **self.quant_members()})

    def label(self) -> str:
        axes = ",".join(map(str, self.axes)) or "nothing"
        return words(self.op, times(self.shape), "over", axes, self.types_label())


class Shrinking(Reduction):
    """One that leaves a single value of its axes."""

    @classmethod
    def wrapper(cls, op: str) -> Wrapper:
        noun = {"max": "maximum", "min": "minimum", "max_abs": "largest magnitude"}.get(op, op)
        return Wrapper(
            f"The {noun} over an axis, several, or with None all of them.",
            (
                Parameter.array("x", "input"),
                Parameter("axis", "Sizes | None", _FILLS_AXES, is_positional=True),
                Parameter("keepdims", "bool", {"keepdims": "bool(keepdims)"}, "False"),
            ),
        )

    def output(self) -> Operand:
        kept = tuple(size for axis, size in enumerate(self.shape) if axis not in self.axes)
        return Operand("out", kept, self.output_dtype)

    def keywords(self) -> dict[str, Any]:
        return {"axis": self.axes}

    def real(self, *arrays: Array) -> Array:
        return np.asarray(REDUCTIONS[self.op](self.input_quants()[0].dequantize(arrays[0]), self.axes))

    def real_error(self, variant: Variant, arrays: Sequence[Array], real: Array) -> Array | float:
        # A sum rounds 7 times before a carry, 3 times to join its unrolled sums, and twice at the end.
        is_exact = self.is_quantized or self.op not in _SUMS
        return 0.0 if is_exact else 12 * _ROUNDING * self.real(np.abs(arrays[0]))


@dataclass(frozen=True)
class Mean(Shrinking):
    op = "mean"
    schema = replace(_SCHEMA, ops=(op,), kind=("dtype", "out_dtype"), has_quantized_form=True)

    shape: Dims
    axis: Annotated[Sizes, _AXES]
    dtype: DType = "float32"
    out_dtype: OptionalDType = None


@dataclass(frozen=True)
class Reduce(Shrinking):
    schema = replace(_SCHEMA, ops=("sum", "max", "min", "max_abs"))

    op: str
    shape: Dims
    axis: Annotated[Sizes, _AXES]
    dtype: DType = "float32"

    def onnx_node(self) -> tuple[str, Mapping[str, Any], int] | None:
        if self.op == "max_abs" or not self.axes:
            return None
        return f"Reduce{self.op.capitalize()}", {"axes": self.axes, "keepdims": 0}, 12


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
    template = "sum" if op in _SUMS else "extreme" if op in REDUCTIONS else op
    return unrolled_algorithm(f"kernels/reduce/{template}.c.j2", op, dtype, "reduce_kernels")
