"""Nearest and bilinear resizing, as PyTorch's `interpolate` defines them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from autotune.core.attributes import Attribute, DType, Flag, Layout, Pair
from autotune.core.c_types import BOOL, LAYOUT, PAIR, SHAPE, Member
from autotune.core.fields import pair, require_one_of, times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Operand
from autotune.core.schema import Algorithm, Default, Descriptor, Parameter, Schema, Wrapper
from autotune.core.space import Space, Variant
from autotune.core.threads import THREAD_KNOBS
from autotune.ops.unrolled import unrolled_algorithm, unrolled_default, unrolled_space
from autotune.ops.window import IMAGE_NAMES, Images, ImageShape, to_nhwc
from autotune.util.errors import InputError

_ALGORITHM = unrolled_algorithm("kernels/resize/resize.c.j2", "resize", "float32", "resize_kernels")
_MODE = Attribute(BOOL, key=lambda value, problem: value == "bilinear", reader="mode")


@dataclass(frozen=True)
class Resize(Images):
    op = "resize"

    shape: ImageShape
    size: Pair
    mode: Annotated[str, _MODE] = "nearest"
    align_corners: Flag = False
    layout: Layout = "nhwc"
    dtype: DType = "float32"

    schema = Schema(
        ops=(op,),
        planner="resize",
        files=("resize/resize.c",),
        descriptor=Descriptor(
            "As PyTorch's interpolate. Input: x, a batch of images.",
            (
                Member("input", SHAPE),
                Member("size_of_output", PAIR, "height and width"),
                Member("layout", LAYOUT),
                Member("bilinear", BOOL, "else nearest"),
                Member("align_corners", BOOL),
            ),
        ),
        kind=("mode", "layout"),
        sizes=("shape[0]", "height", "width", "channels", "size[0]", "size[1]"),
        derived=IMAGE_NAMES,
        knobs=THREAD_KNOBS,
        output_strides="rows",
    )

    @classmethod
    def wrapper(cls, op: str) -> Wrapper:
        return Wrapper(
            "As PyTorch's interpolate, to `size`: a number, or a height and a width.",
            (
                Parameter.array("x", "input"),
                Parameter(
                    "size", "Sizes", {"size_of_output": 'integers("size", size, 2)'}, is_positional=True
                ),
                Parameter("mode", "str", {"bilinear": "is_bilinear(mode)"}, '"nearest"'),
                Parameter("align_corners", "bool", {"align_corners": "bool(align_corners)"}, "False"),
                Parameter("layout", "str", {"layout": "c_layout(layout)"}, '"nhwc"'),
            ),
        )

    def check(self) -> None:
        super().check()
        require_one_of("mode", self.mode, ("nearest", "bilinear"))
        if self.align_corners and self.mode != "bilinear":
            raise InputError('align_corners is an option of mode = "bilinear" alone')

    def operands(self) -> Sequence[Operand]:
        return [Operand("x", self.shape)]

    def output(self) -> Operand:
        return Operand("out", self.output_shape(pair("size", self.size), self.nhwc[3]))

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        return [generator.standard_normal(self.shape, np.float32)]

    def reference(self, *arrays: Array) -> Array:
        x = arrays[0].astype(np.float64)
        for axis, size in zip(to_nhwc(self.layout)[1:3], pair("size", self.size), strict=True):
            if size != x.shape[axis]:
                x = self._resized(x, axis, size)
        return x

    def _resized(self, x: Array, axis: int, size: int) -> Array:
        """The places are worked out in float32, as PyTorch does."""
        length, index, half = x.shape[axis], np.arange(size, dtype=np.float32), np.float32(0.5)
        step = np.float32(length - self.align_corners) / np.float32(max(size - self.align_corners, 1))
        is_centered = self.mode == "bilinear" and not self.align_corners
        places = np.maximum((index + half) * step - half, 0) if is_centered else index * step
        first = np.minimum(places.astype(np.int64), length - 1)
        if self.mode == "nearest":
            return np.asarray(x.take(first, axis))
        weights = np.minimum(places - first, 1).reshape(-1, *[1] * (3 - axis))
        return np.asarray(
            x.take(first, axis) * (1 - weights) + x.take(first + 1, axis, mode="clip") * weights
        )

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        return 0.0 if self.mode == "nearest" else 8 * 2.0**-24 * self.reference(np.abs(arrays[0]))

    def space(self, target: Target) -> Space:
        return unrolled_space(self.default(target), target)

    def algorithm(self, variant: Variant) -> Algorithm:
        return _ALGORITHM

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        yield unrolled_default(cls.op, "float32", _ALGORITHM, target)

    def call(self) -> Call:
        options = {"bilinear": self.mode == "bilinear", "align_corners": self.align_corners}
        return Call(
            self.op, {"input": self.shape, "size_of_output": self.size, "layout": self.layout, **options}
        )

    def keywords(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("size", "mode", "align_corners", "layout")}

    def label(self) -> str:
        sizes = f"{times(self.shape)}→{times(pair('size', self.size))}"
        return words(
            self.op, sizes, self.mode, self.align_corners and "corners", self.layout == "nchw" and self.layout
        )
