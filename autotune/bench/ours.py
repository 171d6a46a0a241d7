"""Calls a tuned library through `bind`, as a user's inner loop would."""

from types import ModuleType
from typing import Any

from autotune import ops
from autotune.bench.case import Arrays, Form, UnsupportedError
from autotune.bench.integers import is_8_bit
from autotune.bench.peers.operands import factors
from autotune.core.dtypes import PRECISIONS
from autotune.ops import Array, Problem
from autotune.ops.elementwise.conversions import Conversion


def our_form(problem: Problem, arrays: Arrays, out: Array, kernels: ModuleType) -> Form:
    """The form's name says where the variant came from: "tuned", "nearest" or "default"."""
    call = _bind(problem, arrays, out, kernels)
    return Form(call.source, call)


def user_name(problem: Problem) -> str | None:
    """The name of a user's op or expression. It may equal a built-in's name, which it then hides."""
    if isinstance(problem, ops.Expression):
        return problem.name
    return problem.op if isinstance(problem, ops.Custom) else None


def _bind(problem: Problem, arrays: Arrays, out: Array, kernels: ModuleType) -> Any:
    x, *others = operands = list(arrays.values())
    if isinstance(problem, ops.Linear | ops.Conv2d | ops.ConvTranspose2d):
        return our_layer(problem, arrays, kernels).bind(x, residual=arrays.get("residual"), out=out)
    if isinstance(problem, ops.BatchNorm):
        return kernels.BatchNorm(*others, **_fields(problem, "activation layout")).bind(x, out=out)

    function = _function(problem, kernels)
    match problem:
        case ops.Matmul():
            return function.bind(*factors(problem, arrays), out=out)
        case Conversion():
            return function.bind(x, _quant(problem.quant, kernels), out=out)
    if is_8_bit(problem):
        output, *inputs = _quants(problem, kernels)
        function = kernels.quantized(function, inputs=inputs, output=output)
    match problem:
        case ops.Pool():
            options = _fields(problem, "stride padding ceil_mode layout count_include_pad")
            return function.bind(x, problem.kernel, **options, out=out)
        case ops.Softmax():
            return function.bind(x, problem.axis, out=out)
        case ops.Attention():
            return function.bind(*operands[:3], mask=arrays.get("mask"), **problem.keywords(), out=out)
        case ops.GroupNorm():
            return function.bind(x, problem.groups, *others, layout=problem.layout, out=out)
    return function.bind(*operands, **problem.keywords(), out=out)


def our_layer(problem: Problem, arrays: Arrays, kernels: ModuleType) -> Any:
    name = {"linear": "Linear", "conv2d": "Conv2d", "conv_transpose2d": "ConvTranspose2d"}[problem.op]
    options = _fields(problem, "activation stride padding output_padding dilation groups layout precision")
    if not is_8_bit(problem):
        options |= _fields(problem, "winograd")
        kind = getattr(kernels, name)
        if "precision" in options:
            if not hasattr(kind, "_precisions"):  # a library of the first release
                raise UnsupportedError("precision")
            kind = type(name, (kind,), {"_precisions": [*PRECISIONS]})  # also those that only models use
        return kind(arrays["weight"], arrays.get("bias"), **options)
    options |= zip(("output", "input", "residual"), _quants(problem, kernels), strict=False)
    return getattr(kernels, f"Q{name}")(arrays["weight"], arrays["weight_scale"], arrays["bias"], **options)


def _function(problem: Problem, kernels: ModuleType) -> Any:
    name = user_name(problem)
    # A library of the first release has no `builtin`, since none of its built-ins could be hidden.
    namespace = kernels if name else getattr(kernels, "builtin", kernels)
    if function := getattr(namespace, name or problem.op, None):
        return function
    raise UnsupportedError(name or problem.op)


def _fields(problem: Problem, names: str) -> dict[str, Any]:
    """Those of the named fields that the problem has."""
    return {name: getattr(problem, name) for name in names.split() if name in problem.entry()}


def _quants(problem: Any, kernels: ModuleType) -> list[Any]:
    return [_quant(quant, kernels) for quant in (problem.output_quant(), *problem.input_quants())]


def _quant(quant: Any, kernels: ModuleType) -> Any:
    return None if quant.dtype == "float32" else kernels.Quant(quant.scale, quant.zero_point, quant.dtype)
