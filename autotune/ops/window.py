"""A window that slides over images, and the images in either layout."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np

from autotune.core.attributes import Attribute
from autotune.core.c_types import DIMS
from autotune.core.fields import Shape, require_shape, times, words
from autotune.core.formula import Rule
from autotune.core.problem import Array, Problem
from autotune.util.errors import InputError

WINDOW_OUTPUTS = Rule(
    "window_outputs",
    ("size", "span", "stride", "before", "after", "ceil_mode"),
    "min((size + before + after - span + stride - 1) // stride, (size + before - 1) // stride) + 1 "
    "if ceil_mode else (size + before + after - span) // stride + 1",
    "The places of a window along one axis. With ceil_mode the last may overhang, if it starts in the image.",
)

# What the formulas of an op on images may use.
IMAGE_NAMES = {
    "height": "shape[2] if layout == 'nchw' else shape[1]",
    "width": "shape[3] if layout == 'nchw' else shape[2]",
    "channels": "shape[1] if layout == 'nchw' else shape[3]",
}

ImageShape = Annotated[Shape, Attribute(DIMS, partial(require_shape, rank=4), reader="dims")]


@dataclass(frozen=True)
class Window:
    kernel: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int, int, int]
    dilation: tuple[int, int]

    def span(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def output_size(self, height: int, width: int, ceil_mode: bool = False) -> tuple[int, int]:
        size = self._outputs(0, height, ceil_mode), self._outputs(1, width, ceil_mode)
        if min(size) < 1:
            padded = height + sum(self.padding[0::2]), width + sum(self.padding[1::2])
            spans = times((self.span(0), self.span(1)))
            raise InputError(f"the kernel spans {spans}, more than the padded image's {times(padded)}")
        return size

    def shifted(self, images: Array, tap: Sequence[int], size: Sequence[int]) -> Array:
        """The pixels of NHWC images that one tap touches, at `size` places of the window."""
        top, left = tap[0] * self.dilation[0], tap[1] * self.dilation[1]
        return images[:, top :: self.stride[0], left :: self.stride[1]][:, : size[0], : size[1]]

    def taps(
        self, images: Array, size: Sequence[int], padding: float = 0.0, beyond: float = 0.0
    ) -> Iterator[tuple[Shape, Array]]:
        """What each tap reads at every output pixel. With ceil_mode a window may reach beyond the padding."""
        top, left, bottom, right = self.padding
        padded = np.pad(images, ((0, 0), (top, bottom), (left, right), (0, 0)), constant_values=padding)
        reach = [(size[axis] - 1) * self.stride[axis] + self.span(axis) for axis in (0, 1)]
        below, beside = (max(0, reach[axis] - padded.shape[1 + axis]) for axis in (0, 1))
        padded = np.pad(padded, ((0, 0), (0, below), (0, beside), (0, 0)), constant_values=beyond)
        for tap in itertools.product(*map(range, self.kernel)):
            yield tap, self.shifted(padded, tap, size)

    def label(self) -> str:
        usual_padding = tuple((self.span(axis) - 1) // 2 for axis in (0, 1)) * 2
        return words(
            times(self.kernel),
            self.stride != (1, 1) and f"s{_short(self.stride)}",
            self.padding != usual_padding and f"p{_short(self.padding)}",
            self.dilation != (1, 1) and f"d{_short(self.dilation)}",
        )

    def _outputs(self, axis: int, size: int, ceil_mode: bool) -> int:
        return WINDOW_OUTPUTS(size, self.span(axis), self.stride[axis], *self.padding[axis::2], ceil_mode)


class Images(Problem):
    """The part of a problem that is a window on a batch of images."""

    shape: Shape
    layout: str

    @property
    def nhwc(self) -> Shape:
        return tuple(self.shape[axis] for axis in to_nhwc(self.layout))

    @property
    def window(self) -> Window:
        """A pool has no dilation."""
        sizes: list[Any] = [getattr(self, name, (1, 1)) for name in Window.__dataclass_fields__]
        return Window(*sizes)

    def output_shape(self, size: tuple[int, int], channels: int) -> Shape:
        nhwc = (self.nhwc[0], *size, channels)
        return tuple(nhwc[axis] for axis in from_nhwc(self.layout))


def to_nhwc(layout: str) -> Shape:
    """The axes to transpose by."""
    return (0, 2, 3, 1) if layout == "nchw" else (0, 1, 2, 3)


def from_nhwc(layout: str) -> Shape:
    return (0, 3, 1, 2) if layout == "nchw" else (0, 1, 2, 3)


def _short(sizes: Shape) -> str:
    return ",".join(map(str, sizes if len(set(sizes)) > 1 else sizes[:1]))
