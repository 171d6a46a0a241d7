"""Transposed convolution, computed as one ordinary convolution for each phase of the stride."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.core.fields import Shape, Sizes, pair, settle, times
from autotune.core.machine import Target
from autotune.core.problem import Array, Default
from autotune.core.space import Space, Variant
from autotune.ops.activation import Activation
from autotune.ops.conv.common import OUT_CHANNELS, Convolution
from autotune.ops.gemm.space import (
    default_variant,
    defaults_by_width,
    favourites,
    gemm_groups,
    gemm_unit,
)
from autotune.ops.window import from_nhwc, to_nhwc
from autotune.util.errors import InputError


@dataclass(frozen=True)
class ConvTranspose2d(Convolution):
    op = "conv_transpose2d"

    shape: Shape
    out_channels: int
    kernel: Sizes
    stride: Sizes = 1
    padding: Sizes = 0
    output_padding: Sizes = 0
    dilation: Sizes = 1
    groups: int = 1
    layout: str = "nhwc"
    activation: Activation = None
    residual: bool = False
    dtype: str = "float32"

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, output_padding=self._extra)
        window = self.window
        if any(self._extra[axis] >= max(window.stride[axis], window.dilation[axis]) for axis in (0, 1)):
            raise InputError(
                f"output_padding = {list(self._extra)} must be less than the stride or the dilation"
            )

    @property
    def _extra(self) -> tuple[int, int]:
        return pair("output_padding", self.output_padding, least=0)

    def _unpadded_size(self, axis: int) -> int:
        return (
            (self.nhwc[1 + axis] - 1) * self.window.stride[axis] + self.window.span(axis) + self._extra[axis]
        )

    def output_size(self) -> tuple[int, int]:
        height, width = (self._unpadded_size(axis) - sum(self.window.padding[axis::2]) for axis in (0, 1))
        if min(height, width) < 1:
            raise InputError(f"the padding leaves an output of {times((height, width))} pixels")
        return height, width

    def weight_shape(self) -> Shape:
        return self.nhwc[3], self.out_channels // self.groups, *self.window.kernel

    def own_options(self) -> Mapping[str, Any]:
        return {"output_padding": self._extra}

    def terms(self) -> int:
        return self.nhwc[3] // self.groups * math.prod(self.window.kernel)

    def flops(self) -> int:
        return 2 * math.prod(self.nhwc[:3]) * math.prod(self.weight_shape())

    def product(self, x: Array, weight: Array) -> Array:
        window, (batch, height, width, channels) = self.window, self.nhwc
        grouped = (
            x.transpose(to_nhwc(self.layout)).reshape(-1, self.groups, channels // self.groups).swapaxes(0, 1)
        )
        filters = weight.reshape(self.groups, -1, *weight.shape[1:])
        total = np.zeros((batch, self._unpadded_size(0), self._unpadded_size(1), self.out_channels))
        for tap in itertools.product(*map(range, window.kernel)):
            products = (grouped @ np.ascontiguousarray(filters[..., tap[0], tap[1]])).swapaxes(0, 1)
            window.shifted(total, tap, (height, width))[...] += products.reshape(batch, height, width, -1)
        (top, left), (rows, columns) = window.padding[:2], self.output_size()
        return total[:, top : top + rows, left : left + columns].transpose(from_nhwc(self.layout))

    def space(self, target: Target) -> Space:
        default = self.default(target)
        rows, columns = math.prod(self.nhwc[1:3]), self.out_channels // self.groups
        groups = gemm_groups(target, default, rows, columns, self.terms())
        products = [[[{"algorithm": "phases"}], *groups]]
        if self.groups == 1 and columns < 2 * target.isa.lanes:
            shares = math.prod(self.weight_shape()[1:])
            products += [
                [[{"algorithm": "scatter"}], *gemm_groups(target, default, rows, shares, self.nhwc[3])]
            ]
        return Space(
            default, products, [{"algorithm": "phases"}, {"algorithm": "scatter"}, *favourites(target)]
        )

    def applies(self, variant: Variant) -> bool:
        return variant["algorithm"] == "phases" or self.groups == 1

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        few = default_variant(target, algorithm="scatter"), target.isa.lanes // 2
        for variant, columns in (few, *defaults_by_width(target, algorithm="phases")):
            unit = gemm_unit(variant, target.isa)
            yield Default("conv_transpose2d float32", variant, unit, at_most={OUT_CHANNELS: columns})
