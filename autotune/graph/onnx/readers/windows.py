"""The attributes that convolutions and pools share. One over a line is taken as over an image of height 1."""

from collections.abc import Sequence

from autotune.core.fields import pair, sides
from autotune.graph.ir import Tensor
from autotune.graph.onnx.readers.context import Context
from autotune.ops.window import Window
from autotune.util.errors import InputError


def as_images(node: Context) -> Tensor:
    x = node.floats(0)
    if len(x.shape) not in (3, 4):
        raise InputError(
            f"its input has {len(x.shape) - 2} spatial dimensions, but only 1 or 2 are supported"
        )
    return x if len(x.shape) == 4 else node.reshape(x, (*x.shape[:2], 1, x.shape[2]))


def as_given(node: Context, images: Tensor) -> Tensor:
    return (
        images
        if len(node.input(0).shape) == 4
        else node.reshape(images, (*images.shape[:2], images.shape[3]))
    )


def two(values: Sequence[int], first: int) -> tuple[int, ...]:
    return tuple(values) if len(values) == 2 else (first, *values)


def auto_pad(node: Context) -> str:
    return node.word("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")


def per_axis(node: Context, name: str, default: int, times: int = 1) -> list[int]:
    count = times * (len(node.input(0).shape) - 2)
    values = list(node.attributes.get(name) or [default] * count)
    if len(values) != count:
        raise InputError(f"its {name} has {len(values)} numbers, expected {count}")
    return values


def explicit_window(node: Context, kernel: Sequence[int]) -> Window:
    """With auto_pad, it has no padding yet."""
    if (stated := node.attributes.get("kernel_shape")) and two(per_axis(node, "kernel_shape", 1), 1) != two(
        kernel, 1
    ):
        raise InputError(f"its kernel_shape is {stated}, which does not suit its weights")
    pads = per_axis(node, "pads", 0, 2) if auto_pad(node) == "NOTSET" else [0] * 4
    return Window(
        pair("kernel", two(kernel, 1)),
        pair("strides", two(per_axis(node, "strides", 1), 1)),
        sides("pads", (*two(pads[: len(pads) // 2], 0), *two(pads[len(pads) // 2 :], 0))),
        pair("dilations", two(per_axis(node, "dilations", 1), 1)),
    )


def split_padding(node: Context, totals: Sequence[int]) -> tuple[int, int, int, int]:
    """An odd one goes to the end with SAME_UPPER, and else to the start."""
    upper = auto_pad(node) == "SAME_UPPER"
    top, left = (total // 2 if upper else total - total // 2 for total in totals)
    return top, left, totals[0] - top, totals[1] - left


def window_of(node: Context, images: Tensor, kernel: Sequence[int]) -> Window:
    window, mode = explicit_window(node, kernel), auto_pad(node)
    if not mode.startswith("SAME"):
        return window
    totals = [
        max(0, (size - 1) // stride * stride + window.span(axis) - size)
        for axis, (size, stride) in enumerate(zip(images.shape[2:], window.stride, strict=True))
    ]
    return Window(window.kernel, window.stride, split_padding(node, totals), window.dilation)
