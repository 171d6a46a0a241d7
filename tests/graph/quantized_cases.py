"""Small int8 graphs, which join those of cases.py. They end in integers, or in steps of one."""

import numpy as np
from onnx import TensorProto

from tests.graph.cases import CASES, case

__all__ = ["CASES"]


def quant(dtype, scale=0.043, offset=-7):
    return scale, np.asarray(offset + 128 * (dtype == "uint8"), dtype)


def q(b, x, *options):
    return b("QuantizeLinear", x, *quant(*options))


def dq(b, x, *options):
    return b("DequantizeLinear", x, *quant(*options))


def rounded(b, x, *options):
    return dq(b, q(b, x, *options), *options)


def source(b, dtype, *shape):
    return dq(b, b.input(*shape, dtype=dtype), dtype, 0.021, 5)


def scales(b, count):
    return b.random.uniform(0.001, 0.003, count).astype(np.float32)


def weights(b, *shape, axis=0):
    count = shape[axis]
    values = b.values(*shape, dtype="int8")
    return b("DequantizeLinear", values, scales(b, count), np.zeros(count, np.int8), axis=axis)


def conv(b, x, channels, outputs, kernel=1, group=1):
    bias = b("DequantizeLinear", b.random.integers(-9999, 9999, outputs, np.int32), 1e-4)
    filters = weights(b, outputs, channels // group, kernel, kernel)
    return b("Conv", x, filters, bias, group=group, pads=[kernel // 2] * 4)


def both(*steps, step=1):
    """A case for each of the two types."""

    def register(make):
        for dtype in ("int8", "uint8"):

            def typed(b, dtype=dtype):
                return make(b, dtype)

            typed.__name__ = f"{make.__name__}_{dtype}"
            case(*steps, step=step)(typed)

    return register


@both("conv2d int8", "conv2d int8", "add int8", "mean int8", "max_pool2d int8", "avg_pool2d int8")
def one_dq_with_several_consumers(b, dtype):
    x = source(b, dtype, 1, 16, 9, 9)
    results = [b("Relu", conv(b, x, 16, 24, 3)), b("Clip", conv(b, x, 16, 16, 3, 16), 0.0, 1.0)]
    results += [b("Add", x, source(b, dtype, 1, 16, 9, 9)), b("GlobalAveragePool", x)]
    results += [b(op, x, kernel_shape=[3, 3], pads=[1] * 4) for op in ("MaxPool", "AveragePool")]
    return [q(b, y, dtype) for y in results]


@both("silu int8", step=0)
def roundings_within_a_table(b, dtype):
    x = source(b, dtype, 4, 200)
    return q(b, b("Mul", x, rounded(b, b("Sigmoid", x), dtype, 0.11)), dtype, 0.013)


@both("add int8", "relu int8")
def sum_and_clamp(b, dtype):
    return q(b, b("Relu", b("Add", source(b, dtype, 500), source(b, dtype, 500))), dtype)


@both("multiply int8", "add int8", "add int8")
def gates_and_constants(b, dtype):
    x, constant = source(b, dtype, 1, 9, 5, 5), dq(b, b.values(5, dtype=dtype), dtype)
    results = b("Mul", source(b, dtype, 1, 9, 1, 1), x), b("Add", x, constant), b("Add", b.values(5), x)
    return [q(b, y, dtype) for y in results]


@both("conv2d int8")
def layer_between_movements(b, dtype):
    x = b("Transpose", source(b, dtype, 1, 6, 5, 8), perm=[0, 3, 1, 2])
    y = b("Pad", conv(b, x, 8, 4), [0, 0, 1, 0, 0, 0, 0, 2], 0.5)
    return q(b, b("Flatten", y), dtype)


@both(step=0)
def concatenation_of_other_scales(b, dtype):
    parts = source(b, dtype, 2, 30), b.input(2, 5), b.values(2, 3), dq(b, b.input(2, 9, dtype=dtype), dtype)
    return q(b, b("Concat", *parts, axis=1), dtype)


@both("linear int8", "linear int8", "linear int8", step=0)
def products_with_float_results(b, dtype):
    x = source(b, dtype, 3, 40)
    yield b("Gemm", x, weights(b, 7, 40), b.values(7), transB=1, alpha=0.5)
    yield b("Tanh", b("MatMul", x, weights(b, 40, 7, axis=1)))
    # As a network that was trained with its roundings is exported.
    parameters = scales(b, 7) * 9, np.zeros(7, np.int8)
    integers = b("QuantizeLinear", b.values(7, 40), *parameters, axis=0)
    yield b("MatMul", x, b("Transpose", b("DequantizeLinear", integers, *parameters, axis=0)))


@both("conv2d int8", "linear int8", "linear int8", "add int8", "multiply int8", "sigmoid int8", "mean int8")
def operator_form(b, dtype):
    x, rows = b.input(1, 8, 6, 6, dtype=dtype), b.input(5, 20, dtype=dtype)
    given, wanted = quant(dtype, 0.021, 5), quant(dtype)
    by_channel, bias = (scales(b, 7), np.zeros(7, np.int8)), b.random.integers(-9999, 9999, 7, np.int32)

    def small(*shape):  # ONNX Runtime's sums of larger ones saturate on some CPUs
        return b.values(*shape, dtype="int8") // 2

    yield b("QLinearConv", x, *given, small(7, 8, 3, 3), *by_channel, *wanted, bias, pads=[1] * 4)
    yield b("QLinearMatMul", rows, *given, small(20, 7), *by_channel, *wanted)
    yield b("com.microsoft.QGemm", rows, *given, small(7, 20), *by_channel, bias, *wanted, transB=1)
    for op in ("Add", "Mul"):
        yield b(f"com.microsoft.QLinear{op}", x, *given, b.input(6, dtype=dtype), *wanted, *wanted)
    yield b("com.microsoft.QLinearSigmoid", x, *given, *wanted)
    yield b("com.microsoft.QLinearGlobalAveragePool", x, *given, *wanted)


@both("avg_pool2d int8", "avg_pool2d int8", "relu int8", "dequantize int8", "softmax", "quantize int8")
def pools_concat_and_softmax_in_operator_form(b, dtype):
    # With this scale, no average lies exactly between two steps.
    x, given, wanted = b.input(1, 8, 6, 7, dtype=dtype), quant(dtype, 0.02137, 5), quant(dtype)
    window = {"kernel_shape": [2, 3], "pads": [1] * 4}
    yield b("com.microsoft.QLinearAveragePool", x, *given, *wanted, **window, count_include_pad=1)
    yield b("com.microsoft.QLinearAveragePool", x, *given, *wanted, **window, channels_last=1)
    yield b(
        "com.microsoft.QLinearConcat", *wanted, x, *given, b.input(1, 2, 6, 7, dtype=dtype), *wanted, axis=1
    )
    yield b(
        "com.microsoft.QLinearSoftmax",
        x,
        *given,
        1 / 256,
        np.asarray(np.iinfo(dtype).min, dtype),
        axis=2,
        opset=11,
    )


@both(step=0)
def onnx_runtimes_own_conversions(b, dtype):
    rounded = b("com.microsoft.QuantizeLinear", b.input(3, 5), *quant(dtype))
    return b("com.microsoft.DequantizeLinear", rounded, *quant(dtype))


@both()
def leaky_relu_in_operator_form(b, dtype):
    return b(
        "com.microsoft.QLinearLeakyRelu", b.input(50, dtype=dtype), *quant(dtype), *quant(dtype), alpha=0.3
    )


@both("matmul int8", "matmul int8", "matmul int8", step=0)
def integer_products(b, dtype):
    x, zero_point = b.input(2, 5, 33, dtype=dtype), quant(dtype)[1]
    yield b("MatMulInteger", x, b.values(33, 7, dtype="int8") // 2, zero_point, np.int8(3))
    turned = b("Transpose", b.input(2, 4, 33, dtype=dtype), perm=[0, 2, 1])
    yield b("MatMulInteger", x, turned, zero_point, quant(dtype, 1.0, 100)[1])
    yield b("Cast", b("MatMulInteger", x, b.input(33, 3, dtype=dtype)), to=TensorProto.FLOAT)


@both(step=0)
def scales_by_channel_or_given_with_the_run(b, dtype):
    by_channel = scales(b, 3) * 9, b.values(3, dtype=dtype)
    given = b.input(value=np.asarray(0.02, np.float32)), b.input(dtype=dtype)
    for parameters in (by_channel, given):
        yield b("QuantizeLinear", b.input(2, 3, 9), *parameters)
        yield b("DequantizeLinear", b.input(2, 3, 9, dtype=dtype), *parameters)


@case("dequantize int8", "conv2d", "quantize int8", step=1)
def weights_beyond_int8(b):
    filters = b("DequantizeLinear", b.values(6, 8, 3, 3, dtype="uint8"), 0.001, np.uint8(90))
    return q(b, b("Conv", source(b, "uint8", 1, 8, 6, 6), filters), "uint8")


@case("conv2d int8", step=1)
def unsigned_weights_and_a_dead_channel(b):
    parameters = np.float32([0.002, 0, 0.001]), np.full(3, 128, np.uint8)
    filters = b("DequantizeLinear", b.values(3, 8, 3, 3, dtype="uint8"), *parameters, axis=0)
    return q(b, b("Conv", source(b, "uint8", 1, 8, 6, 6), filters, b.values(3)), "int8")
