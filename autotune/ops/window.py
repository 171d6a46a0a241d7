"""A window that slides over images."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autotune.errors import InputError
from autotune.ops.base import Array
from autotune.ops.fields import Shape, times, words


@dataclass(frozen=True)
class Window:
    kernel: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int, int, int]
    dilation: tuple[int, int]

    def span(self, axis: int) -> int:
        return (self.kernel[axis] - 1) * self.dilation[axis] + 1

    def output_size(self, height: int, width: int) -> tuple[int, int]:
        padded = height + sum(self.padding[0::2]), width + sum(self.padding[1::2])
        spans = self.span(0), self.span(1)
        if padded[0] < spans[0] or padded[1] < spans[1]:
            raise InputError(f"the kernel spans {times(spans)}, more than the padded image's {times(padded)}")
        return (padded[0] - spans[0]) // self.stride[0] + 1, (padded[1] - spans[1]) // self.stride[1] + 1

    def taps(self, images: Array) -> Iterator[tuple[tuple[int, int], Array]]:
        """For each tap, what it reads of zero-padded NHWC images at every output pixel."""
        top, left, bottom, right = self.padding
        height, width = self.output_size(*images.shape[1:3])
        padded = np.pad(images, ((0, 0), (top, bottom), (left, right), (0, 0)))
        for ky, kx in itertools.product(*map(range, self.kernel)):
            shifted = padded[
                :, ky * self.dilation[0] :: self.stride[0], kx * self.dilation[1] :: self.stride[1]
            ]
            yield (ky, kx), shifted[:, :height, :width]

    def label(self) -> str:
        usual_padding = tuple((self.span(axis) - 1) // 2 for axis in (0, 1)) * 2
        return words(
            times(self.kernel),
            self.stride != (1, 1) and f"s{_short(self.stride)}",
            self.padding != usual_padding and f"p{_short(self.padding)}",
            self.dilation != (1, 1) and f"d{_short(self.dilation)}",
        )


def to_nhwc(layout: str) -> Shape:
    """The axes to transpose by."""
    return (0, 2, 3, 1) if layout == "nchw" else (0, 1, 2, 3)


def from_nhwc(layout: str) -> Shape:
    return (0, 3, 1, 2) if layout == "nchw" else (0, 1, 2, 3)


def _short(sizes: Shape) -> str:
    return ",".join(map(str, sizes if len(set(sizes)) > 1 else sizes[:1]))
