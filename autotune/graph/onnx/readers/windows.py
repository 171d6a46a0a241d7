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


def explicit_window(node: Context, kernel: Sequence[int]) -> Window:
    """Without regard to auto_pad."""
    pads = list(node.attributes.get("pads") or [0] * 4)
    return Window(
        pair("kernel", two(kernel, 1)),
        pair("strides", two(node.attributes.get("strides") or [1], 1)),
        sides("pads", (*two(pads[: len(pads) // 2], 0), *two(pads[len(pads) // 2 :], 0))),
        pair("dilations", two(node.attributes.get("dilations") or [1], 1)),
    )


def split_padding(node: Context, totals: Sequence[int]) -> tuple[int, int, int, int]:
    """An odd one goes to the end with SAME_UPPER, and else to the start."""
    upper = node.text("auto_pad", "NOTSET") == "SAME_UPPER"
    top, left = (total // 2 if upper else total - total // 2 for total in totals)
    return top, left, totals[0] - top, totals[1] - left


def window_of(node: Context, images: Tensor, kernel: Sequence[int]) -> Window:
    window, mode = explicit_window(node, kernel), node.text("auto_pad", "NOTSET")
    if mode in ("NOTSET", ""):
        return window
    if mode not in ("VALID", "SAME_UPPER", "SAME_LOWER"):
        raise InputError(f"auto_pad is {mode!r}, which is unknown")
    totals = [
        0 if mode == "VALID" else max(0, (size - 1) // stride * stride + window.span(axis) - size)
        for axis, (size, stride) in enumerate(zip(images.shape[2:], window.stride, strict=True))
    ]
    return Window(window.kernel, window.stride, split_padding(node, totals), window.dilation)
