"""Transposed convolution, computed as one ordinary convolution for each phase of the stride."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from autotune.core.attributes import PAIR, Count, DType, Flag, Layout, Pair, Sides
from autotune.core.fields import Shape, Sizes, pair, times
from autotune.core.formula import Rule
from autotune.core.machine import Target
from autotune.core.problem import Array
from autotune.core.schema import Algorithm, Default
from autotune.core.space import Space, Variant
from autotune.ops.activation import ActivationField
from autotune.ops.conv.common import SCHEMA, Convolution
from autotune.ops.gemm.space import GEMM, default_variant, defaults_by_width, favourites, gemm_groups
from autotune.ops.window import ImageShape, from_nhwc, to_nhwc
from autotune.util.errors import InputError

TRANSPOSED_OUTPUTS = Rule(
    "transposed_outputs",
    ("size", "span", "stride", "padding", "extra"),
    "(size - 1) * stride + span + extra - padding",
    "The output's size along one axis of a transposed convolution. `padding` is that of both sides.",
)

_ALGORITHMS = {
    name: replace(GEMM, applies=applies, packing=f"{name} {GEMM.packing}", files=(file, *GEMM.files))
    for name, applies, file in (
        ("phases", "True", "conv/transposed.c"),
        ("scatter", "groups == 1", "conv/scatter.c"),
    )
}


@dataclass(frozen=True)
class ConvTranspose2d(Convolution):
    op = "conv_transpose2d"
    schema = replace(SCHEMA, ops=(op,))

    shape: ImageShape
    out_channels: Count
    kernel: Pair
    stride: Pair = 1
    padding: Sides = 0
    output_padding: Annotated[Sizes, replace(PAIR, canonical=partial(pair, least=0))] = 0
    dilation: Pair = 1
    groups: Count = 1
    layout: Layout = "nhwc"
    activation: ActivationField = None
    residual: Flag = False
    dtype: DType = "float32"

    def check(self) -> None:
        super().check()
        window = self.window
        if any(self._extra[axis] >= max(window.stride[axis], window.dilation[axis]) for axis in (0, 1)):
            raise InputError(
                f"output_padding = {list(self._extra)} must be less than the stride or the dilation"
            )

    @property
    def _extra(self) -> tuple[int, int]:
        return pair("output_padding", self.output_padding, least=0)

    def _size(self, axis: int, padding: int = 0) -> int:
        size, window = self.nhwc[1 + axis], self.window
        return TRANSPOSED_OUTPUTS(size, window.span(axis), window.stride[axis], padding, self._extra[axis])

    def output_size(self) -> tuple[int, int]:
        height, width = (self._size(axis, sum(self.window.padding[axis::2])) for axis in (0, 1))
        if min(height, width) < 1:
            raise InputError(f"the padding leaves an output of {times((height, width))} pixels")
        return height, width

    def weight_shape(self) -> Shape:
        return self.nhwc[3], self.out_channels // self.groups, *self.window.kernel

    def own_options(self) -> Mapping[str, Any]:
        return {"output_padding": self._extra}

    def sum_length(self) -> int:
        return self.nhwc[3] // self.groups * math.prod(self.window.kernel)

    def flops(self) -> int:
        return 2 * math.prod(self.nhwc[:3]) * math.prod(self.weight_shape())

    def product(self, x: Array, weight: Array) -> Array:
        window, (batch, height, width, channels) = self.window, self.nhwc
        grouped = (
            x.transpose(to_nhwc(self.layout)).reshape(-1, self.groups, channels // self.groups).swapaxes(0, 1)
        )
        filters = weight.reshape(self.groups, -1, *weight.shape[1:])
        total = np.zeros((batch, self._size(0), self._size(1), self.out_channels))
        for tap in itertools.product(*map(range, window.kernel)):
            products = (grouped @ np.ascontiguousarray(filters[..., tap[0], tap[1]])).swapaxes(0, 1)
            window.shifted(total, tap, (height, width))[...] += products.reshape(batch, height, width, -1)
        (top, left), (rows, columns) = window.padding[:2], self.output_size()
        return total[:, top : top + rows, left : left + columns].transpose(from_nhwc(self.layout))

    def space(self, target: Target) -> Space:
        default = self.default(target)
        rows, columns = math.prod(self.nhwc[1:3]), self.out_channels // self.groups
        groups = gemm_groups(target, default, rows, columns, self.sum_length())
        products = [[[{"algorithm": "phases"}], *groups]]
        if self.groups == 1 and columns < 2 * target.isa.lanes:
            shares = math.prod(self.weight_shape()[1:])
            products += [
                [[{"algorithm": "scatter"}], *gemm_groups(target, default, rows, shares, self.nhwc[3])]
            ]
        return Space(
            default, products, [{"algorithm": "phases"}, {"algorithm": "scatter"}, *favourites(target)]
        )

    def algorithm(self, variant: Variant) -> Algorithm:
        return _ALGORITHMS[str(variant["algorithm"])]

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        few = default_variant(target, algorithm="scatter"), f"columns <= {target.isa.lanes // 2}"
        for variant, when in (few, *defaults_by_width(target, algorithm="phases")):
            yield Default(cls.op, _ALGORITHMS[str(variant["algorithm"])], variant, when)
