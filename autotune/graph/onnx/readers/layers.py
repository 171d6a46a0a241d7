"""Convolutions, matrix products and batch norm."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from autotune.core.fields import Shape
from autotune.graph.ir import Integers, Tensor, Weights
from autotune.graph.onnx.readers.context import Context, Reader, broadcast_shape
from autotune.graph.onnx.readers.windows import (
    as_given,
    as_images,
    auto_pad,
    explicit_window,
    per_axis,
    split_padding,
    two,
    window_of,
)
from autotune.ops import Array
from autotune.util.errors import InputError


def _weights(node: Context, arrange: Callable[[Array], Array], factor: float = 1.0) -> Weights:
    """Input 1, with its output channels first, and no bias. It keeps its integers if int8 can hold them."""
    if not node.floats(1).is_constant:
        raise InputError("its weights must be constant")
    weight = node.input(1).moved(arrange)
    node.graph.budget.spend([max(weight.size, weight.shape[0])])  # each layer stores its own, even if shared
    if factor != 1 and (source := weight.integers):
        weight = Tensor.of_integers(replace(source, scale=source.scale * np.float32(factor)))
    elif factor != 1:
        weight = node.apply("multiply", weight, factor)
    symmetric = _symmetric(weight.integers) if weight.integers and weight.size else ()
    return Weights(weight, np.zeros(weight.shape[0], np.float32), *symmetric)


def _symmetric(source: Integers) -> tuple[Array, ...]:
    """The int8 weights and each output channel's scale, or nothing if there are no such.

    It works on views and reductions, since the weights may be large.
    """
    values, axes = source.values, tuple(range(1, source.values.ndim))
    scale, zero_point = (np.broadcast_to(x, values.shape) for x in (source.scale, source.zero_point))
    least, most = scale.min(axes), scale.max(axes)
    if not ((least == most) & (least >= 0) & np.isfinite(most)).all():
        return ()
    if values.dtype == np.int8 and not source.zero_point.any():
        return values, most
    integers = np.empty(values.shape, np.int8)
    for first in range(0, len(values), rows := max(1, (1 << 20) // values[0].size)):
        steps = values[first : first + rows].astype(np.int64) - zero_point[first : first + rows]
        if steps.min() < -128 or steps.max() > 127:
            return ()
        integers[first : first + rows] = steps
    return integers, most


def _filters(node: Context) -> tuple[Weights, int]:
    """With the number of groups."""
    shape, groups = node.input(1).shape, node.attributes.get("group", 1)
    if len(shape) != len(node.input(0).shape):
        raise InputError(f"its weights have the shape {list(shape)}, which does not suit its input")
    if groups < 1 or shape[0] % groups:
        raise InputError(f"group = {groups} does not divide the {shape[0]} filters")
    return _weights(node, lambda array: array if array.ndim == 4 else array[:, :, None]), groups


def _with_bias(node: Context, images: Tensor) -> Tensor:
    """A constant one is folded into the layer later, as any other would be."""
    if bias := node.optional(2):
        images = node.apply("add", images, node.reshape(bias, (images.shape[1], 1, 1)))
    return as_given(node, images)


def conv(node: Context) -> Tensor:
    x, (weights, groups) = as_images(node), _filters(node)
    outputs, channels, *kernel = weights.weight.shape
    if channels * groups != x.shape[1]:
        raise InputError(f"its weights take {channels * groups} channels, but its input has {x.shape[1]}")
    window = window_of(node, x, kernel)
    shape = x.shape[0], outputs, *window.output_size(x.shape[2], x.shape[3])
    return _with_bias(node, node.add("conv2d", [x], shape, weights=weights, groups=groups, **vars(window)))


def conv_transpose(node: Context) -> Tensor:
    x, (filters, groups) = as_images(node), _filters(node)
    weight = filters.weight
    if weight.shape[0] != x.shape[1]:
        raise InputError(f"its weights take {weight.shape[0]} channels, but its input has {x.shape[1]}")
    window = explicit_window(node, weight.shape[2:])
    extra, padding = two(per_axis(node, "output_padding", 0), 0), window.padding
    full = [(x.shape[2 + i] - 1) * window.stride[i] + window.span(i) + extra[i] for i in (0, 1)]
    wanted = node.attributes.get("output_shape")
    if not wanted and auto_pad(node).startswith("SAME"):
        wanted = [x.shape[2 + i] * window.stride[i] for i in (0, 1)]
    elif wanted:
        wanted = two(wanted[2 - len(node.input(0).shape) :], 1)
    if wanted:
        padding = split_padding(node, [max(0, full[i] - wanted[i]) for i in (0, 1)])
        extra = tuple(extra[i] + max(0, wanted[i] - full[i]) for i in (0, 1))
    shape = x.shape[0], weight.shape[1] * groups, *(wanted or [full[i] - sum(padding[i::2]) for i in (0, 1)])
    options: dict[str, Any] = vars(window) | {"padding": padding, "output_padding": extra, "groups": groups}
    node.graph.budget.spend(shape[1:2])
    weights = Weights(weight, np.zeros(shape[1], np.float32))
    return _with_bias(node, node.add("conv_transpose2d", [x], shape, weights=weights, **options))


def product_shape(a: Shape, b: Shape) -> Shape:
    if not a or not b or a[-1] != b[-2 if len(b) > 1 else 0]:
        raise InputError(f"shapes {list(a)} and {list(b)} cannot be multiplied")
    return *broadcast_shape(a[:-2], b[:-2]), *a[-2:-1], *b[-1:] * (len(b) > 1)


def _product(node: Context, a: Tensor, transposed: bool = False, factor: float = 1.0) -> Tensor:
    b = node.floats(1)
    shape = product_shape(a.shape, b.shape[::-1] if transposed else b.shape)
    if not a.size or not b.size:  # a sum of no terms
        return node.filled(shape, np.zeros((), a.dtype))
    if b.is_constant and len(b.shape) == 2:
        return node.add(
            "linear", [a], shape, weights=_weights(node, np.asarray if transposed else np.transpose, factor)
        )
    product = node.add("matmul", [a, node.transpose(b, (1, 0)) if transposed else b], shape)
    return product if factor == 1 else node.apply("multiply", product, factor)


def matmul(node: Context) -> Tensor:
    return _product(node, node.floats(0))


def gemm(node: Context) -> Tensor:
    a, beta = node.floats(0), node.attributes.get("beta", 1.0)
    if node.attributes.get("transA") and (rank := len(a.shape)) > 1:
        a = node.transpose(a, (*range(rank - 2), rank - 1, rank - 2))
    product = _product(node, a, bool(node.attributes.get("transB")), node.attributes.get("alpha", 1.0))
    if not (c := node.optional(2)) or not beta:
        return product
    if broadcast_shape(product.shape, c.shape) != product.shape:
        raise InputError(f"its C has the shape {list(c.shape)}, which does not suit {list(product.shape)}")
    return node.apply("add", product, c if beta == 1 else node.apply("multiply", c, beta))


def batchnorm(node: Context) -> Tensor:
    # Before opset 14, only further outputs tell training from inference.
    if node.attributes.get("training_mode") or node.output_count > 1:
        raise InputError("training mode is not supported")
    x, eps = node.floats(0), node.attributes.get("epsilon", 1e-5)
    if not eps >= 0:
        raise InputError(f"its epsilon is {eps}, expected at least 0")
    # A line has one channel. Without `spatial`, each element of a sample has statistics of its own.
    if len(x.shape) == 1 or not node.attributes.get("spatial", 1):
        x = node.reshape(x, (x.shape[0], math.prod(x.shape[1:])))
    names = enumerate(("weight", "bias", "mean", "var"), start=1)
    arrays = {
        name: node.constant(index, "statistics").astype(np.float32).reshape(x.shape[1])
        for index, name in names
    }
    return node.reshape(node.add("batchnorm", [x], x.shape, arrays=arrays, eps=eps), node.input(0).shape)


READERS: dict[str, Reader] = {
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "MatMul": matmul,
    "Gemm": gemm,
    "BatchNormalization": batchnorm,
}
