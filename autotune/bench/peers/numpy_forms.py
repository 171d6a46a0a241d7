"""NumPy: its BLAS and its ufuncs, always into a ready output."""

from collections.abc import Callable, Iterator
from functools import partial, singledispatch
from operator import methodcaller

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autotune.bench.case import Arrays, Form, aligned, ready_output
from autotune.bench.peers.operands import Layer, is_linear, viewed_as
from autotune.ops import Conv2d, Function, Linear, Matmul, Problem
from autotune.ops.base import Array

VERSION = np.__version__

_ZERO = np.zeros((), np.float32)

# Each takes its operands, then an activation's parameters, and `out=`.
_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "abs": np.abs,
    "negative": np.negative,
    "square": np.square,
    "reciprocal": np.reciprocal,
    "sqrt": np.sqrt,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "relu": lambda x, out: np.maximum(x, _ZERO, out=out),
    "relu6": lambda x, out: x.clip(0, 6, out=out),
    "clip": np.ndarray.clip,
}


@singledispatch
def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    yield from ()


@forms.register
def _matmul(problem: Matmul, arrays: Arrays, threads: int) -> Iterator[Form]:
    a = arrays["a"].mT if problem.transpose_a else arrays["a"]
    b = arrays["b"].mT if problem.transpose_b else arrays["b"]
    yield Form("matmul", partial(np.matmul, a, b, ready_output(problem.output())))
    if problem.batch == 1:  # the same BLAS routine, behind a cheaper call
        yield Form("dot", partial(a.dot, b, ready_output(problem.output())))


@forms.register
def _linear(problem: Linear, arrays: Arrays, threads: int) -> Iterator[Form]:
    yield from _linear_forms(Layer.of(problem, arrays), problem)


@forms.register
def _conv2d(problem: Conv2d, arrays: Arrays, threads: int) -> Iterator[Form]:
    layer = Layer.of(problem, arrays)
    if is_linear(problem):
        yield from _linear_forms(layer.over_pixels(), problem)
    elif problem.groups == 1:
        yield _im2col(layer, problem)


@forms.register
def _function(problem: Function, arrays: Arrays, threads: int) -> Iterator[Form]:
    out = ready_output(problem.output())
    yield Form("ufunc", partial(_FUNCTIONS[problem.op], *arrays.values(), out=out))


def _linear_forms(layer: Layer, problem: Problem) -> Iterator[Form]:
    def call(weight: Array, out: Array) -> Array:
        return _finish(layer, layer.x.dot(weight, out), layer.bias)

    for name, weight in (("dot, n×k weights", layer.weight.T), ("dot, k×n weights", aligned(layer.weight.T))):
        out = ready_output(problem.output())
        rows = out.reshape(len(layer.x), -1)
        yield Form(name, partial(call, weight, rows), methodcaller("reshape", out.shape))


def _im2col(layer: Layer, problem: Conv2d) -> Form:
    x = viewed_as(layer.x, problem.layout, "nhwc")
    top, left, bottom, right = problem.window.padding
    padded = np.pad(x, ((0, 0), (top, bottom), (left, right), (0, 0)))
    interior = padded[:, top : top + x.shape[1], left : left + x.shape[2]]

    (stride_h, stride_w), (dilation_h, dilation_w) = problem.window.stride, problem.window.dilation
    span = problem.window.span(0), problem.window.span(1)
    windows = sliding_window_view(padded, span, axis=(1, 2))
    patches = np.moveaxis(windows[:, ::stride_h, ::stride_w, :, ::dilation_h, ::dilation_w], 3, -1)
    columns = aligned(patches)
    weight = aligned(layer.weight.transpose(2, 3, 1, 0).reshape(-1, problem.out_channels))

    out = ready_output(problem.output())
    if problem.layout == "nhwc":
        rows = columns.reshape(-1, len(weight))
        multiply = partial(np.matmul, rows, weight, out.reshape(len(rows), -1))
        bias = layer.bias
    else:
        images = columns.reshape(len(x), -1, len(weight))
        multiply = partial(np.matmul, weight.T, images.mT, out.reshape(len(x), problem.out_channels, -1))
        bias = layer.bias.reshape(-1, 1, 1)

    def call() -> Array:
        interior[...] = x
        columns[...] = patches
        multiply()
        return _finish(layer, out, bias)

    return Form("im2col", call)


def _finish(layer: Layer, out: Array, bias: Array) -> Array:
    out += bias
    if layer.residual is not None:
        out += layer.residual
    return _FUNCTIONS[layer.activation](out, *layer.parameters, out=out) if layer.activation else out
