"""Maximum and average pooling, as PyTorch defines them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.fields import Shape, Sizes, pair, settle, sides, times, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call, Constant, Default, Operand, Signature
from autotune.core.space import Variant
from autotune.core.unit import Unit
from autotune.ops.unrolled import Unrolled, unrolled_default, unrolled_unit
from autotune.ops.window import Images, Window, from_nhwc, to_nhwc
from autotune.util.errors import InputError

POOLS = ("max_pool2d", "avg_pool2d")


@dataclass(frozen=True)
class Pool(Images, Unrolled):
    op: str
    shape: Shape
    kernel: Sizes
    stride: Sizes | None = None
    padding: Sizes = 0
    ceil_mode: bool = False
    layout: str = "nhwc"
    count_include_pad: bool | None = None  # an average's alone
    dtype: str = "float32"

    def __post_init__(self) -> None:
        self.check_images()
        window = self.window
        settle(self, kernel=window.kernel, stride=window.stride, padding=window.padding)
        if self.op == "avg_pool2d":
            settle(self, count_include_pad=self.count_include_pad is not False)
        elif self.count_include_pad is not None:
            raise InputError("count_include_pad is an option of avg_pool2d alone")
        if any(size >= window.kernel[side % 2] for side, size in enumerate(window.padding)):
            raise InputError(
                f"padding = {list(window.padding)} must be less than the kernel's {times(window.kernel)}"
            )
        self.output()

    @property
    def window(self) -> Window:
        stride = self.kernel if self.stride is None else self.stride
        return Window(
            pair("kernel", self.kernel), pair("stride", stride), sides("padding", self.padding), (1, 1)
        )

    def operands(self) -> Sequence[Operand]:
        return [Operand("x", self.shape)]

    def output(self) -> Operand:
        return self.output_images(self._output_size(), self.nhwc[3])

    def reference(self, *arrays: Array) -> Array:
        window, size = self.window, self._output_size()
        images = arrays[0].astype(np.float64).transpose(to_nhwc(self.layout))
        if self.op == "max_pool2d":
            result = functools.reduce(np.maximum, (x for _, x in window.taps(images, size, -np.inf, -np.inf)))
        else:
            present = window.taps(np.ones_like(images[..., :1]), size, float(bool(self.count_include_pad)))
            result = np.asarray(sum(x for _, x in window.taps(images, size)) / sum(x for _, x in present))
        return result.transpose(from_nhwc(self.layout))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        return 0.0 if self.op == "max_pool2d" else 18 * 2.0**-24 * self.reference(np.abs(arrays[0]))

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return pool_unit(self.op, self.dtype, variant, isa)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        variant = unrolled_default(target)
        return (
            Default(f"{op} float32 n", variant, pool_unit(op, "float32", variant, target.isa)) for op in POOLS
        )

    def signature(self) -> Signature:
        details = int(self.ceil_mode), int(self.count_include_pad is not False)
        return self.window_signature(self.window, self.nhwc[3], 1, details)

    def call(self) -> Call:
        fields = {name: getattr(self, name) for name in ("kernel", "stride", "padding", "ceil_mode")}
        fields |= {
            "layout": Constant(self.layout.upper()),
            "exclude_padding": self.count_include_pad is False,
        }
        return Call(self.op, {"input": self.shape, **fields})

    def label(self) -> str:
        return words(
            self.op,
            times(self.shape),
            self.window.label(),
            self.ceil_mode and "ceil",
            self.count_include_pad is False and "no-pad-count",
            self.layout == "nchw" and self.layout,
        )

    def _output_size(self) -> tuple[int, int]:
        return self.window.output_size(self.nhwc[1], self.nhwc[2], self.ceil_mode)


def pool_unit(op: str, dtype: str, variant: Variant, isa: Isa) -> Unit:
    # An average is taken in float32 whatever it reads, but a maximum of bytes stays in bytes.
    suffix = "_i8" if op == "max_pool2d" and dtype != "float32" else ""
    return unrolled_unit(f"kernels/pool/{op}{suffix}.c.j2", op, dtype, "pooling_kernel", variant, isa)
