"""Small float32 graphs. Each gives its outputs, and says which steps it must become."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, numpy_helper

from tests.graph.builder import Builder


class Case(NamedTuple):
    make: Callable
    steps: tuple[str, ...]  # the op of each that calls a kernel; not checked if there are none
    step: float  # of its quantized outputs, where they may be one off

    def build(self):
        builder = Builder(prefix=f"{self.make.__name__}/")
        outputs = self.make(builder)
        return builder.output(*([outputs] if isinstance(outputs, str) else outputs))


CASES: dict[str, Case] = {}


def case(*steps, step=0.0):
    return lambda make: CASES.setdefault(make.__name__, Case(make, steps, step))


@case("conv2d")
def batchnorm_residual_and_activation(b):
    x = b.input(2, 8, 7, 6)
    return b("Relu", b("Add", x, b.batchnorm(b.conv(x, 8, 8, 3), 8)))


@case("conv2d", "conv2d", "conv2d")
def residual_that_is_overwritten(b):
    skip = b.conv(b.input(1, 4, 9, 9), 4, 40)
    return b.conv(b("Add", b.conv(b.input(1, 32, 9, 9), 32, 40, 3), skip), 40, 3)


@case("conv2d", "conv2d", "conv2d")
def residual_that_is_the_input_too(b):
    x = b.conv(b.input(1, 4, 9, 9), 4, 16)
    return b.conv(b("Add", b.conv(x, 16, 16, 3, group=16), x), 16, 3)


@case("conv2d", "conv2d")
def gated_activations(b):
    x = b.conv(b.input(1, 3, 8, 8), 3, 8)
    y = b.conv(b("Mul", b("Sigmoid", x), x), 8, 8, 3, group=8)
    return b("Mul", y, b("HardSigmoid", y, alpha=1 / 6))


@case(*["conv2d"] * 5)
def activations_with_parameters(b):
    def conv():
        return b.conv(x, 3, 5)

    x = b.input(1, 3, 4, 4)
    clips = [b("Clip", conv(), *bounds) for bounds in ((0.0, 6.0), (-0.5, 0.25), ("", 0.5))]
    return *clips, b("LeakyRelu", conv(), alpha=0.2), b("Gelu", conv(), approximate="tanh")


@case("conv2d", "batchnorm", "relu")
def layer_with_several_consumers(b):
    x = b.conv(b.input(1, 3, 4, 4), 3, 5)
    return b("Tanh", b.batchnorm(x, 5)), b("Relu", x), x


@case("conv2d", "add")
def activation_before_the_sum(b):
    x = b.input(1, 5, 4, 4)
    return b("Add", b("Relu", b.conv(x, 5, 5)), x)


@case("conv2d")
def padding_and_constants_by_channel(b):
    x = b.conv(b("Pad", b.input(1, 3, 6, 6), [0, 0, 0, 4, 0, 0, 1, 2]), 3, 5, 3, strides=[2, 1])
    return b("Add", b.values(1, 5, 1, 1), b("Mul", x, b.values(5, 1, 1)))


@case("conv2d", "multiply")
def constant_along_another_axis(b):
    return b("Mul", b.conv(b.input(1, 3, 5, 5), 3, 5), b.values(5))


@case("conv_transpose2d")
def transposed_in_groups(b):
    options = {"group": 2, "strides": [2, 3], "pads": [1, 0, 0, 2], "output_padding": [1, 0]}
    x = b("ConvTranspose", b.input(1, 4, 5, 4), b.values(4, 3, 3, 3), b.values(6), **options)
    return b("Relu", b.batchnorm(x, 6))


@case()
def automatic_padding(b):
    x = b.input(1, 2, 7, 8)
    for mode in ("SAME_UPPER", "SAME_LOWER", "VALID"):
        options = {"auto_pad": mode, "strides": [2, 3]}
        yield b.conv(x, 2, 3, 4, **options)
        yield b("ConvTranspose", x, b.values(2, 3, 3, 4), **options)
        yield from (b(op, x, kernel_shape=[2, 3], **options) for op in ("MaxPool", "AveragePool"))


@case()
def lines_and_volumes(b):
    line, volume = b.input(2, 3, 11), b.input(2, 2, 6, 5, 7)
    yield b("Conv", line, b.values(4, 3, 3), b.values(4), pads=[2, 1], dilations=[2])
    yield b("ConvTranspose", line, b.values(3, 2, 3), strides=[2], output_padding=[1])
    box = {"kernel_shape": [3, 2, 3], "strides": [2, 1, 3], "pads": [1, 0, 2, 0, 1, 1], "ceil_mode": 1}
    for op in ("MaxPool", "AveragePool"):
        yield b(op, line, kernel_shape=[3], strides=[2], pads=[1, 0], ceil_mode=1)
        yield from (b(op, volume, **box), b(f"Global{op}", volume), b(f"Global{op}", line))
    yield from (b.batchnorm(volume, 2), b.batchnorm(line, 3), b.batchnorm(b.input(4, 3), 3))


@case()
def dilated_pools(b):
    x = b.input(1, 3, 9, 12)
    window = {"kernel_shape": [2, 3], "dilations": [3, 2], "strides": [1, 3], "pads": [1, 2, 0, 1]}
    yield b("MaxPool", x, **window, ceil_mode=1)
    yield from (b("AveragePool", x, **window, ceil_mode=1 - each, count_include_pad=each) for each in (0, 1))


@case("linear", "linear")
def products_with_constants(b):
    x = b("Gemm", b.input(6, 4), b.values(5, 6), b.values(5), transA=1, transB=1, alpha=0.5, beta=2.0)
    y = b("Relu", b.batchnorm(x, 5))
    return b("Add", b("Add", b("MatMul", y, b.values(5, 7)), b.values(7)), b.input(4, 7))


@case()
def products_that_broadcast(b):
    for first, second in (((2, 1, 3, 4), (5, 4, 2)), ((4,), (2, 4, 3)), ((2, 3, 4), (4,)), ((4,), (4,))):
        yield b("MatMul", b.input(*first), b.input(*second))
        yield b("MatMul", b.values(*first), b.input(*second))
        yield b("MatMul", b.input(*first), b.values(*second))
    x = b.input(2, 3, 4)
    turned = b("Transpose", x, perm=[0, 2, 1])
    yield from (b("MatMul", x, turned), b("MatMul", turned, x), b("MatMul", b.input(4), b.values(4, 3)))


@case("elementwise")
def chain_of_functions(b):
    x, y = b.input(3, 1, 5), b.input(3, 4, 5)
    return b("Div", b("Sub", -1.5, b("Tanh", b("Mul", x, y))), b("Sub", b.values(5) ** 2 + 1, -0.25))


@case("exp", "add")
def broadcast_operand_is_worked_out_once(b):
    return b("Add", b("Exp", b.input(5)), b.input(4, 5))


@case("layer_norm")
def a_norm_takes_the_sum_before_it(b):
    total = b("Add", b.input(2, 5, 24), b.input(2, 5, 24))
    return b("LayerNormalization", total, b.values(24), b.values(24), epsilon=0.1)


@case("layer_norm", "softmax", "linear")
def a_norm_gives_the_sum_to_its_other_readers(b):
    total = b("Add", b.input(7, 24), b.input(7, 24))
    early, y = b("Softmax", total), b("LayerNormalization", total, b.values(24))
    return early, total, b("Add", b("MatMul", y, b.values(24, 24)), total)


@case()
def norms_over_several_axes_and_with_any_parameters(b):
    x = b.input(2, 3, 4)
    yield b("LayerNormalization", x, b.values(3, 4), b.values(1, 3, 4), axis=1)
    yield b("LayerNormalization", x, b.values(2, 1, 4), b.values(1))
    yield b("LayerNormalization", b("Add", x, b("Exp", x)), b("Relu", b.input(4)))
    yield b("LayerNormalization", b("Add", x, b.input(4)), b.values(4))
    yield b("LayerNormalization", b("Transpose", x), b.values(2))


@case("elementwise", "elementwise")
def long_sum(b):
    return b("Sum", *(b.input(9) for _ in range(15)))


@case()
def scalars_and_infinities(b):
    x = b.input()
    yield from (b("Neg", b("Add", x, np.ones((1, 1), np.float32))), b("ReduceMean", x), b("Relu", x))
    yield b("Clip", b("Min", b.input(4), np.inf), -np.inf, x)
    yield b("Clip", b.input(4), 1.0, -1.0)


@case()
def empty_tensors(b):
    empty, x = b.input(0, 3), b.input(2, 3)
    yield from (b("Add", empty, b.input(1, 3)), b("Transpose", b("Relu", empty)), empty)
    yield from (b("Concat", empty, x, empty, axis=0), b("MatMul", empty, b.values(3, 2)))
    yield b("Gemm", b.input(2, 0), empty, x)


@case()
def outputs_that_no_node_works_out(b):
    x = b.input(2, 3)
    y = b("Relu", x)
    constants = b.constant(b.values(2)), b("Constant", value=numpy_helper.from_array(np.int32([1, 2])))
    return x, y, y, b("Identity", y), b("Flatten", y, axis=0), b("Dropout", x), b("Transpose", y), *constants


@case("relu")
def shapes_are_folded(b):
    x = b("Relu", b.input(2, 3, 4))
    rows = b("Unsqueeze", b("Gather", b("Shape", x), 1), [0])
    return b("Reshape", x, b("Concat", rows, b("Constant", value_ints=[-1]), axis=0))


@case("relu")
def unused_nodes_need_no_support(b):
    x = b.input(3)
    b("Exp", b("Hardmax", x))
    return b("Relu", x)


@case()
def integers_as_they_are(b):
    for dtype in ("int8", "uint8"):
        x, y = b.input(1, 2, 6, 6, dtype=dtype), b.input(6, dtype=dtype)
        yield from (b(op, x, y) for op in ("Sub", "Mul", "Max"))
        yield from (b("MaxPool", x, kernel_shape=[2, 2], pads=[1] * 4), b("Abs", x), b("Transpose", x))
    words = b("Transpose", b.input(9, 20, dtype="int32"))
    yield from (words, b("Cast", words, to=TensorProto.FLOAT), b("Cast", x, to=TensorProto.FLOAT))
