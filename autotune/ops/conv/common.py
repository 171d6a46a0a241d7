"""What ordinary and transposed convolutions share."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from autotune.core.fields import Shape, Sizes, pair, require_positive, settle, sides, times, words
from autotune.core.problem import Call, Constant, Operand, Signature
from autotune.ops import activation
from autotune.ops.gemm.layer import Layer
from autotune.ops.window import Images, Window
from autotune.util.errors import InputError

# Indices into a signature's dims.
HEIGHT, WIDTH, CHANNELS, OUT_CHANNELS, GROUPS = 1, 2, 3, 4, 7


class Convolution(Images, Layer):
    out_channels: int
    kernel: Sizes
    stride: Sizes
    padding: Sizes
    dilation: Sizes
    groups: int

    @abstractmethod
    def output_size(self) -> tuple[int, int]: ...

    @abstractmethod
    def weight_shape(self) -> Shape: ...

    @abstractmethod
    def own_options(self) -> Mapping[str, Any]:
        """The fields of a layer's descriptor that only this kind has."""

    def __post_init__(self) -> None:
        require_positive(out_channels=self.out_channels, groups=self.groups)
        self.check_images()
        settle(self, activation=activation.canonical(self.activation), **vars(self.window))
        for side, channels in (("input", self.nhwc[3]), ("output", self.out_channels)):
            if channels % self.groups:
                raise InputError(f"groups = {self.groups} does not divide the {channels} {side} channels")
        self.output_size()

    @property
    def window(self) -> Window:
        return Window(
            pair("kernel", self.kernel),
            pair("stride", self.stride),
            sides("padding", self.padding),
            pair("dilation", self.dilation),
        )

    def shapes(self) -> tuple[Shape, Shape, Shape]:
        bias = (self.out_channels, 1, 1) if self.layout == "nchw" else (self.out_channels,)
        return self.shape, self.weight_shape(), bias

    def output(self) -> Operand:
        return self.output_images(self.output_size(), self.out_channels)

    def signature(self) -> Signature:
        own = self.own_options()
        details = (
            self.epilogue_signature(),
            int(own.get("forbid_winograd", 0)),
            *own.get("output_padding", (0, 0)),
        )
        return self.window_signature(self.window, self.out_channels, self.groups, details)

    def call(self) -> Call:
        options = {name: getattr(self, name) for name in ("stride", "padding", "dilation", "groups")}
        return self.layer_call({**options, "layout": Constant(self.layout.upper()), **self.own_options()})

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
