"""Pools, means and softmax."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from autotune.graph.ir import Tensor
from autotune.graph.onnx.readers.context import Context, Reader, axis_of, bytes_too
from autotune.graph.onnx.readers.dilation import dilated_pool
from autotune.graph.onnx.readers.windows import as_given, as_images, auto_pad, window_of


def _pool(op: str, node: Context) -> Tensor:
    if len(node.input(0).shape) > 4:
        return _pool_by_parts(op, node)
    x = as_images(node)
    window = window_of(node, x, node.attributes["kernel_shape"])
    ceil_mode = bool(node.attributes.get("ceil_mode")) and auto_pad(node) == "NOTSET"
    if window.dilation != (1, 1):
        return as_given(node, dilated_pool(op, node, x, window, ceil_mode))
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


def _pool_by_parts(op: str, node: Context) -> Tensor:
    """A box is pooled along its first axis and then along the rest, which gives the same."""
    batch, channels, depth, *rest = node.input(0).shape
    first, later = dict(node.attributes), dict(node.attributes)
    for name in first.keys() & {"kernel_shape", "strides", "dilations"}:
        first[name], later[name] = [first[name][0], 1], first[name][1:]
    if pads := first.get("pads"):
        before, after = pads[: len(pads) // 2], pads[len(pads) // 2 :]
        first["pads"], later["pads"] = [before[0], 0, after[0], 0], [*before[1:], *after[1:]]
    x = node.reshape(node.input(0), (batch, channels, depth, math.prod(rest)))
    x = _pool(op, replace(node, inputs=[x], attributes=first))
    planes = node.reshape(x, (batch, channels * x.shape[2], *rest))
    y = _pool(op, replace(node, inputs=[planes], attributes=later))
    return node.reshape(y, (*x.shape[:3], *y.shape[2:]))


def global_max(node: Context) -> Tensor:
    whole = {"kernel_shape": node.input(0).shape[2:]}
    return _pool("max_pool2d", replace(node, attributes=whole))


def _mean(node: Context, axes: Sequence[int], keeps: bool) -> Tensor:
    x = node.floats(0)
    axes = sorted({axis_of(axis, len(x.shape)) for axis in axes})
    if not axes:
        return x
    if not x.size:  # the mean of nothing
        shape = [
            1 if axis in axes else size for axis, size in enumerate(x.shape) if keeps or axis not in axes
        ]
        return node.filled(shape, np.full((), np.nan, x.dtype))
    mean, others = node.mean(x, axes), [size for axis, size in enumerate(x.shape) if axis not in axes]
    return mean if keeps else node.reshape(mean, others)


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
    # Older opsets take all later axes too.
    rows = node.reshape(x, (*x.shape[:axis], math.prod(x.shape[axis:])))
    return node.reshape(node.add("softmax", [rows], rows.shape, axis=axis), x.shape)


READERS: dict[str, Reader] = {
    "MaxPool": bytes_too(partial(_pool, "max_pool2d")),
    "AveragePool": partial(_pool, "avg_pool2d"),
    "GlobalMaxPool": global_max,
    "GlobalAveragePool": global_average,
    "ReduceMean": reduce_mean,
    "Softmax": softmax,
}
