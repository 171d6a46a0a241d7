"""A tuned library as a contestant: through `bind`, as a user's inner loop would call it."""

from functools import singledispatch
from types import ModuleType
from typing import Any

from autotune.bench.case import Arrays, Form, ready_output
from autotune.ops import (
    Array,
    BatchNorm,
    Conv2d,
    ConvTranspose2d,
    Custom,
    Expression,
    Function,
    Linear,
    Matmul,
    Mean,
    Pool,
    Problem,
    Softmax,
)
from autotune.ops.quantized import Conversion, QConv2d, QLinear, Quant, Quantized
from autotune.util.errors import AutotuneError

_CONVOLUTION = ("stride", "padding", "dilation", "groups", "activation", "layout")


def our_form(problem: Problem, arrays: Arrays, kernels: ModuleType) -> Form:
    call = _bind(problem, arrays, kernels)
    return Form(call.source, call)


def our_convolution(problem: Conv2d, weight: Array, bias: Array | None, kernels: ModuleType) -> Any:
    return kernels.Conv2d(weight, bias, **_fields(problem, *_CONVOLUTION, "winograd"))


def _fields(problem: Problem, *names: str) -> dict[str, Any]:
    return {name: getattr(problem, name) for name in names}


def _quant(quant: Quant, kernels: ModuleType) -> Any:
    return None if quant.dtype == "float32" else kernels.Quant(quant.scale, quant.zero_point, quant.dtype)


def _function_named(name: str, problem: Problem, kernels: ModuleType) -> Any:
    function = getattr(kernels, name)
    if not isinstance(problem, Quantized):
        return function
    inputs = [_quant(quant, kernels) for quant in problem.input_quants()]
    return kernels.quantized(function, inputs=inputs, output=_quant(problem.output_quant(), kernels))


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
def _quantized_layer(problem: QLinear | QConv2d, arrays: Arrays, kernels: ModuleType) -> Any:
    quants = zip(
        ("output", "input", "residual"), (problem.output_quant(), *problem.input_quants()), strict=False
    )
    options = {name: _quant(quant, kernels) for name, quant in quants}
    constants = arrays["weight"], arrays["weight_scale"], arrays["bias"]
    if isinstance(problem, QConv2d):
        layer = kernels.QConv2d(*constants, **options, **_fields(problem, *_CONVOLUTION))
    else:
        layer = kernels.QLinear(*constants, **options, activation=problem.activation)
    return layer.bind(arrays["x"], residual=arrays.get("residual"), out=ready_output(problem.output()))


@_bind.register
def _conversion(problem: Conversion, arrays: Arrays, kernels: ModuleType) -> Any:
    convert = getattr(kernels, problem.op)
    return convert.bind(arrays["x"], _quant(problem.quant, kernels), out=ready_output(problem.output()))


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
    pool = _function_named(problem.op, problem, kernels)
    return pool.bind(arrays["x"], problem.kernel, **options, out=ready_output(problem.output()))


@_bind.register
def _function(problem: Function, arrays: Arrays, kernels: ModuleType) -> Any:
    return _function_named(problem.op, problem, kernels).bind(
        *arrays.values(), out=ready_output(problem.output())
    )


@_bind.register
def _expression(problem: Expression, arrays: Arrays, kernels: ModuleType) -> Any:
    return _function_named(problem.name, problem, kernels).bind(
        *arrays.values(), out=ready_output(problem.output())
    )


@_bind.register
def _custom(problem: Custom, arrays: Arrays, kernels: ModuleType) -> Any:
    function = getattr(kernels, problem.op)
    return function.bind(*arrays.values(), out=ready_output(problem.output()), **problem.keywords)


@_bind.register
def _batchnorm(problem: BatchNorm, arrays: Arrays, kernels: ModuleType) -> Any:
    x, *statistics = arrays.values()
    layer = kernels.BatchNorm(*statistics, activation=problem.activation, layout=problem.layout)
    return layer.bind(x, out=ready_output(problem.output()))


@_bind.register
def _reduction(problem: Mean | Softmax, arrays: Arrays, kernels: ModuleType) -> Any:
    return _function_named(problem.op, problem, kernels).bind(
        arrays["x"], problem.axis, out=ready_output(problem.output())
    )
