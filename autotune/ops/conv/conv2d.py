"""Two-dimensional convolution. The algorithm is one of the searched parameters."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autotune.core.attributes import Count, DType, Flag, Layout, OptionalDType, Pair, Sides
from autotune.core.dtypes import PRECISIONS
from autotune.core.fields import Shape, require_one_of, settle
from autotune.core.formula import all_of
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array
from autotune.core.schema import Algorithm, Default
from autotune.core.space import Group, Space, Variant
from autotune.ops.activation import ActivationField
from autotune.ops.conv import algorithms, depthwise, depthwise_i8, winograd
from autotune.ops.conv.common import SCHEMA, Convolution
from autotune.ops.gemm import integers, narrow
from autotune.ops.gemm.precision import (
    PrecisionField,
    by_rows,
    rounded_input,
    rounded_weights,
    squares_of,
    with_scale,
)
from autotune.ops.gemm.space import default_variant, favourites, gemm_groups
from autotune.ops.gemm.whole import MOST_FLOATS, is_small_layer, is_whole, whole_layer, with_whole
from autotune.ops.window import ImageShape, from_nhwc, to_nhwc


@dataclass(frozen=True)
class Conv2d(Convolution):
    op = "conv2d"
    schema = replace(
        SCHEMA, ops=(op,), kind=(*SCHEMA.kind, "out_dtype", "precision"), has_quantized_form=True
    )

    shape: ImageShape
    out_channels: Count
    kernel: Pair
    stride: Pair = 1
    padding: Sides = 0
    dilation: Pair = 1
    groups: Count = 1
    layout: Layout = "nhwc"
    activation: ActivationField = None
    residual: Flag = False
    winograd: Flag = True
    dtype: DType = "float32"
    other_dtype: OptionalDType = None
    out_dtype: OptionalDType = None
    precision: PrecisionField = None

    def check(self) -> None:
        require_one_of("precision", self.precision or "float32", ["float32", *algorithms.NARROW])
        if self.precision == "dynamic_uint8":
            require_one_of("layout", self.layout, ["nhwc"])
        super().check()
        settle(self, precision=self.precision if self.groups == 1 else None)
        # On integers Winograd is exact, so there is nothing to forbid.
        settle(self, winograd=self.winograd or self.is_quantized)

    def output_size(self) -> tuple[int, int]:
        return self.window.output_size(self.nhwc[1], self.nhwc[2])

    def weight_shape(self) -> Shape:
        return self.out_channels, self.nhwc[3] // self.groups, *self.window.kernel

    def own_options(self) -> Mapping[str, Any]:
        return {"forbid_winograd": not self.winograd}

    def sum_length(self) -> int:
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

    def rounded(self, x: Array, weight: Array, precision: str) -> tuple[Array, Array]:
        images, by_tap = x.transpose(to_nhwc(self.layout)).astype(np.float32), weight.transpose(0, 2, 3, 1)
        filters, k = by_tap.reshape(len(weight), -1).astype(np.float32), self.sum_length()
        row = PRECISIONS[precision]
        leaves_room = precision == "int16" and self.evaluate(winograd.SCALED[precision].applies)
        filters = (
            by_rows(filters, row.largest // 9, 2) if leaves_room else rounded_weights(filters, precision)
        )
        if row.input_scales != "rows" or self.evaluate("is_pointwise"):
            images = rounded_input(images, precision)
        else:
            largest = np.abs(images).max((1, 2, 3), keepdims=True).astype(float)
            squares = largest**2 * k
            if precision == "int16":
                taps = self.window.taps(squares_of(images)[..., None], self.output_size())
                squares = np.max(sum(pixels for _, pixels in taps), (1, 2, 3), keepdims=True)
            limits = (row.largest // 4, 2) if leaves_room else (row.largest, 1)
            images = with_scale(images, largest, squares, k, *limits)
        return images.transpose(from_nhwc(self.layout)), filters.reshape(by_tap.shape).transpose(0, 3, 1, 2)

    def bound_key(self, variant: Variant) -> bool:
        return variant["algorithm"] in winograd.SIDES and not self.precision

    def product_error(self, variant: Variant, arrays: Sequence[Array]) -> Array | float:
        if not self.bound_key(variant):
            return 0.0
        x, weight = (np.abs(arrays[index].astype(np.float64)) for index in (0, -2))
        bound = winograd.ERROR * x.max() * weight.sum(axis=(1, 2, 3))
        return np.asarray(bound.reshape(self.shapes()[2]))

    def algorithm(self, variant: Variant) -> Algorithm:
        if is_whole(variant):
            _, height, width, channels = self.nhwc
            return whole_layer(
                (height, width), channels, self.out_channels, self.window, self.residual, self.activation
            )
        usual = algorithms.INTEGERS if self.is_quantized else algorithms.FLOATS
        return algorithms.NARROW.get(self.precision or "", usual)[str(variant["algorithm"])]

    def serves(self, variant: Variant, isa: Isa) -> str:
        """A winner that never raced Winograd's algorithms must not displace them."""
        applies = "False" if is_whole(variant) else super().serves(variant, isa)
        if self.is_quantized or self.evaluate("is_plain_3x3 and winograd"):
            return applies
        return all_of(
            applies, f"not (is_plain_3x3 and winograd and {algorithms.WORTH_WINOGRAD.format(4, 16)})"
        )

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        yield from algorithms.float_defaults(target)
        yield from algorithms.integer_defaults(target)
        yield from algorithms.narrow_defaults(target)

    def space(self, target: Target) -> Space:
        if self.precision:
            return narrow.named(self._narrow_space(target, self.precision), self.precision)
        return self._integer_space(target) if self.is_quantized else self._float_space(target)

    def _narrow_space(self, target: Target, precision: str) -> Space:
        rows, columns = self.nhwc[0] * math.prod(self.output_size()), self.out_channels
        names: list[Variant] = [
            {"algorithm": name} for name in algorithms.NARROW[precision] if self.applies({"algorithm": name})
        ]
        dense = [each for each in names if each["algorithm"] != "winograd2"]
        plain = algorithms.narrow_default(target, precision, str(dense[0]["algorithm"]))
        space = narrow.matrix_space(target, plain, rows, columns, self.sum_length())
        products = [[dense, *space.products[0]]]
        if dense != names and algorithms.has_winograd(precision, target.isa):
            products.append(winograd.integer_groups(target, math.ceil(rows / 4), columns))
        return Space(self.default(target), products, [*names, *space.favourites])

    def _float_space(self, target: Target) -> Space:
        default, (height, width) = self.default(target), self.output_size()
        products: list[Sequence[Group]] = []
        hints: list[Variant] = []
        if self.evaluate("is_depthwise"):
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
            groups = gemm_groups(target, default_variant(target), columns, height * width, self.sum_length())
            products += [[[{"algorithm": "planes"}], *groups]]
            hints += [{"algorithm": "planes"}]
        names = ["gemm"] if self.applies({"algorithm": "gemm"}) else ["indirect", "direct"]
        dense = [setting for name in names if self.applies(setting := {"algorithm": name})]
        plain = default_variant(target) if default["algorithm"] in winograd.SIDES else default
        groups = gemm_groups(target, plain, self.nhwc[0] * height * width, columns, self.sum_length())
        space = Space(default, [*products, [dense, *groups]], [*hints, *dense, *favourites(target)])
        sizes = height * width, columns, self.sum_length()
        return with_whole(space, target.isa, *sizes) if self._is_small() and is_small_layer(*sizes) else space

    def _is_small(self) -> bool:
        """Whether a padded copy of an image would stay in cache, and the algorithm applies."""
        _, height, width, channels = self.nhwc
        top, left, bottom, right = self.window.padding
        floats = (top + height + bottom) * (left + width + right) * channels
        return self.groups == 1 and self.layout == "nhwc" and floats <= MOST_FLOATS

    def _integer_space(self, target: Target) -> Space:
        default, (height, width), isa = self.default(target), self.output_size(), target.isa
        products: list[Sequence[Group]] = []
        if self.evaluate("is_depthwise"):
            products += [depthwise_i8.depthwise_groups(target, default, self.out_channels, height, width)]
        if default["algorithm"] == "depthwise":
            return Space(default, products, [{"nv": 2, "pixels": 5}, {"mc": 128}, {"nv": 4}, {"nv": 1}])
        rows, columns = self.nhwc[0] * height * width, self.out_channels // self.groups
        gemm, hints = (
            integers.integer_default(target, True, algorithm="gemm"),
            integers.integer_favourites(isa),
        )
        if winograd.has_integer_form(isa) and self.applies(own := winograd.integer_default(target)):
            products += [winograd.integer_groups(target, math.ceil(rows / 4), columns)]
            hints = [own, gemm, {**own, "mc": 16}, {**own, "mc": 4}, {"nv": 3}, {"unroll": 4}]
        groups = integers.integer_groups(target, gemm, integers.kgroups(isa), rows, columns)
        return Space(default, [*products, [[{"algorithm": "gemm"}], *groups]], hints)
