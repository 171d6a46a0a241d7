"""Two-dimensional convolution. The algorithm is one of the searched parameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.core.fields import Shape, Sizes
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Default
from autotune.core.space import Group, Space, Variant
from autotune.core.unit import Unit
from autotune.ops.activation import Activation
from autotune.ops.conv import depthwise, winograd
from autotune.ops.conv.common import CHANNELS, GROUPS, HEIGHT, OUT_CHANNELS, WIDTH, Convolution
from autotune.ops.gemm.space import (
    default_variant,
    defaults_by_width,
    favourites,
    gemm_groups,
    gemm_unit,
)
from autotune.ops.window import from_nhwc, to_nhwc

FEW_GROUPS = 3  # below which vectors across the channels would be mostly empty


@dataclass(frozen=True)
class Conv2d(Convolution):
    op = "conv2d"

    shape: Shape
    out_channels: int
    kernel: Sizes
    stride: Sizes = 1
    padding: Sizes = 0
    dilation: Sizes = 1
    groups: int = 1
    layout: str = "nhwc"
    activation: Activation = None
    residual: bool = False
    winograd: bool = True
    dtype: str = "float32"

    def output_size(self) -> tuple[int, int]:
        return self.window.output_size(self.nhwc[1], self.nhwc[2])

    def weight_shape(self) -> Shape:
        return self.out_channels, self.nhwc[3] // self.groups, *self.window.kernel

    def own_options(self) -> Mapping[str, Any]:
        return {"forbid_winograd": not self.winograd}

    def terms(self) -> int:
        return math.prod(self.weight_shape()[1:])

    def product(self, x: Array, weight: Array) -> Array:
        filters = weight.reshape(self.groups, -1, *weight.shape[1:])
        total = np.zeros((self.nhwc[0], *self.output_size(), *filters.shape[:2]))
        for (ky, kx), pixels in self.window.taps(x.transpose(to_nhwc(self.layout)), self.output_size()):
            if weight.shape[1] == 1:
                total += pixels[..., None] * filters[:, :, 0, ky, kx]
            else:
                grouped = pixels.reshape(-1, self.groups, weight.shape[1]).swapaxes(0, 1)
                products = grouped @ np.ascontiguousarray(filters[..., ky, kx].mT)
                total += products.swapaxes(0, 1).reshape(total.shape)
        return total.reshape(*total.shape[:3], -1).transpose(from_nhwc(self.layout))

    def product_error(self, variant: Variant, arrays: Sequence[Array]) -> Array | float:
        if variant["algorithm"] not in winograd.SIDES:
            return 0.0
        x, weight = (np.abs(arrays[index].astype(np.float64)) for index in (0, -2))
        bound = winograd.ERROR * x.max() * weight.sum(axis=(1, 2, 3))
        return np.asarray(bound.reshape(self.shapes()[2]))

    def applies(self, variant: Variant) -> bool:
        """As each algorithm's `applies` in templates/conv."""
        window = self.window
        match variant["algorithm"]:
            case "gemm":
                return window.kernel == window.stride == (1, 1) and not any(window.padding)
            case "planes":
                return self.layout == "nchw" and self.groups == 1 and self.applies({"algorithm": "gemm"})
            case "direct":
                return self.groups == 1 and window.dilation[1] == 1 and window.kernel[1] > 1
            case "depthwise":
                return 1 < self.groups == self.nhwc[3] and depthwise.fits_window(variant, window)
            case "winograd2" | "winograd4" as name:
                plain = window.kernel == (3, 3) and window.stride == window.dilation == (1, 1)
                shallow = self.nhwc[3] <= winograd.MOST_CHANNELS[name]
                return plain and shallow and self.groups == 1 and self.winograd
        return True

    def space(self, target: Target) -> Space:
        default, (height, width) = self.default(target), self.output_size()
        products: list[Sequence[Group]] = []
        hints: list[Variant] = []
        if self.applies({"algorithm": "depthwise", "taps": 0}):
            products += [depthwise.depthwise_groups(target, default, self.window, self.out_channels, width)]
            hints += [
                {"algorithm": "depthwise", "kc": 128},
                {"fetches": True},
                {"pixels": 10},
                {"pixels": 14},
            ]
        if default["algorithm"] == "depthwise":
            return Space(default, products, hints)

        columns = self.out_channels // self.groups
        for name, side in winograd.SIDES.items():
            if self.applies({"algorithm": name}):
                tiles = self.nhwc[0] * math.ceil(height / side) * math.ceil(width / side)
                products += [winograd.winograd_groups(target, name, tiles, columns)]
                hints += [{"algorithm": name}, {"algorithm": name, "mc": 2}, {"algorithm": name, "mc": 16}]
        if self.applies({"algorithm": "planes"}):
            groups = gemm_groups(target, default_variant(target), columns, height * width, self.terms())
            products += [[[{"algorithm": "planes"}], *groups]]
            hints += [{"algorithm": "planes"}]
        names = ["gemm"] if self.applies({"algorithm": "gemm"}) else ["indirect", "direct"]
        algorithms = [setting for name in names if self.applies(setting := {"algorithm": name})]
        plain = default_variant(target) if default["algorithm"] in winograd.SIDES else default
        groups = gemm_groups(target, plain, self.nhwc[0] * height * width, columns, self.terms())
        return Space(default, [*products, [algorithms, *groups]], [*hints, *algorithms, *favourites(target)])

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return _unit(variant, isa)

    def describe(self, variant: Variant) -> str:
        is_depthwise = variant["algorithm"] == "depthwise"
        return depthwise.describe_depthwise(variant) if is_depthwise else super().describe(variant)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        def row(variant: Variant, at_least: Mapping[int, int], at_most: Mapping[int, int]) -> Default:
            return Default("conv2d float32", variant, _unit(variant, target.isa), at_least, at_most)

        for variant in depthwise.depthwise_defaults(target):
            yield row(variant, {GROUPS: FEW_GROUPS}, {})
        # The transforms cost too much for few channels, and large tiles waste too much of a small image.
        for name, size in (("winograd4", 10), ("winograd2", 4)):
            least = {HEIGHT: size, WIDTH: size, CHANNELS: 16, OUT_CHANNELS: 16}
            yield row(winograd.winograd_default(target, name), least, {})
        yield row(default_variant(target, algorithm="planes"), {HEIGHT: 10, WIDTH: 10}, {})
        for name, at_most in (("gemm", {}), ("direct", {CHANNELS: 32}), ("indirect", {})):
            for variant, columns in defaults_by_width(target, algorithm=name):
                yield row(variant, {}, at_most | {OUT_CHANNELS: columns})


def _unit(variant: Variant, isa: Isa) -> Unit:
    is_depthwise = variant["algorithm"] == "depthwise"
    return depthwise.depthwise_unit(variant, isa) if is_depthwise else gemm_unit(variant, isa)
