"""PyTorch: its eager ops, and the packed and fused oneDNN and MKL ops that its compiler emits."""

from collections.abc import Callable, Iterator
from functools import partial, singledispatch

import torch

from autotune.bench.case import Arrays, Form, aligned, ready_output
from autotune.bench.peers.operands import Layer, is_linear, layouts_for, viewed_as
from autotune.ops import Conv2d, Function, Linear, Matmul, Problem
from autotune.ops.base import Array

VERSION = str(torch.__version__)

Call = Callable[[], torch.Tensor]
PostOp = tuple[str, list[float], str]  # oneDNN's name for an activation, its scalars and its algorithm

_NO_POST_OP: PostOp = ("none", [], "")

# Each takes its operands, then an activation's parameters, and `out=`.
_FUNCTIONS: dict[str, Callable[..., torch.Tensor]] = {
    "abs": torch.abs,
    "negative": torch.neg,
    "square": torch.square,
    "reciprocal": torch.reciprocal,
    "sqrt": torch.sqrt,
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "minimum": torch.minimum,
    "maximum": torch.maximum,
    "relu": partial(torch.clamp_min, min=0.0),
    "relu6": partial(torch.clamp, min=0.0, max=6.0),
    "clip": torch.clamp,
}

# The activations that oneDNN fuses. A problem's own parameters follow the scalars.
_POST_OPS: dict[str | None, PostOp] = {
    None: _NO_POST_OP,
    "relu": ("relu", [], ""),
    "relu6": ("hardtanh", [0.0, 6.0], ""),
    "clip": ("hardtanh", [], ""),
}


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    torch.set_num_threads(threads)
    return _forms(problem, arrays)


@singledispatch
def _forms(problem: Problem, arrays: Arrays) -> Iterator[Form]:
    yield from ()


@_forms.register
def _matmul(problem: Matmul, arrays: Arrays) -> Iterator[Form]:
    a = torch.from_numpy(arrays["a"].mT if problem.transpose_a else arrays["a"])
    b = torch.from_numpy(arrays["b"].mT if problem.transpose_b else arrays["b"])
    multiply = torch.mm if problem.batch == 1 else torch.bmm
    yield Form(multiply.__name__, partial(multiply, a, b, out=_output(problem)))


@_forms.register
def _linear(problem: Linear, arrays: Arrays) -> Iterator[Form]:
    yield from _linear_forms(Layer.of(problem, arrays), problem)


@_forms.register
def _conv2d(problem: Conv2d, arrays: Arrays) -> Iterator[Form]:
    layer = Layer.of(problem, arrays)
    if is_linear(problem):
        yield from _linear_forms(layer.over_pixels(), problem)
    for layout in layouts_for(problem):
        for name, call in _conv2d_calls(layer, problem, layout):
            yield Form(f"{name}, {layout}", call, lambda y: viewed_as(y.numpy(), "nchw", problem.layout))


@_forms.register
def _function(problem: Function, arrays: Arrays) -> Iterator[Form]:
    operands = map(torch.from_numpy, arrays.values())
    yield Form("eager", partial(_FUNCTIONS[problem.op], *operands, out=_output(problem)))


def _linear_forms(layer: Layer, problem: Problem) -> Iterator[Form]:
    for name, call in _linear_calls(layer, problem):
        yield Form(name, call, lambda y: y.numpy().reshape(problem.output().shape))


def _linear_calls(layer: Layer, problem: Problem) -> Iterator[tuple[str, Call]]:
    x, weight, bias = map(torch.from_numpy, (layer.x, layer.weight, layer.bias))
    residual = None if layer.residual is None else torch.from_numpy(layer.residual)
    rows = len(x)

    for name, matrix in (("n×k", weight.T), ("k×n", torch.from_numpy(aligned(layer.weight.T)))):
        addmm = partial(torch.addmm, bias, x, matrix, out=_output(problem).view(rows, -1))
        yield f"addmm, {name} weights", _finished(addmm, layer, residual)

    if torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, rows)
        product = partial(torch.ops.mkl._mkl_linear.default, x, packed, weight, bias, rows)
        yield "MKL packed", _finished(product, layer, residual)

    if torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
        linear = torch.ops.mkldnn._linear_pointwise
        if residual is not None:
            call = _finished(partial(linear.binary, x, residual, packed, bias, "add"), layer, None)
        elif post_op := _post_op(layer):
            call = partial(linear.default, x, packed, bias, *post_op)
        else:
            call = _finished(partial(linear.default, x, packed, bias, *_NO_POST_OP), layer, None)
        yield "oneDNN packed", call


def _conv2d_calls(layer: Layer, problem: Conv2d, layout: str) -> Iterator[tuple[str, Call]]:
    def image(array: Array) -> torch.Tensor:
        stored = aligned(viewed_as(array, problem.layout, layout))
        return torch.from_numpy(viewed_as(stored, layout, "nchw"))

    x, residual = image(layer.x), None if layer.residual is None else image(layer.residual)
    weight, bias = torch.from_numpy(layer.weight), torch.from_numpy(layer.bias)
    stride, dilation, groups = problem.stride, problem.dilation, problem.groups
    top, left, bottom, right = problem.window.padding
    padding = (top, left)
    if padding != (bottom, right):  # PyTorch pads both sides alike; it gets the rest for nothing
        x, padding = torch.nn.functional.pad(x, (left, right, top, bottom)), (0, 0)
    if layout == "nhwc":
        weight = weight.contiguous(memory_format=torch.channels_last)
    eager = partial(torch.conv2d, x, weight, bias, stride, padding, dilation, groups)
    yield "conv2d", _finished(eager, layer, residual)

    # The fused ops always give channels-last.
    if layout != "nhwc" or not torch.backends.mkldnn.is_available():
        return
    geometry = (padding, stride, dilation, groups)
    packed = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, x.shape)
    convolve, convolve_onto = (
        torch.ops.mkldnn._convolution_pointwise,
        torch.ops.mkldnn._convolution_pointwise_,
    )
    if residual is None:
        post_op = _post_op(layer)
        call = partial(convolve.default, x, packed, bias, *geometry, *(post_op or _NO_POST_OP))
        yield "oneDNN fused", call if post_op else _finished(call, layer, None)
        return

    fuses = layer.activation == "relu"  # the only one that it takes after a residual
    options: tuple[object, ...] = (packed, bias, *geometry, "add", None, "relu" if fuses else None, [], None)
    for name, call in (
        ("oneDNN fused", partial(convolve.binary, x, residual, *options)),
        # As in a compiled model, whose residual is dead afterwards. Only the first call is checked.
        ("oneDNN fused in place", partial(convolve_onto.binary, residual.clone(), x, *options)),
    ):
        yield name, call if fuses else _finished(call, layer, None)


def _output(problem: Problem) -> torch.Tensor:
    return torch.from_numpy(ready_output(problem.output()))


def _post_op(layer: Layer) -> PostOp | None:
    if layer.activation not in _POST_OPS:
        return None
    name, scalars, algorithm = _POST_OPS[layer.activation]
    return name, [*scalars, *layer.parameters], algorithm


def _finished(product: Call, layer: Layer, residual: torch.Tensor | None) -> Call:
    """`product`, then in place the residual and the activation that it does not fuse."""
    if residual is None and layer.activation is None:
        return product
    activate = _FUNCTIONS[layer.activation] if layer.activation else None

    def call() -> torch.Tensor:
        y = product()
        if residual is not None:
            y.add_(residual)
        return activate(y, *layer.parameters, out=y) if activate else y

    return call
