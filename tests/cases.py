"""Awkward problems of every op, and variants to run them with. A new op adds its lines to PROBLEMS."""

import random

import numpy as np

from autotune.ops import (
    FUNCTIONS,
    Attention,
    BatchNorm,
    Conv2d,
    Conversion,
    ConvTranspose2d,
    Expression,
    Function,
    GroupNorm,
    Linear,
    Matmul,
    Mean,
    Norm,
    Pool,
    Reduce,
    Resize,
    Softmax,
)
from autotune.ops.quant import Quant
from autotune.ops.support import support_units

GATE = "where(a < c, a * sigmoid(b) + c, b**2)"


class Extreme(Linear):
    """The largest sums that the types can make."""

    def test_inputs(self, generator):
        x, weight, scale, bias = super().test_inputs(generator)
        x[0], x[1], weight[0], weight[1] = np.iinfo(x.dtype).min, np.iinfo(x.dtype).max, -128, 127
        return [x, weight, scale, bias]


class ExtremeWindows(Conv2d):
    """The same for a convolution of uint8, whose zero point is as far away as can be."""

    def input_quants(self):
        return [Quant("uint8", 2**-6, 0)]

    def test_inputs(self, generator):
        x, weight, scale, bias = super().test_inputs(generator)
        x[0], weight[0], weight[1] = 255, -128, 127
        return [x, weight, scale, bias]


class RarelyClipping(Linear):
    """So few pairs of weights could clip pmaddubsw that packing lists them, at any width."""

    def test_inputs(self, generator):
        *inputs, weight, scale, bias = super().test_inputs(generator)
        weight //= 2
        weight[::5, 6:8], weight[1::7, -2:] = 127, -128
        return [*inputs, weight, scale, bias]


# Most are large enough for two threads and for several cache blocks, and no size fills a tile.
PROBLEMS = [
    Matmul(67, 131, 150),
    Matmul(37, 83, 300, transpose_a=True),
    Matmul(29, 70, 141, batch=3, transpose_b=True),
    Matmul(3, 301, 530),
    Matmul(301, 1, 270),
    Matmul(5, 3, 2, transpose_a=True, transpose_b=True),
    Linear(53, 101, 600, activation="relu", residual=True),
    Linear(1, 333, 515, activation=("leaky_relu", 0.25)),
    Conv2d((2, 13, 11, 19), 37, 3, padding=1, activation="relu6", residual=True),
    Conv2d((1, 33, 35, 3), 21, 7, stride=2, padding=3),
    Conv2d((1, 9, 10, 140), 45, 1, activation=("clip", -20, 9)),
    Conv2d((1, 6, 7, 90), 19, (2, 3), padding=(0, 4, 1, 2), activation="abs"),
    Conv2d((2, 15, 14, 18), 30, 3, stride=(1, 2), padding=2, dilation=2, groups=3, residual=True),
    Conv2d((1, 17, 19, 7), 7, 3, padding=1, groups=7),
    Conv2d((2, 21, 17, 15), 35, 3, stride=(2, 1), padding=1, layout="nchw", residual=True),
    Conv2d((1, 70, 9, 11), 34, 1, layout="nchw", activation="relu"),
    Conv2d((1, 37, 23, 58), 58, 5, stride=2, padding=2, groups=58, activation="silu", residual=True),
    Conv2d((2, 6, 12, 17), 18, (2, 4), padding=3, dilation=2, groups=6, layout="nchw", activation="relu"),
    Conv2d((1, 34, 14, 13), 10, 3, padding=(2, 0), layout="nchw", activation="tanh"),
    Conv2d((2, 70, 13, 11), 34, 1, layout="nchw", activation="silu", residual=True),
    ConvTranspose2d((2, 7, 9, 10), 2, 4, stride=2, padding=1, activation="relu"),
    ConvTranspose2d((2, 9, 11, 34), 21, 4, stride=2, padding=1, activation="relu", residual=True),
    ConvTranspose2d((1, 6, 7, 5), 10, (2, 3), (3, 2), 1, (2, 1), dilation=(1, 2), groups=2, layout="nchw"),
    Pool("max_pool2d", (2, 23, 19, 70), 3, stride=2, padding=1, ceil_mode=True),
    Pool("avg_pool2d", (2, 23, 19, 70), (2, 3), padding=1, count_include_pad=False),
    Pool("avg_pool2d", (1, 10, 14, 15), 7, stride=3, padding=2, ceil_mode=True, layout="nchw"),
    BatchNorm((2, 29, 31, 58), activation="relu"),
    BatchNorm((3, 34, 29, 31), "nchw", activation="gelu"),
    Mean((67, 1301), -1),
    Mean((2, 3, 531, 24), (0, 2)),
    Mean((5, 19, 3, 21, 70), (0, 1, 3)),
    *(Reduce(op, (67, 1301), -1) for op in ("sum", "max", "min", "max_abs")),
    Reduce("sum", (2, 3, 531, 24), (0, 2)),
    Reduce("max", (2, 3, 531, 24), (0, 2)),
    Reduce("min", (5, 19, 3, 21, 70), (0, 1, 3)),
    GroupNorm((2, 35, 37, 90), 6),
    GroupNorm((9, 5, 3), 3),
    GroupNorm((3, 14, 41, 29), 2, "nchw"),
    Resize((2, 9, 11, 37), (20, 17), "bilinear"),
    Resize((2, 5, 19, 23), (7, 50), "bilinear", align_corners=True, layout="nchw"),
    Resize((2, 9, 11, 19), (31, 7)),
    Resize((1, 3, 13, 11), 26, layout="nchw"),
    Attention((2, 3, 53, 19), 301, mask_shape=(2, 1, 1, 301)),
    Attention((1, 6, 75, 40), 139, 2, causal=True),
    Attention((1, 1, 90, 16), 37, mask_shape=(90, 37), causal=True),
    Attention((2, 4, 1, 32), 531, 2),
    Linear(53, 101, 601, activation="relu", residual=True, precision="int16"),
    Linear(1, 70, 4200, precision="int16"),
    Linear(37, 101, 301, activation="gelu", precision="int8"),
    Linear(37, 101, 301, activation="relu", residual=True, precision="int4"),
    Linear(2, 333, 515, activation="silu", precision="int4"),
    Linear(37, 101, 301, residual=True, precision="dynamic_uint8"),
    *(
        Linear(m, 141, 531, activation=function, residual=True, precision=f"{name}_weights")
        for name, few in (("float16", 1), ("bfloat16", 2), ("int8", 3), ("int4", 4))
        for m, function in ((few, "tanh"), (29, "relu"))
    ),
    Conv2d((2, 9, 7, 67), 37, 3, padding=1, activation="relu", residual=True, precision="int16"),
    Conv2d((2, 3, 34, 35), 21, (3, 5), 2, (0, 2, 0, 1), layout="nchw", activation="silu", precision="int16"),
    Conv2d((2, 9, 10, 71), 45, 1, precision="int16"),
    Conv2d((2, 35, 9, 7), 19, 3, padding=1, layout="nchw", residual=True, precision="int8"),
    Conv2d((2, 9, 7, 35), 37, 3, padding=1, activation="gelu", precision="dynamic_uint8"),
    Conv2d((1, 16, 15, 21), 37, 3, stride=2, padding=1, precision="bfloat16_weights"),
    Conv2d((1, 9, 10, 71), 45, 1, precision="float16_weights"),
    Attention((2, 4, 37, 19), 301, 2, mask_shape=(2, 1, 1, 301), causal=True, precision="int16"),
    Attention((1, 3, 75, 40), precision="int16"),
    Softmax((67, 1301)),
    Softmax((2, 21, 1100), 1),
    Norm("layer_norm", (3, 67, 211)),
    Norm("layer_norm", (5, 3)),
    Norm("rms_norm", (67, 1301)),
    Expression("gate", GATE, (211, 331), shapes={"c": (331,)}),
    Function("add", (401, 1031)),
    Function("subtract", (211, 1, 67), (9, 1)),
]
PROBLEMS += [Function(name, (3, 347)) for name in FUNCTIONS]

# Each of these promises the same bytes from every variant, thread count and ISA.
REPRODUCIBLE = [
    Conversion("quantize", (211, 331)),
    Conversion("quantize", (3, 7), "uint8"),
    Conversion("dequantize", (211, 331)),
    Conversion("dequantize", (3, 67), "uint8"),
    Matmul(67, 131, 150, dtype="uint8"),
    Matmul(37, 83, 301, transpose_a=True, other_dtype="uint8", dtype="int8"),
    Matmul(29, 7, 141, batch=3, transpose_b=True, dtype="int8"),
    Linear(53, 101, 603, activation="relu", residual=True, other_dtype="uint8", dtype="int8"),
    RarelyClipping(23, 75, 204, dtype="uint8", out_dtype="float32"),
    Extreme(2, 3, 131071, out_dtype="float32", dtype="int8"),
    Linear(1, 333, 515, dtype="uint8", out_dtype="float32"),
    Conv2d((2, 13, 11, 19), 37, 3, padding=1, activation="relu6", residual=True, dtype="int8"),
    Conv2d((2, 35, 9, 7), 43, 3, padding=(0, 2, 1, 1), layout="nchw", dtype="uint8", residual=True),
    ExtremeWindows((2, 4, 5, 1827), 3, 3, dtype="uint8", out_dtype="float32"),
    Conv2d((1, 33, 35, 3), 21, 7, stride=2, padding=3, dtype="uint8"),
    Conv2d((1, 70, 9, 11), 34, 1, layout="nchw", activation=("clip", -1, 2), out_dtype="uint8", dtype="int8"),
    Conv2d(
        (2, 15, 14, 18), 30, 3, stride=(1, 2), padding=2, dilation=2, groups=3, residual=True, dtype="int8"
    ),
    Conv2d((1, 37, 23, 107), 107, 5, stride=2, padding=2, groups=107, residual=True, dtype="uint8"),
    Conv2d(
        (2, 18, 12, 17),
        54,
        (2, 4),
        padding=3,
        dilation=2,
        groups=18,
        layout="nchw",
        out_dtype="float32",
        dtype="int8",
    ),
    Function("add", (211, 331), dtype="int8"),
    Function("subtract", (211, 1, 67), (9, 1), dtype="uint8", other_dtype="int8"),
    Function("multiply", (2, 23, 19, 70), (2, 1, 1, 70), dtype="int8", other_dtype="uint8"),
    Function("multiply", (70,), (37, 70), dtype="uint8", other_dtype="int8"),
    Function("silu", (211, 331), dtype="int8", out_dtype="uint8"),
    Pool("max_pool2d", (2, 23, 19, 70), 3, stride=2, padding=1, ceil_mode=True, dtype="int8"),
    Pool("max_pool2d", (1, 5, 9, 11), 2, layout="nchw", dtype="uint8", out_dtype="int8"),
]
PROBLEMS += [
    *REPRODUCIBLE,
    Linear(9, 45, 70, activation="gelu", residual=True, dtype="int8"),
    Conv2d((1, 17, 19, 37), 37, 3, padding=1, groups=37, activation="silu", dtype="int8"),
    Expression("cube", "x * x * x", (3, 347), dtype="int8"),
    Function("maximum", (37, 331), (331,), dtype="uint8"),
    Function("clip", (3, 347), (), dtype="int8"),
    Function("tanh", (3, 347), dtype="float32", out_dtype="int8"),
    Expression("gate", GATE, (37, 331), shapes={"c": (331,)}, dtype="int8", out_dtype="float32"),
    Pool("avg_pool2d", (2, 23, 19, 70), (2, 3), padding=1, count_include_pad=False, dtype="int8"),
    Pool("avg_pool2d", (1, 10, 14, 15), 7, stride=3, padding=2, layout="nchw", dtype="uint8"),
    Mean((67, 1301), -1, dtype="uint8"),
    Mean((5, 19, 3, 21, 70), (0, 1, 3), out_dtype="uint8", dtype="int8"),
]


def compiled_units(problem, target):
    """The code that a library has for such a problem without tuning."""
    rows = *problem.defaults(target), *problem.own_defaults(target)
    support = (unit for units in support_units(target.isa).values() for unit in units)
    return {*support, *(row.algorithm.unit(row.variant, target.isa) for row in rows)}


def variants(problem, target, count, fresh=0):
    """The default, each algorithm and kind of k-group, and samples of the space.

    Compiling is what takes time, so only `fresh` samples may need code that a library lacks.
    """
    space, isa, generator = problem.space(target), target.isa, random.Random(problem.label())
    compiled = compiled_units(problem, target)
    kinds = [space.snap({axis: name}) for axis in ("algorithm", "cell") for name in space.axes.get(axis, [])]
    samples = [space.sample(generator) for _ in range(40 * count)]
    cheap = [variant for variant in samples if problem.unit(variant, isa) in compiled]
    chosen = [space.default, *kinds, *cheap[:count], *samples[:fresh]]
    return list({frozenset(variant.items()): variant for variant in chosen}.values())
