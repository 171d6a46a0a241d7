"""PyTorch: its eager ops, and the packed and fused oneDNN and MKL ops that its compiler emits."""

from collections.abc import Callable, Iterator
from functools import partial, singledispatch

import torch

from autotune.bench.case import Arrays, Form, aligned, ready_output
from autotune.bench.peers.operands import (
    Layer,
    Windowed,
    folded_statistics,
    is_linear,
    layouts_for,
    viewed_as,
)
from autotune.bench.peers.programs import Program
from autotune.bench.peers.torch_functions import EAGER, NO_POST_OP, finished, post_op
from autotune.bench.peers.torch_windows import Call, conv2d_calls, conv_transpose2d_calls, pool_calls
from autotune.ops import (
    Array,
    BatchNorm,
    Conv2d,
    ConvTranspose2d,
    Expression,
    Function,
    Linear,
    Matmul,
    Mean,
    Pool,
    Problem,
    Softmax,
)
from autotune.ops.elementwise.batchnorm import EPS

VERSION = str(torch.__version__)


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
    yield from _image_forms(partial(conv2d_calls, layer, problem), problem)


@_forms.register
def _conv_transpose2d(problem: ConvTranspose2d, arrays: Arrays) -> Iterator[Form]:
    yield from _image_forms(partial(conv_transpose2d_calls, Layer.of(problem, arrays), problem), problem)


@_forms.register
def _pool(problem: Pool, arrays: Arrays) -> Iterator[Form]:
    yield from _image_forms(partial(pool_calls, arrays["x"], problem), problem)


@_forms.register
def _elementwise(problem: Function | Expression, arrays: Arrays) -> Iterator[Form]:
    program = Program.of(problem, arrays, EAGER.functions)
    yield Form("eager", EAGER.in_buffers(program, ready_output(problem.output())))


@_forms.register
def _batchnorm(problem: BatchNorm, arrays: Arrays) -> Iterator[Form]:
    layer = Layer.of(problem, arrays)
    x, mean, var, weight, bias = map(torch.from_numpy, arrays.values())
    scale, shift = map(torch.from_numpy, folded_statistics(problem, arrays))
    yield Form(
        "addcmul, folded", finished(partial(torch.addcmul, shift, x, scale, out=_output(problem)), layer)
    )

    rows = x if problem.layout == "nchw" else x.view(-1, len(mean))
    normalize = partial(torch.batch_norm, rows, weight, bias, mean, var, False, 0.0, EPS, False)
    yield Form("batch_norm", finished(normalize, layer), lambda y: y.numpy().reshape(problem.shape))


@_forms.register
def _mean(problem: Mean, arrays: Arrays) -> Iterator[Form]:
    if problem.axes:  # to PyTorch, no axes means all
        x = torch.from_numpy(arrays["x"])
        yield Form("mean", partial(torch.mean, x, problem.axes, out=_output(problem)))


@_forms.register
def _softmax(problem: Softmax, arrays: Arrays) -> Iterator[Form]:
    x = torch.from_numpy(arrays["x"])
    yield Form("softmax", partial(torch._softmax, x, problem.axis, False, out=_output(problem)))


def _image_forms(calls: Callable[[str], Iterator[tuple[str, Call]]], problem: Windowed) -> Iterator[Form]:
    def read(y: torch.Tensor) -> Array:
        return viewed_as(y.to_dense().numpy(), "nchw", problem.layout)

    for layout in layouts_for(problem):
        for name, call in calls(layout):
            yield Form(f"{name}, {layout}", call, read)


def _linear_forms(layer: Layer, problem: Problem) -> Iterator[Form]:
    for name, call in _linear_calls(layer, problem):
        yield Form(name, call, lambda y: y.numpy().reshape(problem.output().shape))


def _linear_calls(layer: Layer, problem: Problem) -> Iterator[tuple[str, Call]]:
    x, weight, bias = map(torch.from_numpy, (layer.x, layer.weight, layer.bias))
    residual = None if layer.residual is None else torch.from_numpy(layer.residual)
    rows = len(x)

    for name, matrix in (("n×k", weight.T), ("k×n", torch.from_numpy(aligned(layer.weight.T)))):
        addmm = partial(torch.addmm, bias, x, matrix, out=_output(problem).view(rows, -1))
        yield f"addmm, {name} weights", finished(addmm, layer, residual)

    if torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, rows)
        product = partial(torch.ops.mkl._mkl_linear.default, x, packed, weight, bias, rows)
        yield "MKL packed", finished(product, layer, residual)

    if torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
        linear = torch.ops.mkldnn._linear_pointwise
        if residual is not None:
            call = finished(partial(linear.binary, x, residual, packed, bias, "add"), layer)
        elif fused := post_op(layer):
            call = partial(linear.default, x, packed, bias, *fused)
        else:
            call = finished(partial(linear.default, x, packed, bias, *NO_POST_OP), layer)
        yield "oneDNN packed", call


def _output(problem: Problem) -> torch.Tensor:
    return torch.from_numpy(ready_output(problem.output()))
