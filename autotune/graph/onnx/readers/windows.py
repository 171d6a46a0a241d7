"""The attributes that convolutions and pools share, for any number of spatial axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from autotune.graph import sizes
from autotune.graph.builder import Builder
from autotune.graph.ir import Tensor
from autotune.graph.onnx.readers.context import Context
from autotune.graph.sizes import Size
from autotune.util.errors import InputError


@dataclass(frozen=True)
class Axis:
    """A window along one axis."""

    kernel: Size = 1
    stride: int = 1
    dilation: int = 1
    before: Size = 0
    after: Size = 0

    @property
    def span(self) -> Size:
        return (self.kernel - 1) * self.dilation + 1

    def outputs(self, node: Builder, size: Size, ceil_mode: bool = False) -> Size:
        """As WINDOW_OUTPUTS, on symbolic sizes."""
        padded = size + self.before + self.after
        count = (padded - self.span + (self.stride - 1) * ceil_mode) // self.stride + 1
        if ceil_mode:
            count = sizes.minimum(count, sizes.divide_up(size + self.before, self.stride))
        text = "the kernel spans {}, more than the padded image's {}"
        node.require(sizes.less(0, count), text, self.span, padded)
        node.require(sizes.less(0, size), "its image is empty")
        return count


def auto_pad(node: Context) -> str:
    return node.word("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def per_axis(node: Context, name: str, least: int, times: int = 1) -> list[int]:
    """Without the attribute, all are the least that is allowed."""
    count = times * (len(node.input(0).shape) - 2)
    if count < 1:
        raise InputError("its input has no spatial dimensions")
    values = list(node.attributes.get(name) or [least] * count)
    if len(values) != count:
        raise InputError(f"its {name} has {len(values)} numbers, expected {count}")
    if not least <= min(values) <= max(values) < 2**31:
        raise InputError(f"its {name} is {values}, but each must be from {least} to {2**31 - 1}")
    return values


def explicit_window(node: Context, kernel: Sequence[Size]) -> list[Axis]:
    """With auto_pad, it has no padding yet."""
    if "kernel_shape" in node.attributes:
        for stated, size in zip(per_axis(node, "kernel_shape", 1), kernel, strict=True):
            node.same(stated, size, "its kernel_shape has {} where its weights have {}")
    node.require(sizes.less(0, sizes.product(kernel)), "its kernel is empty")
    pads = per_axis(node, "pads", 0, 2) if auto_pad(node) == "NOTSET" else [0] * 2 * len(kernel)
    lists = (
        per_axis(node, "strides", 1),
        per_axis(node, "dilations", 1),
        pads[: len(kernel)],
        pads[len(kernel) :],
    )
    return [Axis(*each) for each in zip(kernel, *lists, strict=True)]


def with_padding(node: Context, axis: Axis, total: Size) -> Axis:
    """An odd one goes to the end with SAME_UPPER, and else to the start."""
    before = total // 2 if auto_pad(node) == "SAME_UPPER" else total - total // 2
    return replace(axis, before=before, after=total - before)


def window_of(node: Context, kernel: Sequence[Size]) -> list[Axis]:
    window = explicit_window(node, kernel)
    if not auto_pad(node).startswith("SAME"):
        return window
    return [
        with_padding(node, axis, sizes.maximum((size - 1) // axis.stride * axis.stride + axis.span - size, 0))
        for axis, size in zip(window, node.input(0).shape[2:], strict=True)
    ]


def unfolded(
    node: Builder, x: Tensor, window: Sequence[Axis], counts: Sequence[Size], fill: Any = 0
) -> Tensor:
    """A view of all the windows: batch, channels, the output's axes, and then the kernel's."""
    widths = [
        (axis.before, sizes.maximum((count - 1) * axis.stride + axis.span - size - axis.before, 0))
        for axis, count, size in zip(window, counts, x.shape[2:], strict=True)
    ]
    x = node.pad(x, widths, fill)
    for index, (axis, count) in enumerate(zip(window, counts, strict=True), start=2):
        x = node.slice(x, index, 0, (count - 1) * axis.stride + axis.span)
        x = node.unfold(x, index, axis.kernel, axis.stride, axis.dilation)
    return x


def as_images(node: Builder, x: Tensor) -> Tensor:
    """The kernels take a line as an image of height 1."""
    return node.reshape(x, (*x.shape[:2], *two(x.shape[2:], 1)))


def two(values: Sequence[Any], first: Any) -> tuple[Any, ...]:
    return tuple(values) if len(values) == 2 else (first, *values)


def kernel_options(window: Sequence[Axis]) -> dict[str, Any]:
    """The fields of a problem."""
    y, x = two(window, Axis())
    pairs = {name: (getattr(y, name), getattr(x, name)) for name in ("kernel", "stride", "dilation")}
    return pairs | {"padding": (y.before, x.before, y.after, x.after)}


def with_fixed_padding(
    node: Builder, x: Tensor, window: list[Axis], fill: float
) -> tuple[Tensor, list[Axis]]:
    """A kernel's padding is fixed, so one that follows a free size is done beforehand."""
    widths = [(axis.before, axis.after) for axis in window]
    if sizes.is_fixed(widths):
        return x, window
    return node.pad(x, widths, fill), [replace(axis, before=0, after=0) for axis in window]
