"""What ordinary and transposed convolutions share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Literal

from autotune.core.c_types import BOOL
from autotune.core.fields import Shape, times, words
from autotune.core.problem import Call
from autotune.core.schema import Schema
from autotune.ops.gemm.layer import Layer
from autotune.ops.gemm.space import GEMM_KNOBS
from autotune.ops.layers import LAYER_CALL
from autotune.ops.window import IMAGE_NAMES, Images
from autotune.util.errors import InputError

SCHEMA = Schema(
    ops=(),
    planner="conv",
    files=("conv/conv.c", "conv/geometry.c", "conv/layout.c", "gemm/whole_layer.c"),
    descriptor=LAYER_CALL,
    kind=("dtype", "layout"),
    sizes=(
        "shape[0]",
        "height",
        "width",
        "channels // groups",
        "columns",
        "kernel[0]",
        "kernel[1]",
        "groups",
    ),
    derived={
        **IMAGE_NAMES,
        "columns": "out_channels // groups",
        "is_pointwise": "kernel == (1, 1) and stride == (1, 1) and padding == (0, 0, 0, 0)",
        "is_plain_3x3": "kernel == (3, 3) and stride == (1, 1) and dilation == (1, 1) and groups == 1",
        "is_depthwise": "1 < groups == channels",
    },
    knobs={**GEMM_KNOBS, "fetches": BOOL},
    output_strides="rows",
)


class Convolution(Images, Layer):
    out_channels: int
    groups: int

    @abstractmethod
    def output_size(self) -> tuple[int, int]: ...

    @abstractmethod
    def weight_shape(self) -> Shape: ...

    @abstractmethod
    def own_options(self) -> Mapping[str, Any]:
        """The members of a layer's descriptor that only this kind has."""

    def check(self) -> None:
        for side, channels in (("input", self.nhwc[3]), ("output", self.out_channels)):
            if channels % self.groups:
                raise InputError(f"groups = {self.groups} does not divide the {channels} {side} channels")
        self.output_size()
        super().check()

    def shapes(self) -> tuple[Shape, Shape, Shape, Shape]:
        bias = (self.out_channels, 1, 1) if self.layout == "nchw" else (self.out_channels,)
        return self.shape, self.weight_shape(), bias, self.output_shape(self.output_size(), self.out_channels)

    def accepts_row_strides(self, side: Literal["input", "output"]) -> bool:
        return super().accepts_row_strides(side) and self.layout == "nhwc"

    def call(self) -> Call:
        options = {x: getattr(self, x) for x in ("stride", "padding", "dilation", "groups", "layout")}
        return self.layer_call({**options, **self.own_options()})

    def label(self) -> str:
        own = self.own_options()
        return words(
            self.op,
            f"{times(self.shape)}→{self.out_channels}",
            self.window.label(),
            any(own.get("output_padding", ())) and "+" + ",".join(map(str, own["output_padding"])),
            self.groups > 1 and ("depthwise" if self.groups == self.nhwc[3] else f"g{self.groups}"),
            self.layout == "nchw" and self.layout,
            self.epilogue_label(),
            own.get("forbid_winograd") and "no-winograd",
        )
