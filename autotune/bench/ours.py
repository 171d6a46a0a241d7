"""A tuned library as a contestant: through `bind`, as a user's inner loop would call it."""

from functools import singledispatch
from types import ModuleType
from typing import Any

from autotune.bench.case import Arrays, Form, ready_output
from autotune.errors import AutotuneError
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

_CONVOLUTION = ("stride", "padding", "dilation", "groups", "activation", "layout")


def our_form(problem: Problem, arrays: Arrays, kernels: ModuleType) -> Form:
    call = _bind(problem, arrays, kernels)
    return Form(call.source, call)


def our_convolution(problem: Conv2d, weight: Array, bias: Array | None, kernels: ModuleType) -> Any:
    return kernels.Conv2d(weight, bias, **_fields(problem, *_CONVOLUTION, "winograd"))


def _fields(problem: Problem, *names: str) -> dict[str, Any]:
    return {name: getattr(problem, name) for name in names}


@singledispatch
def _bind(problem: Problem, arrays: Arrays, kernels: ModuleType) -> Any:
    raise AutotuneError(f"{problem.label()}: the bench cannot call the op {problem.op}")


@_bind.register
def _matmul(problem: Matmul, arrays: Arrays, kernels: ModuleType) -> Any:
    a = arrays["a"].mT if problem.transpose_a else arrays["a"]
    b = arrays["b"].mT if problem.transpose_b else arrays["b"]
    return kernels.matmul.bind(a, b, out=ready_output(problem.output()))


@_bind.register
def _linear(problem: Linear, arrays: Arrays, kernels: ModuleType) -> Any:
    layer = kernels.Linear(arrays["weight"], arrays["bias"], activation=problem.activation)
    return layer.bind(arrays["x"], residual=arrays.get("residual"), out=ready_output(problem.output()))


@_bind.register
def _conv2d(problem: Conv2d, arrays: Arrays, kernels: ModuleType) -> Any:
    layer = our_convolution(problem, arrays["weight"], arrays["bias"], kernels)
    return layer.bind(arrays["x"], residual=arrays.get("residual"), out=ready_output(problem.output()))


@_bind.register
def _conv_transpose2d(problem: ConvTranspose2d, arrays: Arrays, kernels: ModuleType) -> Any:
    options = _fields(problem, *_CONVOLUTION, "output_padding")
    layer = kernels.ConvTranspose2d(arrays["weight"], arrays["bias"], **options)
    return layer.bind(arrays["x"], residual=arrays.get("residual"), out=ready_output(problem.output()))


@_bind.register
def _pool(problem: Pool, arrays: Arrays, kernels: ModuleType) -> Any:
    options = _fields(problem, "stride", "padding", "ceil_mode", "layout")
    if problem.op == "avg_pool2d":
        options["count_include_pad"] = problem.count_include_pad
    pool = getattr(kernels, problem.op)
    return pool.bind(arrays["x"], problem.kernel, **options, out=ready_output(problem.output()))


@_bind.register
def _function(problem: Function, arrays: Arrays, kernels: ModuleType) -> Any:
    return getattr(kernels, problem.op).bind(*arrays.values(), out=ready_output(problem.output()))


@_bind.register
def _expression(problem: Expression, arrays: Arrays, kernels: ModuleType) -> Any:
    return getattr(kernels, problem.name).bind(*arrays.values(), out=ready_output(problem.output()))


@_bind.register
def _batchnorm(problem: BatchNorm, arrays: Arrays, kernels: ModuleType) -> Any:
    x, *statistics = arrays.values()
    layer = kernels.BatchNorm(*statistics, activation=problem.activation, layout=problem.layout)
    return layer.bind(x, out=ready_output(problem.output()))


@_bind.register
def _reduction(problem: Mean | Softmax, arrays: Arrays, kernels: ModuleType) -> Any:
    return getattr(kernels, problem.op).bind(arrays["x"], problem.axis, out=ready_output(problem.output()))
