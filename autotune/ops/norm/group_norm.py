"""group_norm: each image's channels are normalized in groups, over all their pixels."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.core.attributes import Count, Dims, DType, Layout
from autotune.core.c_types import DOUBLE, INT64, LAYOUT, SHAPE, Member
from autotune.core.fields import times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Operand, Problem
from autotune.core.schema import Algorithm, Default, Descriptor, Parameter, Schema, Wrapper
from autotune.core.space import Space, Variant
from autotune.core.threads import THREAD_KNOBS
from autotune.ops.norm.norm import normalized
from autotune.ops.unrolled import unrolled_algorithm, unrolled_default, unrolled_space
from autotune.util.errors import InputError

_EPS = 1e-5
_ROUNDINGS = 96 * 2.0**-24
_ALGORITHM = unrolled_algorithm("kernels/norm/group_norm.c.j2", "group_norm", "float32", "group_norm_kernels")


@dataclass(frozen=True)
class GroupNorm(Problem):
    op = "group_norm"

    shape: Dims
    groups: Count
    layout: Layout = "nhwc"
    dtype: DType = "float32"

    schema = Schema(
        ops=(op,),
        planner="group_norm",
        files=("norm/group_norm.c",),
        descriptor=Descriptor(
            "The channels are the last axis in NHWC, and the second in NCHW. Inputs: x, then those of weight "
            "and bias that are present. One is absent if its shape has rank 0.",
            (
                Member("input", SHAPE),
                Member("weight", SHAPE, "one for each channel"),
                Member("bias", SHAPE),
                Member("groups", INT64),
                Member("layout", LAYOUT),
                Member("eps", DOUBLE, "it has no default: zero means zero"),
            ),
        ),
        kind=("layout",),
        sizes="shape",
        knobs=THREAD_KNOBS,
    )

    @classmethod
    def wrapper(cls, op: str) -> Wrapper:
        return Wrapper(
            "As PyTorch's, on a batch with any number of spatial axes.",
            (
                Parameter.array("x", "input"),
                Parameter(
                    "groups", "int", {"groups": 'integers("groups", groups, 1)[0]'}, is_positional=True
                ),
                *(Parameter.array(name, name, default="None") for name in ("weight", "bias")),
                Parameter("eps", "float", {"eps": 'real("eps", eps)'}, repr(_EPS)),
                Parameter("layout", "str", {"layout": "c_layout(layout)"}, '"nhwc"'),
            ),
        )

    @property
    def channel_axis(self) -> int:
        return 1 if self.layout == "nchw" else -1

    def check(self) -> None:
        super().check()
        if len(self.shape) < 2:
            raise InputError(f"shape = {list(self.shape)}, but it must have at least two dimensions")
        if (channels := self.shape[self.channel_axis]) % self.groups:
            raise InputError(f"groups = {self.groups} does not divide the {channels} channels")

    def operands(self) -> Sequence[Operand]:
        channels = (self.shape[self.channel_axis],)
        return [Operand("x", self.shape), Operand("weight", channels), Operand("bias", channels)]

    def output(self) -> Operand:
        return Operand("out", self.shape)

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        x, *parameters = (generator.standard_normal(each.shape, np.float32) for each in self.operands())
        # One group has a large mean, so that a variance that cancels shows.
        np.moveaxis(x, self.channel_axis, 1)[0, : len(parameters[0]) // self.groups] += 1000
        return [x, *parameters]

    def reference(self, *arrays: Array) -> Array:
        x, weight, bias = arrays
        return np.asarray(np.moveaxis(self._normalized(x) * weight + bias, -1, self.channel_axis))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        size = (np.abs(self._normalized(arrays[0])) + 1) * np.abs(arrays[1])
        error = _ROUNDINGS * size + 2.0**-23 * np.abs(arrays[2])
        return np.asarray(np.moveaxis(error, -1, self.channel_axis) + 2.0**-23 * np.abs(expected) + 1e-37)

    def _normalized(self, x: Array) -> Array:
        """With the channels last."""
        return np.moveaxis(group_normalized(np.moveaxis(x, self.channel_axis, 1), self.groups, _EPS), 1, -1)

    def space(self, target: Target) -> Space:
        return unrolled_space(self.default(target), target)

    def algorithm(self, variant: Variant) -> Algorithm:
        return _ALGORITHM

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        yield unrolled_default(cls.op, "float32", _ALGORITHM, target)

    def call(self) -> Call:
        shapes = dict(zip(("input", "weight", "bias"), (x.shape for x in self.operands()), strict=True))
        return Call(self.op, {**shapes, **self.keywords(), "eps": _EPS})

    def keywords(self) -> dict[str, Any]:
        return {"groups": self.groups, "layout": self.layout}

    def onnx_node(self) -> tuple[str, Mapping[str, Any], int] | None:
        return ("GroupNormalization", {"num_groups": self.groups}, 21) if self.layout == "nchw" else None

    def label(self) -> str:
        return words(self.op, times(self.shape), f"g{self.groups}", self.layout == "nchw" and self.layout)


def group_normalized(x: Array, groups: int, eps: float) -> Array:
    """In float64 and NCHW, before the weight and the bias."""
    return normalized("layer_norm", x.reshape(len(x), groups, -1), eps).reshape(x.shape)
