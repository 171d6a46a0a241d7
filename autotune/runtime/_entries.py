"""A plan as a workload entry: the problem whose winner its plan function would find."""

import importlib
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from ._arrays import DTYPES, Shape
from ._native import check, ffi, lib, read_shape, text
from ._options import PARAMETER_COUNTS

if TYPE_CHECKING:
    from ._plans import Plan

Entry: TypeAlias = dict[str, Any]


class Problem(NamedTuple):
    entry: Entry
    input_bytes: Sequence[int]  # of each array that tuning it takes, weights included


def problem_of(plan: "Plan", family: str, fields: dict[str, Any]) -> Problem | None:
    """None for a user's own op, which runs on its listed shapes only."""
    if family not in _READERS:
        return None
    entry, input_bytes = _READERS[family](family, ffi.new(f"tuned_{family}_desc *", fields), plan.shape)
    entry = {"op": family, **entry}
    if family not in ("quantize", "dequantize"):
        entry["out_dtype"] = plan.dtype.name
    names = ("dtype", "other_dtype", "out_dtype")
    if "dtypes" not in entry and all(entry.get(name, "float32") == "float32" for name in names):
        entry = {name: value for name, value in entry.items() if name not in names}
    return Problem(entry, input_bytes)


def _matmul(family: str, desc: Any, output: Shape) -> Problem:
    a, b = read_shape(desc.a), read_shape(desc.b)
    m, n, k = math.prod(a[-2:-1]), b[-1] if len(b) > 1 else 1, a[-1]
    batch = math.prod(output) // max(m * n, 1)
    entry: Entry = {"m": m, "n": n, "k": k, "batch": batch}
    entry |= {"transpose_a": desc.transpose_a, "transpose_b": desc.transpose_b}
    entry |= {"dtype": _dtype(desc.a_dtype), "other_dtype": _dtype(desc.b_dtype)}
    return Problem(entry, [_bytes((batch, m, k), desc.a_dtype), _bytes((batch, k, n), desc.b_dtype)])


def _layer(family: str, desc: Any, output: Shape) -> Problem:
    layer = ffi.new("tuned_layer_desc *", {"size": ffi.sizeof("tuned_layer_desc")})
    check(lib.tuned_layer_describe(desc.layer, layer))
    x, weight, dtype = read_shape(desc.input), read_shape(layer.weight.shape), layer.input_quant.dtype
    activation = _activation(layer.activation)
    input_bytes = [_bytes(x, dtype), _bytes(weight, dtype)]
    if family == "batchnorm":
        entry = {"shape": x, "layout": _layout(layer.layout), **activation}
        return Problem(entry, [*input_bytes, *[_bytes(weight)] * 3])

    if family == "linear":
        channels = output[-1]
        entry = {"m": math.prod(x[:-1]), "n": channels, "k": x[-1]}
    else:
        channels = output[1 if layer.layout == lib.TUNED_NCHW else 3]
        entry = {"shape": x, "out_channels": channels, "kernel": weight[2:]}
        entry |= {name: tuple(getattr(layer, name)) for name in ("stride", "padding", "dilation")}
        entry |= {"groups": layer.groups, "layout": _layout(layer.layout)}
        if family == "conv2d":
            entry["winograd"] = not layer.forbid_winograd
        else:
            entry["output_padding"] = tuple(layer.output_padding)
    entry |= {**activation, "residual": desc.residual, "dtype": _dtype(dtype)}
    input_bytes += [_bytes((channels,))] * (1 if dtype == lib.TUNED_FLOAT32 else 2)  # bias, and scales
    if desc.residual:
        entry["other_dtype"] = _dtype(layer.residual_quant.dtype)
        input_bytes.append(_bytes(output, layer.residual_quant.dtype))
    return Problem(entry, input_bytes)


def _activation(activation: Any) -> Entry:
    """One that no entry can name is left out. The layer then gets the winner as its nearest."""
    name = text(activation.name) if activation.name else ""
    count = PARAMETER_COUNTS.get(name, 0)
    parameters = [_shortest(value) for value in activation.parameters[0:count]]
    if not name or _function(name)._expr or any(map(math.isnan, parameters)):
        return {}
    return {"activation": (name, *parameters) if parameters else name}


def _elementwise(family: str, desc: Any, output: Shape) -> Problem:
    function = _function(text(desc.function))
    names = function._arguments
    shapes = [read_shape(shape) for shape in desc.inputs[0 : len(names)]]
    dtypes = [
        desc.input_quants[i].dtype if desc.input_quants else lib.TUNED_FLOAT32 for i in range(len(names))
    ]
    if function._expr:
        entry = {"name": function.__name__, "expr": function._expr, "inputs": names, "shape": output}
        entry |= _exceptions("shapes", names, shapes, output)
    else:
        entry = {"op": function.__name__, **dict(zip(("shape", "other_shape"), shapes, strict=False))}
        entry |= _exceptions("shapes", names[2:], shapes[2:], entry.get("other_shape"))
    entry |= dict(zip(("dtype", "other_dtype"), map(_dtype, dtypes), strict=False))
    entry |= _exceptions("dtypes", names[2:], [*map(_dtype, dtypes[2:])], entry.get("other_dtype"))
    return Problem(entry, [*map(_bytes, shapes, dtypes)])


def _exceptions(field: str, names: Sequence[str], values: Sequence[Any], usual: Any) -> Entry:
    table = {name: value for name, value in zip(names, values, strict=True) if value != usual}
    return {field: table} if table else {}


def _pool(family: str, desc: Any, output: Shape) -> Problem:
    options: Entry = {name: tuple(getattr(desc, name)) for name in ("kernel", "stride", "padding")}
    options |= {"ceil_mode": desc.ceil_mode, "layout": _layout(desc.layout)}
    if family == "avg_pool2d":
        options["count_include_pad"] = not desc.exclude_padding
    return _of_one_input(desc, desc.input_quant.dtype, **options)


def _reduction(family: str, desc: Any, output: Shape) -> Problem:
    axes = sorted(axis % desc.input.rank for axis in desc.axes[0 : desc.axis_count])
    return _of_one_input(desc, desc.input_quant.dtype, axis=axes if family == "mean" else axes[0])


def _conversion(family: str, desc: Any, output: Shape) -> Problem:
    dtype = lib.TUNED_FLOAT32 if family == "quantize" else desc.quant.dtype
    return Problem({"shape": output, "dtype": _dtype(desc.quant.dtype)}, [_bytes(output, dtype)])


def _of_one_input(desc: Any, dtype: int, **options: Any) -> Problem:
    shape = read_shape(desc.input)
    return Problem({"shape": shape, **options, "dtype": _dtype(dtype)}, [_bytes(shape, dtype)])


_READERS: dict[str, Callable[[str, Any, Shape], Problem]] = {
    "matmul": _matmul,
    "elementwise": _elementwise,
    **dict.fromkeys(("linear", "conv2d", "conv_transpose2d", "batchnorm"), _layer),
    **dict.fromkeys(("max_pool2d", "avg_pool2d"), _pool),
    **dict.fromkeys(("mean", "softmax"), _reduction),
    **dict.fromkeys(("quantize", "dequantize"), _conversion),
}


def _function(name: str) -> Any:
    return getattr(importlib.import_module("._functions", __package__), name)


def _dtype(dtype: int) -> str:
    return DTYPES[dtype].name


def _layout(layout: int) -> str:
    return "nchw" if layout == lib.TUNED_NCHW else "nhwc"


def _bytes(shape: Shape, dtype: int = lib.TUNED_FLOAT32) -> int:
    return math.prod(shape) * DTYPES[dtype].itemsize


def _shortest(value: float) -> float:
    """0.1 for the float32 that is nearest to it, rather than 0.10000000149011612."""
    short = float(np.format_float_scientific(np.float32(value)))
    return short if np.float32(short) == value else value
