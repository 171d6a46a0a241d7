"""Q and DQ. An op in operator form is spelled as DQ, float32 and Q, so the same passes serve both."""

from functools import partial

import numpy as np

from autotune.errors import InputError
from autotune.graph.ir import Integers, Tensor
from autotune.graph.readers import layers, pointwise
from autotune.graph.readers.context import Context, Reader, axis_of
from autotune.ops import Array
from autotune.ops.quantized import BYTE_TYPES, Quant

_ONNX_TYPES = {1: "float32", 2: "uint8", 3: "int8", 6: "int32"}


def _sole(values: Array, what: str) -> Array:
    if not values.size or (values != values.flat[0]).any():
        raise InputError(f"its {what} differs by channel, which only constant weights may")
    return np.asarray(values.flat[0])


def _quant(node: Context, scale_index: int, dtype: str) -> Quant:
    """From the scale at that input, and the zero point after it."""
    if dtype not in BYTE_TYPES:
        raise InputError(f"it works on {dtype}, but only int8 and uint8 are supported")
    node.floats(scale_index)
    scale = float(_sole(node.constant(scale_index, "scale"), "scale"))
    if not 0 < scale < np.inf:
        raise InputError(f"its scale is {scale}, expected a positive and finite number")
    return Quant(dtype, scale, _zero_point(node, scale_index + 1, dtype))


def _zero_point(node: Context, index: int, dtype: str) -> int:
    if not (given := node.optional(index)):
        return 0
    if given.dtype != dtype:
        raise InputError(f"its zero point is {given.dtype}, but its data is {dtype}")
    return int(_sole(node.constant(index, "zero point"), "zero point"))


def _quantize(node: Context, x: Tensor, scale_index: int, usual: str = "uint8") -> Tensor:
    zero_point = node.optional(scale_index + 1)
    quant = _quant(node, scale_index, zero_point.dtype if zero_point else usual)
    return node.add("quantize", [x], x.shape, dtype=quant.dtype, quant=quant)


def _dequantize(node: Context, index: int, axis: int = 1) -> Tensor:
    x = node.input(index)
    if x.value is None and x.dtype == "int32" and not _zero_point(node, index + 2, x.dtype):
        factor = float(_sole(node.constant(index + 1, "scale"), "scale"))
        return node.apply("multiply", node.add("cast", [x], x.shape, dtype="float32"), factor)
    if x.value is None:
        return node.add("dequantize", [x], x.shape, dtype="float32", quant=_quant(node, index + 1, x.dtype))
    if x.value.dtype.kind not in "iu" or node.attributes.get("block_size"):
        raise InputError(f"it works on {x.dtype} or on blocks, which is not supported")

    def along_axis(values: Array) -> Array:
        after = len(x.shape) - 1 - axis_of(axis, len(x.shape)) if values.size > 1 else 0
        return values.reshape(-1, *[1] * after) if values.size > 1 else values.reshape(())

    node.floats(index + 1)
    scale = along_axis(node.constant(index + 1, "scale"))
    zero_point = along_axis(
        node.constant(index + 2, "zero point") if node.optional(index + 2) else np.zeros((), int)
    )
    result = Tensor.constant(np.asarray((x.value.astype(np.int64) - zero_point).astype(np.float32) * scale))
    result.integers = Integers(x.value, scale, zero_point)
    return result


def quantize(node: Context) -> Tensor:
    return _quantize(
        node, node.floats(0), 1, _ONNX_TYPES.get(node.attributes.get("output_dtype") or 2, "another type")
    )


def dequantize(node: Context) -> Tensor:
    return _dequantize(node, 0, node.attributes.get("axis", 1))


def as_if_floats(read: Reader, node: Context) -> Tensor:
    """For an op that picks among its input's values, and so takes bytes too."""
    x = node.input(0)
    if x.dtype not in BYTE_TYPES:
        return read(node)
    result = read(
        node.with_inputs(node.add("dequantize", [x], x.shape, dtype="float32", quant=Quant(x.dtype)))
    )
    return node.add("quantize", [result], result.shape, dtype=x.dtype, quant=Quant(x.dtype))


def cast(node: Context) -> Tensor:
    x, to = node.input(0), _ONNX_TYPES.get(node.attributes["to"])
    if to == x.dtype:
        return x
    if to != "float32" or x.dtype not in _ONNX_TYPES.values():
        raise InputError("only casts from int8, uint8 and int32 to float32 are supported")
    if x.dtype == "int32":
        return node.add("cast", [x], x.shape, dtype="float32")
    return node.add("dequantize", [x], x.shape, dtype="float32", quant=Quant(x.dtype))


def _bias(node: Context, index: int, factor: float = 1.0) -> Tensor | None:
    """It counts in units of the scales at inputs 1 and 4."""
    if not node.optional(index):
        return None
    unit = node.constant(1, "scale").astype(np.float64).reshape(()) * node.constant(4, "scale").reshape(-1)
    return Tensor.constant((node.constant(index, "bias") * unit * factor).astype(np.float32))


def qlinear_conv(node: Context) -> Tensor:
    floats = node.with_inputs(_dequantize(node, 0), _dequantize(node, 3, axis=0), _bias(node, 8))
    return _quantize(node, layers.conv(floats), 6)


def qlinear_matmul(node: Context) -> Tensor:
    return _quantize(
        node, layers.matmul(node.with_inputs(_dequantize(node, 0, -2), _dequantize(node, 3, -1))), 6
    )


def qgemm(node: Context) -> Tensor:
    weights = _dequantize(node, 3, axis=0 if node.attributes.get("transB") else 1)
    bias = _bias(node, 6, node.attributes.get("alpha", 1.0))
    product = layers.gemm(node.with_inputs(_dequantize(node, 0), weights, bias))
    return _quantize(node, product, 7, node.input(0).dtype) if node.optional(7) else product


def _qlinear_pointwise(op: str, arity: int, node: Context) -> Tensor:
    floats = node.with_inputs(*(_dequantize(node, 3 * index) for index in range(arity)))
    return _quantize(node, pointwise.READERS[op](floats), 3 * arity, node.input(0).dtype)


def qlinear_global_average(node: Context) -> Tensor:
    x = _dequantize(node, 0)
    axes = list(
        range(1, len(x.shape) - 1) if node.attributes.get("channels_last") else range(2, len(x.shape))
    )
    mean = node.add(
        "mean", [x], [1 if axis in axes else size for axis, size in enumerate(x.shape)], axes=axes
    )
    return _quantize(node, mean, 3, node.input(0).dtype)


def matmul_integer(node: Context) -> Tensor:
    a, b = node.input(0), node.input(1)
    if a.dtype not in BYTE_TYPES or b.dtype not in BYTE_TYPES:
        raise InputError(f"it works on {a.dtype} and {b.dtype}, but only int8 and uint8 are supported")
    zero_points = {
        "a_zero_point": _zero_point(node, 2, a.dtype),
        "b_zero_point": _zero_point(node, 3, b.dtype),
    }
    return node.add(
        "matmul", [a, b], layers.product_shape(a.shape, b.shape), dtype="int32", zero_points=zero_points
    )


READERS: dict[str, Reader] = {
    "QuantizeLinear": quantize,
    "DequantizeLinear": dequantize,
    "Cast": cast,
    "QLinearConv": qlinear_conv,
    "QLinearMatMul": qlinear_matmul,
    "MatMulInteger": matmul_integer,
    "com.microsoft.QuantizeLinear": quantize,
    "com.microsoft.DequantizeLinear": dequantize,
    "com.microsoft.QGemm": qgemm,
    "com.microsoft.QLinearGlobalAveragePool": qlinear_global_average,
    **{
        f"com.microsoft.QLinear{op}": partial(_qlinear_pointwise, op, arity)
        for op, arity in (("Add", 2), ("Mul", 2), ("Sigmoid", 1), ("LeakyRelu", 1))
    },
}
