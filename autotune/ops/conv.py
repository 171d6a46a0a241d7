"""Two-dimensional convolution. The algorithm is one of the searched parameters."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autotune.errors import InputError
from autotune.machine import Target
from autotune.ops import activation
from autotune.ops.activation import Activation
from autotune.ops.base import Array, Call, Constant, Default, Operand, Signature
from autotune.ops.contraction import contraction_groups, contraction_unit, default_variant, favourites
from autotune.ops.fields import (
    LAYOUTS,
    Shape,
    Sizes,
    pair,
    require_one_of,
    require_positive,
    require_shape,
    settle,
    sides,
    times,
    words,
)
from autotune.ops.layer import Layer
from autotune.ops.space import Space, Variant
from autotune.ops.window import Window, from_nhwc, to_nhwc

_CHANNELS = 3  # index into the signature's dims


@dataclass(frozen=True)
class Conv2d(Layer):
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

    def __post_init__(self) -> None:
        require_positive(out_channels=self.out_channels, groups=self.groups)
        require_one_of("layout", self.layout, LAYOUTS)
        require_one_of("dtype", self.dtype, ["float32"])
        window = self.window
        settle(self, shape=require_shape("shape", self.shape, rank=4), **vars(window))
        settle(self, activation=activation.canonical(self.activation))
        for side, channels in (("input", self.nhwc[3]), ("output", self.out_channels)):
            if channels % self.groups:
                raise InputError(f"groups = {self.groups} does not divide the {channels} {side} channels")
        window.output_size(*self.nhwc[1:3])

    @property
    def window(self) -> Window:
        return Window(
            pair("kernel", self.kernel),
            pair("stride", self.stride),
            sides("padding", self.padding),
            pair("dilation", self.dilation),
        )

    @property
    def nhwc(self) -> Shape:
        return tuple(self.shape[axis] for axis in to_nhwc(self.layout))

    def shapes(self) -> tuple[Shape, Shape, Shape]:
        weight = (self.out_channels, self.nhwc[3] // self.groups, *self.window.kernel)
        return (
            self.shape,
            weight,
            (self.out_channels, 1, 1) if self.layout == "nchw" else (self.out_channels,),
        )

    def output(self) -> Operand:
        nhwc = (self.nhwc[0], *self.window.output_size(*self.nhwc[1:3]), self.out_channels)
        return Operand("out", tuple(nhwc[axis] for axis in from_nhwc(self.layout)))

    def product(self, x: Array, weight: Array) -> Array:
        filters = weight.reshape(self.groups, -1, *weight.shape[1:])
        total = 0
        for (ky, kx), pixels in self.window.taps(x.transpose(to_nhwc(self.layout))):
            grouped = pixels.reshape(-1, self.groups, weight.shape[1]).swapaxes(0, 1)
            total += grouped @ np.ascontiguousarray(filters[..., ky, kx].mT)
        result = np.asarray(total).swapaxes(0, 1).reshape(*pixels.shape[:3], self.out_channels)
        return result.transpose(from_nhwc(self.layout))

    def terms(self) -> int:
        return math.prod(self.shapes()[1][1:])

    def applies(self, variant: Variant) -> bool:
        """As each algorithm's `applies` in templates/conv."""
        window, size = self.window, self.nhwc[1:3]
        return {
            "gemm": window.kernel == window.stride == (1, 1) and window.output_size(*size) == size,
            "direct": self.groups == 1 and window.dilation[1] == 1 and window.kernel[1] > 1,
            "indirect": True,
        }[str(variant["algorithm"])]

    def space(self, target: Target) -> Space:
        default = self.default(target)
        pixels = math.prod(self.output().shape) // self.out_channels
        groups = contraction_groups(target, default, pixels, self.out_channels // self.groups, self.terms())
        names = ["gemm"] if self.applies({"algorithm": "gemm"}) else ["indirect", "direct"]
        algorithms = [setting for name in names if self.applies(setting := {"algorithm": name})]
        return Space(default, [[algorithms, *groups]], [*algorithms, *favourites(target)])

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for algorithm, at_most in (("gemm", {}), ("direct", {_CHANNELS: 32}), ("indirect", {})):
            variant = default_variant(target, algorithm=algorithm, mc=16)
            yield Default("conv2d float32", variant, contraction_unit(variant, target.isa), at_most=at_most)

    def signature(self) -> Signature:
        window = self.window
        batch, height, width, channels = self.nhwc
        per_group = channels // self.groups, self.out_channels // self.groups
        options = (
            self.epilogue_signature(),
            int(self.winograd),
            *window.stride,
            *window.dilation,
            *window.padding,
        )
        return Signature(
            f"{self.op} float32 {self.layout}",
            (batch, height, width, *per_group, *window.kernel, self.groups),
            " ".join(map(str, options)),
        )

    def call(self) -> Call:
        options = {name: getattr(self, name) for name in ("stride", "padding", "dilation", "groups")}
        return self.layer_call(
            options | {"layout": Constant(self.layout.upper()), "forbid_winograd": not self.winograd}
        )

    def label(self) -> str:
        return words(
            self.op,
            f"{times(self.shape)}→{self.out_channels}",
            self.window.label(),
            self.groups > 1 and ("depthwise" if self.groups == self.nhwc[3] else f"g{self.groups}"),
            self.layout == "nchw" and self.layout,
            self.epilogue_label(),
            not self.winograd and "no-winograd",
        )
