"""Pools, means and softmax."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from autotune.errors import InputError
from autotune.graph.ir import Tensor
from autotune.graph.readers.context import Context, Reader, axis_of
from autotune.graph.readers.quantized import as_if_floats
from autotune.graph.readers.windows import as_given, as_images, window_of


def _pool(op: str, node: Context) -> Tensor:
    x = as_images(node)
    window = window_of(node, x, node.attributes.get("kernel_shape", x.shape[2:]))  # a global pool has none
    if window.dilation != (1, 1):
        raise InputError("dilated pools are not supported")
    ceil_mode = bool(node.attributes.get("ceil_mode")) and node.text("auto_pad", "NOTSET") == "NOTSET"
    options: dict[str, Any] = {
        "kernel": window.kernel,
        "stride": window.stride,
        "padding": window.padding,
        "ceil_mode": ceil_mode,
    }
    if op == "avg_pool2d":
        options["count_include_pad"] = bool(node.attributes.get("count_include_pad"))
    shape = *x.shape[:2], *window.output_size(x.shape[2], x.shape[3], ceil_mode)
    return as_given(node, node.add(op, [x], shape, **options))


def _mean(node: Context, axes: Sequence[int], keeps: bool) -> Tensor:
    x = node.floats(0)
    axes = sorted({axis_of(axis, len(x.shape)) for axis in axes})
    kept = node.add(
        "mean", [x], [1 if axis in axes else size for axis, size in enumerate(x.shape)], axes=axes
    )
    return (
        kept if keeps else node.reshape(kept, [size for axis, size in enumerate(x.shape) if axis not in axes])
    )


def reduce_mean(node: Context) -> Tensor:
    axes = node.integers(1, "axes")
    if not axes and node.attributes.get("noop_with_empty_axes"):
        return node.input(0)
    return _mean(node, axes or range(len(node.input(0).shape)), node.attributes.get("keepdims", 1))


def global_average(node: Context) -> Tensor:
    return _mean(node, range(2, len(node.input(0).shape)), True)


def softmax(node: Context) -> Tensor:
    x = node.floats(0)
    axis = axis_of(node.attributes.get("axis", -1 if node.opset >= 13 else 1), len(x.shape))
    if node.opset >= 13:
        return node.add("softmax", [x], x.shape, axis=axis)
    rows = node.reshape(
        x, (*x.shape[:axis], math.prod(x.shape[axis:]))
    )  # older opsets take all later axes too
    return node.reshape(node.add("softmax", [rows], rows.shape, axis=axis), x.shape)


READERS: dict[str, Reader] = {
    "MaxPool": partial(as_if_floats, partial(_pool, "max_pool2d")),
    "AveragePool": partial(_pool, "avg_pool2d"),
    "GlobalMaxPool": partial(_pool, "max_pool2d"),
    "GlobalAveragePool": global_average,
    "ReduceMean": reduce_mean,
    "Softmax": softmax,
}
