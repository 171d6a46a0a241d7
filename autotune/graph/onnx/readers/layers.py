"""Convolutions, matrix products and batch norm."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autotune.core.fields import Shape
from autotune.graph.ir import Tensor, Weights
from autotune.graph.onnx.readers.context import Context, Reader, broadcast_shape
from autotune.graph.onnx.readers.windows import (
    as_given,
    as_images,
    explicit_window,
    split_padding,
    two,
    window_of,
)
from autotune.ops import Array
from autotune.util.errors import InputError


def _weights(node: Context, arrange: Callable[[Array], Array], factor: float = 1.0) -> Weights:
    """Input 1, with its output channels first, and no bias. It keeps its integers if int8 can hold them."""
    weight = arrange(node.constant(1, "weights"))
    weight = weight if factor == 1 else weight * np.float32(factor)
    bias = np.zeros(len(weight), np.float32)
    if source := node.floats(1).integers:
        integers = arrange(source.values.astype(np.int64) - source.zero_point)
        scale = arrange(np.broadcast_to(source.scale, source.values.shape))
        scale = scale.reshape(len(weight), -1) * np.float32(factor)
        fits = integers.size and integers.min() >= -128 and integers.max() <= 127
        if fits and (scale == scale[:, :1]).all() and (scale >= 0).all() and np.isfinite(scale).all():
            return Weights(weight, bias, integers.astype(np.int8), scale[:, 0].copy())
    return Weights(weight, bias)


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
    extra, padding = two(node.attributes.get("output_padding") or [0], 0), window.padding
    full = [(x.shape[2 + i] - 1) * window.stride[i] + window.span(i) + extra[i] for i in (0, 1)]
    wanted = node.attributes.get("output_shape")
    if not wanted and node.text("auto_pad", "").startswith("SAME"):
        wanted = [x.shape[2 + i] * window.stride[i] for i in (0, 1)]
    elif wanted:
        wanted = two(wanted[2 - len(node.input(0).shape) :], 1)
    if wanted:
        padding = split_padding(node, [max(0, full[i] - wanted[i]) for i in (0, 1)])
        extra = tuple(extra[i] + max(0, wanted[i] - full[i]) for i in (0, 1))
    shape = x.shape[0], weight.shape[1] * groups, *(wanted or [full[i] - sum(padding[i::2]) for i in (0, 1)])
    options: dict[str, Any] = vars(window) | {"padding": padding, "output_padding": extra, "groups": groups}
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
        return Tensor.constant(np.zeros(shape, np.float32))
    if b.value is not None and len(b.shape) == 2:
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
    return node.apply("add", product, c if beta == 1 else node.apply("multiply", c, beta))


def batchnorm(node: Context) -> Tensor:
    if node.attributes.get("training_mode"):
        raise InputError("training mode is not supported")
    x, eps = node.floats(0), node.attributes.get("epsilon", 1e-5)
    if not eps >= 0:
        raise InputError(f"its epsilon is {eps}, expected at least 0")
    x = node.reshape(x, (*x.shape, 1)) if len(x.shape) == 1 else x  # a line has one channel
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
