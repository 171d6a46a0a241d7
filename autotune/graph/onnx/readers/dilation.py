"""The library's pools have no dilation, so such a pool is spelled with a shifted copy for each tap."""

import operator
from functools import partial, reduce

import numpy as np

from autotune.graph.ir import Tensor
from autotune.graph.limits import MAX_DILATED_TAPS
from autotune.graph.onnx.readers.context import Context
from autotune.ops import Array
from autotune.ops.window import Window
from autotune.util.errors import InputError


def dilated_pool(op: str, node: Context, x: Tensor, window: Window, ceil_mode: bool) -> Tensor:
    if max(window.kernel) > MAX_DILATED_TAPS:
        raise InputError(f"it has {max(window.kernel):,} dilated taps, but the limit is {MAX_DILATED_TAPS:,}")
    outputs, sizes = window.output_size(x.shape[2], x.shape[3], ceil_mode), x.shape[2:]
    function, fill = ("maximum", -np.inf) if op == "max_pool2d" else ("add", 0.0)
    for axis in (0, 1):
        length, before = (outputs[axis] - 1) * window.stride[axis] + 1, window.padding[axis]
        after = max(0, length + window.span(axis) - 1 - before - sizes[axis])
        x = _padded(node, x, axis, (before, after), fill)
        starts = range(0, window.span(axis), window.dilation[axis])
        # One at a time, so that they are not all alive together.
        taps = (_padded(node, x, axis, (-i, i + length - x.shape[2 + axis]), fill) for i in starts)
        x = reduce(partial(node.apply, function), taps)
    # A pool of one pixel picks those that the stride meets.
    x = node.add("max_pool2d", [x], (*x.shape[:2], *outputs), kernel=(1, 1), stride=window.stride)
    if op == "max_pool2d":
        return x
    node.graph.budget.spend(
        [outputs[0] * outputs[1] + sum(map(operator.mul, outputs, window.kernel)), 4], "int64"
    )
    counts = np.outer(*(_counts(node, window, axis, sizes[axis], outputs[axis]) for axis in (0, 1)))
    return node.apply("divide", x, Tensor.constant(counts.astype(np.float32)))


def _counts(node: Context, window: Window, axis: int, size: int, outputs: int) -> Array:
    """The taps that each average along the axis is divided by."""
    starts = np.arange(outputs)[:, None] * window.stride[axis] - window.padding[axis]
    places = starts + np.arange(window.kernel[axis]) * window.dilation[axis]
    if not node.attributes.get("count_include_pad"):
        return np.asarray(((places >= 0) & (places < size)).sum(axis=1))
    if places.max() >= size + window.padding[2 + axis]:
        raise InputError("runtimes disagree on count_include_pad where a dilated window passes the padding")
    return np.full(outputs, window.kernel[axis])


def _padded(node: Context, x: Tensor, axis: int, width: tuple[int, int], fill: float) -> Tensor:
    widths = [width if index == 2 + axis else (0, 0) for index in range(4)]
    shape = [size + sum(each) for size, each in zip(x.shape, widths, strict=True)]
    return node.add("pad", [x], shape, widths=widths, mode="constant", fill=np.asarray(fill, np.float32))
