"""Maximum and average pooling, as PyTorch defines them."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np

from autotune.core import c_types
from autotune.core.attributes import PAIR, Attribute, DType, Flag, Layout, OptionalDType, Pair, Sides
from autotune.core.c_types import Member
from autotune.core.dtypes import BYTE_TYPES
from autotune.core.fields import Sizes, settle, times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Operand
from autotune.core.schema import Algorithm, Default, Descriptor, Parameter, Schema, Wrapper
from autotune.core.space import Variant
from autotune.core.threads import THREAD_KNOBS
from autotune.ops.unrolled import QUANT_MEMBERS, Unrolled, unrolled_algorithm, unrolled_default
from autotune.ops.window import IMAGE_NAMES, Images, ImageShape, from_nhwc, to_nhwc
from autotune.util.errors import InputError

_PARAMETERS = (
    Parameter.array("x", "input"),
    Parameter("kernel", "Sizes", {"kernel": 'integers("kernel", kernel, 2)'}, is_positional=True),
    Parameter(
        "stride",
        "Sizes | None",
        {"stride": 'integers("stride", kernel if stride is None else stride, 2)'},
        "None",
    ),
    Parameter("padding", "Sizes", {"padding": 'integers("padding", padding, 4)'}, "0"),
    Parameter("ceil_mode", "bool", {"ceil_mode": "bool(ceil_mode)"}, "False"),
    Parameter("count_include_pad", "bool", {"exclude_padding": "not count_include_pad"}, "True"),
    Parameter("layout", "str", {"layout": "c_layout(layout)"}, '"nhwc"'),
)


@dataclass(frozen=True)
class Pool(Images, Unrolled):
    op: str
    shape: ImageShape
    kernel: Pair
    stride: Annotated[Sizes | None, PAIR] = None
    padding: Sides = 0
    ceil_mode: Flag = False
    layout: Layout = "nhwc"
    count_include_pad: Annotated[bool | None, Attribute(c_types.BOOL)] = None  # an average's alone
    dtype: DType = "float32"
    out_dtype: OptionalDType = None

    schema = Schema(
        ops=("max_pool2d", "avg_pool2d"),
        planner="pool",
        files=("pool/pooling.c", "conv/geometry.c", "conv/layout.c"),
        descriptor=Descriptor(
            "Input: x. The options are a convolution's, and the padding must be less than the kernel.",
            (
                Member("input", c_types.SHAPE),
                Member("kernel", c_types.PAIR),
                Member("stride", c_types.PAIR),
                Member("padding", c_types.SIDES),
                Member("layout", c_types.LAYOUT),
                Member("ceil_mode", c_types.BOOL),
                Member("exclude_padding", c_types.BOOL, "from an average's divisor"),
                *QUANT_MEMBERS,
            ),
        ),
        kind=("dtype", "out_dtype", "layout"),
        sizes=("shape[0]", "height", "width", "channels", "channels", "kernel[0]", "kernel[1]"),
        derived=IMAGE_NAMES,
        knobs=THREAD_KNOBS,
        input_strides="rows",
        output_strides="rows",
        has_quantized_form=True,
    )

    @classmethod
    def attributes(cls, op: str) -> Mapping[str, Attribute]:
        return {name: each for name, each in super().attributes(op).items() if _has_option(op, name)}

    @classmethod
    def wrapper(cls, op: str) -> Wrapper:
        parameters = tuple(each for each in _PARAMETERS if _has_option(op, each.name))
        return Wrapper("As PyTorch's. The stride defaults to the kernel.", parameters)

    def check(self) -> None:
        super().check()
        settle(self, stride=self.stride or self.kernel)
        if self.op == "avg_pool2d":
            settle(self, count_include_pad=self.count_include_pad is not False)
        elif self.count_include_pad is not None:
            raise InputError("count_include_pad is an option of avg_pool2d alone")
        kernel, padding = self.window.kernel, self.window.padding
        if any(size >= kernel[side % 2] for side, size in enumerate(padding)):
            raise InputError(f"padding = {list(padding)} must be less than the kernel's {times(kernel)}")
        self.output()

    def output(self) -> Operand:
        return Operand("out", self.output_shape(self._output_size(), self.nhwc[3]), self.output_dtype)

    def real(self, *arrays: Array) -> Array:
        window, size = self.window, self._output_size()
        images = self.input_quants()[0].dequantize(arrays[0]).transpose(to_nhwc(self.layout))
        if self.op == "max_pool2d":
            result = functools.reduce(np.maximum, (x for _, x in window.taps(images, size, -np.inf, -np.inf)))
        else:
            present = window.taps(np.ones_like(images[..., :1]), size, float(bool(self.count_include_pad)))
            result = np.asarray(sum(x for _, x in window.taps(images, size)) / sum(x for _, x in present))
        return result.transpose(from_nhwc(self.layout))

    def real_error(self, variant: Variant, arrays: Sequence[Array], real: Array) -> Array | float:
        is_exact = self.op == "max_pool2d" or self.is_quantized
        return 0.0 if is_exact else 18 * 2.0**-24 * self.real(np.abs(arrays[0]))

    def algorithm(self, variant: Variant) -> Algorithm:
        return _algorithm(self.op, self.dtype)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for op in cls.schema.ops:
            for dtype in ("float32", *BYTE_TYPES):
                yield unrolled_default(op, dtype, _algorithm(op, dtype), target)

    def accepts_row_strides(self, side: Literal["input", "output"]) -> bool:
        return self.layout == "nhwc"

    def call(self) -> Call:
        options = {x: getattr(self, x) for x in ("kernel", "stride", "padding", "layout", "ceil_mode")}
        options["exclude_padding"] = self.count_include_pad is False
        return Call(self.op, {"input": self.shape, **options, **self.quant_members()})

    def label(self) -> str:
        return words(
            self.op,
            times(self.shape),
            self.window.label(),
            self.ceil_mode and "ceil",
            self.count_include_pad is False and "no-pad-count",
            self.layout == "nchw" and self.layout,
            self.types_label(),
        )

    def _output_size(self) -> tuple[int, int]:
        return self.window.output_size(self.nhwc[1], self.nhwc[2], self.ceil_mode)


def _has_option(op: str, name: str) -> bool:
    return op == "avg_pool2d" or name != "count_include_pad"


def _algorithm(op: str, dtype: str) -> Algorithm:
    # An average is taken in float32 whatever it reads, but a maximum of bytes stays in bytes.
    suffix = "_i8" if op == "max_pool2d" and dtype != "float32" else ""
    return unrolled_algorithm(f"kernels/pool/{op}{suffix}.c.j2", op, dtype, "pooling_kernel")
