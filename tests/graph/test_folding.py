"""A node gives the same answer on constants as on inputs, and that answer is ONNX Runtime's."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from autotune.graph import evaluation
from autotune.graph.onnx import folding
from autotune.graph.onnx.readers import READERS
from tests.graph.builder import Builder, assert_close, folded, run_together
from tests.graph.quantized_cases import CASES
from tests.graph.random_graphs import RandomGraph

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1
UNARY = (
    "Abs Acos Asin Atan Ceil Cos Cosh Erf Exp Floor HardSwish Log Neg Reciprocal Relu Round Sigmoid Sin Sinh"
)
UNARY += " Softplus Sqrt Tan Tanh LeakyRelu HardSigmoid Gelu Swish Identity"


def every_float_op():
    b = Builder(opset=24, prefix="floats/")
    x, y = (b.input(value=b.random.uniform(0.1, 0.9, (2, 3, 4)).astype("f")) for _ in "xy")
    b.output(*(b(op, x) for op in (*UNARY.split(), "GlobalMaxPool", "GlobalAveragePool")))
    b.output(*(b(op, x, y) for op in ("Add", "Sub", "Mul", "Div", "Pow", "PRelu", "Min", "Max", "Mean")))
    return b.output(b("RMSNormalization", x, b.values(4)), b("Squeeze", b("Unsqueeze", x, [1])))


def windows(seed):
    b = Builder(seed=seed, prefix=f"windows{seed}/")
    x, pick = b.input(2, 4, 7, 8), b.random.integers
    kernel = pick(2, 4, 2).tolist()
    window = {"strides": pick(1, 4, 2).tolist(), "pads": pick(0, 2, 4).tolist()}
    pool = {**window, "kernel_shape": kernel, "ceil_mode": seed % 2}
    layer = {**window, "dilations": pick(1, 3, 2).tolist(), "group": 2}
    b.output(b("MaxPool", x, **pool), b("AveragePool", x, **pool, count_include_pad=seed // 2 % 2))
    b.output(b("Conv", x, b.values(6, 2, *kernel), b.values(6), **layer))
    return b.output(b("ConvTranspose", x, b.values(4, 3, *kernel), b.values(6), **layer))


def test_every_op_that_we_read_is_folded_below():
    builders = [every_float_op(), windows(0), *(case.build() for case in CASES.values())]
    ops = {".".join(filter(None, (x.domain, x.op_type))) for b in builders for x in b.nodes}
    assert set(READERS) - ops == set()


@pytest.mark.parametrize("name", CASES)
def test_each_case_gives_the_same_on_constants(name, tmp_path):
    b = CASES[name].build()
    assert_close(folded(b, tmp_path), b.expected(), CASES[name].step)


def test_folding_and_running_agree(tmp_path):
    builders = [every_float_op(), *map(windows, range(12))]
    for b, ran in zip(builders, run_together(tmp_path, builders), strict=True):
        assert_close(folded(b, tmp_path), ran)
        assert_close(ran, b.expected())


@pytest.mark.parametrize("seed", range(8))
def test_random_graphs_give_the_same_on_constants(seed, tmp_path):
    b = RandomGraph(seed, True).build(moves=30)
    assert_close(folded(b, tmp_path), b.expected())


def test_a_pool_with_uneven_padding_and_a_bias_in_groups(tmp_path):
    b, image = Builder(), np.arange(1, 10, dtype=np.float32).reshape(1, 1, 3, 3)
    b.output(b("MaxPool", image, kernel_shape=[3, 3], pads=[1, 0, 1, 0]))
    zeros = np.zeros((1, 2, 1, 1), np.float32)
    b.output(b("ConvTranspose", zeros, b.values(2, 1, 1, 1), np.float32([10, 20]), group=2))
    assert [y.ravel().tolist() for y in folded(b, tmp_path)] == [[6, 9, 9], [10, 20]]


def test_what_is_too_slow_to_fold_runs_in_the_library(tmp_path, monkeypatch):
    monkeypatch.setattr(evaluation, "_MOST_OPERATIONS", 0)
    b = Builder()
    b.output(
        b.conv(b.constant(b.values(1, 3, 4, 4)), 3, 2), b("MatMul", b.values(2, 3, 4), b.values(2, 4, 5))
    )
    assert [problem.op for problem in b.read(tmp_path).counts()] == ["conv2d", "matmul"]
    assert_close(run_together(tmp_path, [b])[0], b.expected())


def several(b, count, op, *inputs, **attributes):
    first = b(op, *inputs, **attributes)
    b.nodes[-1].output.extend(f"{first}.{index}" for index in range(1, count))
    return list(b.nodes[-1].output)


def shape_arithmetic(b):
    x, n, m = b.values(2, 3, 4), np.int64([-7, 7, 2**40 + 1, 0]), np.int64([2, -2, 3, 5])
    yes, no = x > 0, x[0] < 0.5
    yield from (
        b(op, n, m) for op in ["Add", "Sub", "Mul", "Div", "Min", "Max", "Mod", "Equal", "Less", "Greater"]
    )
    yield from (
        b(op, n, m) for op in ["LessOrEqual", "GreaterOrEqual", "BitwiseAnd", "BitwiseOr", "BitwiseXor"]
    )
    yield from (b(op, n) for op in ("Neg", "Abs", "Sign", "BitwiseNot", "NonZero", "Size"))
    yield from (b("Pow", m, np.int64(3)), b("Clip", n, "", np.int64(3)), b("Mod", x, x[0], fmod=1))
    yield from (b(op, yes, no) for op in ("And", "Or", "Xor"))
    yield from (
        b("Not", yes),
        b("Where", no, x, 2.0),
        b("IsNaN", b("Log", x)),
        b("Shape", x, start=-2, end=9),
    )
    yield from (b("Cast", 3 * x, to=to) for to in (TensorProto.INT64, TensorProto.BOOL, TensorProto.FLOAT16))
    yield from (b("CastLike", n, b.input(1)), b("Constant", value_floats=[1.5]), b("Constant", value_int=3))
    yield from (b("Sqrt", np.float64([2])), b("Concat", n, m, axis=0), b("Pad", n, [5, -1], mode="edge"))
    yield from (
        b("Range", *np.int64([9, -2, -4])),
        b("Range", 0.5, 2.0, 0.4),
        b("Range", *np.int32([3, 1, 1])),
    )
    yield b("ConstantOfShape", [2, 3], value=numpy_helper.from_array(np.int32([7])))
    yield from (
        b("ConstantOfShape", np.int64([])),
        b("Expand", x[:, :1], [2, 1, 5, 1]),
        b("Tile", x, [1, 2, 3]),
    )
    yield from (b("Gather", x, [[-1, 0]], axis=1), b("Gather", n, np.int64(-3)))
    for start, end, step in ((-1, INT64_MIN, -2), (1, INT64_MAX, 2), (-9, -99, -1), (9, 0, -1), (3, 1, 1)):
        yield b("Slice", x, [start], [end], [-1], [step])
    yield from (
        *several(b, 2, "Split", x, [1, 3], axis=-1),
        *several(b, 2, "Split", x, axis=1, num_outputs=2),
    )
    for name in ("Sum", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"):
        yield from (b(f"Reduce{name}", x * x, [-1, 0], keepdims=0), b(f"Reduce{name}", x * x))
    yield from (b("ReduceSum", x, noop_with_empty_axes=1), b("ReduceProd", m))
    for op, last in itertools.product(("ArgMax", "ArgMin"), (0, 1)):
        yield b(op, np.round(x), axis=-1, keepdims=last, select_last_index=last)
    yield from (b(op, 50 * x, axis=1) for op in ("Hardmax", "LogSoftmax"))


def older_spellings(b):
    x = b.values(2, 3, 4)
    yield from (b("Hardmax", x), b("LogSoftmax", x), b("Slice", x, starts=[1], ends=[99], axes=[2]))
    yield from (b("ReduceSum", x, axes=[1]), *several(b, 2, "Split", x, axis=2, split=[3, 1]))


def rarer_ops(b):
    x, places = b.values(2, 4, 4, 6), np.int64([[1, -1], [0, 2]])
    yield from (b(op, x) for op in ("Asinh", "Mish", "Softsign", "Selu", "IsInf"))
    yield from (b(op, x, alpha=0.5) for op in ("Celu", "Elu", "Selu", "ThresholdedRelu"))
    yield from (b("Acosh", 1 + x * x), b("Atanh", x / 9), b("Shrink", x, bias=0.25, lambd=0.75))
    yield from (b("BitShift", np.uint8([129]), np.uint8([1]), direction=way) for way in ("LEFT", "RIGHT"))
    yield from (b("Compress", x, np.array([False, True]), axis=1), b("EyeLike", x[0, 0], k=1))
    for one, other in itertools.product((0, 1), repeat=2):
        yield from (
            b("CumSum", x, np.int64(-2), exclusive=one, reverse=other),
            b("Trilu", x, np.int64(-one), upper=other),
        )
        yield from several(b, 2, "TopK", np.round(x), [3], axis=-1 - one, largest=other)
    yield from (b("DepthToSpace", x, blocksize=2, mode=mode) for mode in ("DCR", "CRD"))
    yield from (
        b("SpaceToDepth", x, blocksize=2),
        b("InstanceNormalization", x, *b.values(2, 4), epsilon=0.1),
    )
    yield from (b("GatherElements", x[0, 0, :2], places, axis=1), b("GatherND", x, places))
    yield from (
        b("GatherND", x, places, batch_dims=1),
        b("OneHot", places, np.int64(3), np.float32([2, 5]), axis=1),
    )
    for how in ("none", "add", "max"):
        yield b("ScatterElements", x[0, 0], places, b.values(2, 2), axis=1, reduction=how)
        yield b("ScatterND", x, places, b.values(2, 4, 6), reduction=how)
    for mode, way in itertools.product(
        ("nearest", "linear", "cubic"), ("half_pixel", "align_corners", "asymmetric")
    ):
        options = {"mode": mode, "coordinate_transformation_mode": way}
        yield b("Resize", x[:1, :1], "", "", [1, 1, 7, 5], **options)
        yield b("Resize", x[:1, :1], "", np.float32([1, 1, 2, 0.5]), **options)


FAMILIES = {shape_arithmetic: 21, older_spellings: 9, rarer_ops: 21}


@pytest.mark.parametrize(("family", "opset"), FAMILIES.items())
def test_ops_without_a_reader_are_folded_as_onnx_runtime_runs_them(family, opset, tmp_path):
    b = Builder(opset)
    b.output(*family(b))
    producers = {name: node for node in b.nodes for name in node.output}
    for name, ours, theirs in zip(b.outputs, folded(b, tmp_path), b.expected(), strict=True):
        about = helper.printable_node(producers[name])
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), about
        slack = 1e-5 * (ours.dtype.kind == "f")
        np.testing.assert_allclose(1 * ours, 1 * theirs, rtol=slack, atol=slack, err_msg=about)


def test_every_op_without_a_reader_is_among_those():
    b = Builder()
    for family in FAMILIES:
        b.output(*family(b))
    assert folding.OPS - {node.op_type for node in b.nodes} == set()
