"""Nodes whose inputs are given as arrays, so that a test may make them constants or inputs of the model."""

import itertools

import numpy as np
from onnx import TensorProto, numpy_helper

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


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
    yield from (b("CastLike", n, x), b("Constant", value_floats=[1.5]), b("Constant", value_int=3))
    yield from (b("Sqrt", np.float64([2])), b("Concat", n, m, axis=0), b("Pad", n, [5, -1], mode="edge"))
    yield from (
        b("Range", *np.int64([9, -2, -4])),
        b("Range", 0.5, 2.0, 0.4),
        b("Range", *np.int32([3, 1, 1])),
    )
    yield b("ConstantOfShape", [2, 3], value=numpy_helper.from_array(np.int32([7])))
    yield from (
        b("ConstantOfShape", b.constant(np.int64([]))),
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


def before_resize(b):
    x, places = b.values(1, 2, 3, 5), np.int64([[[[2, 0]]]])
    yield from (b("Upsample", x, np.float32([1, 1, 2, 1.5]), mode=mode) for mode in ("nearest", "linear"))
    yield b("Scatter", x, places, b.values(1, 1, 1, 2), axis=3)


def resizing(b):
    x, row = b.values(2, 3, 5, 6), np.float32([[[[1, 2, 3]]]])
    for rule, way in itertools.product(("floor", "ceil", "round_prefer_ceil"), ("half_pixel", "asymmetric")):
        yield b(
            "Resize",
            row,
            "",
            b.constant(np.float32([1, 1, 1, 2])),
            nearest_mode=rule,
            coordinate_transformation_mode=way,
        )
    for way, size in itertools.product(
        ("half_pixel", "pytorch_half_pixel", "align_corners"), ([9, 13], [1, 4])
    ):
        yield b(
            "Resize", x, "", "", b.constant([2, 3, *size]), mode="linear", coordinate_transformation_mode=way
        )
    yield b("Resize", x, "", "", [2, 3, 2, 3], mode="linear", antialias=1)
    yield b("Resize", x, "", "", [2, 3, 8, 9], mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5)
    yield b("Resize", b.values(1, 1, 4, 4, dtype="uint8"), "", np.float32([1, 1, 3, 0.5]))
    for mode, padding, corners in (
        ("linear", "zeros", 0),
        ("nearest", "border", 1),
        ("cubic", "reflection", 0),
    ):
        yield b("GridSample", x, b.values(2, 4, 3, 2), mode=mode, padding_mode=padding, align_corners=corners)
    boxes = np.float32([[0, 0, 4, 3], [1.5, 2, 7, 4.25]])
    yield from (
        b("RoiAlign", x, boxes, [1, 0], output_height=2, output_width=3, sampling_ratio=n) for n in (0, 2)
    )


def layers(b):
    x, cube = b.values(2, 4, 5, 6), b.values(1, 2, 3, 4, 5)
    yield b(
        "Conv",
        x,
        b.values(6, 2, 3, 2),
        b.values(6),
        group=2,
        strides=[2, 1],
        dilations=[1, 2],
        pads=[1, 0, 2, 1],
    )
    yield b(
        "ConvTranspose",
        x,
        b.values(4, 3, 2, 3),
        group=2,
        strides=[2, 3],
        pads=[1, 0, 0, 2],
        output_padding=[1, 0],
    )
    yield from (
        b("Conv", cube, b.values(3, 2, 2, 2, 3), auto_pad="SAME_UPPER"),
        b("ConvTranspose", cube, b.values(2, 1, 2, 2, 2)),
    )
    yield from several(b, 2, "MaxPool", x, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 1, 0, 0])
    yield from (
        b("LpPool", x, kernel_shape=[2, 2], p=3),
        b("LRN", x, size=3, alpha=0.5),
        b("MeanVarianceNormalization", x),
    )
    yield from (b("LpNormalization", x * (x > 1), p=order) for order in (1, 2))
    yield b("GroupNormalization", x, *b.values(2, 4), num_groups=2)
    yield b("BatchNormalization", x, *b.values(3, 4), b.values(4) ** 2 + 1)
    yield from several(b, 3, "LayerNormalization", x, b.values(5, 6), axis=2)
    yield from (
        b("MatMul", *np.int64([[[1, -2], [2**33, 4]]] * 2)),
        *several(b, 3, "DynamicQuantizeLinear", x),
    )
    yield from (
        y for value in (0, -3) for y in several(b, 3, "DynamicQuantizeLinear", np.full(4, value, "f"))
    )
    for equation, shapes in (
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 2, 5)]),
        ("...ij,jk", [(2, 3, 4), (4, 2)]),
        ("iij->j", [(3, 3, 2)]),
        ("i,j,ik->kj", [(3,), (2,), (3, 4)]),
    ):
        yield b("Einsum", *(b.values(*shape) for shape in shapes), equation=equation)


def older_pools(b):
    yield b("GlobalLpPool", b.values(2, 3, 4, 5), p=2)


def picking(b):
    boxes, scores = b.random.uniform(0, 9, (2, 30, 4)).astype("f"), b.random.random((2, 3, 30), "f")
    yield from (b("NonMaxSuppression", boxes, scores, [5], *limits) for limits in ([0.2], [0.1, 0.8]))
    yield from (
        b("NonMaxSuppression", boxes, scores, [50], 0.3, center_point_box=1),
        b("NonZero", scores > 2),
    )
    yield from several(b, 2, "TopK", np.int64([3, 7, 3, 7, 3]), [3])
    yield b("ReverseSequence", scores, [2, 3], batch_axis=0, time_axis=1)
    parts = b("SplitToSequence", scores, b.constant(np.int64(8)), axis=2)
    yield from (b("SequenceAt", parts, b.constant(np.int64(-1))), b("SequenceLength", parts))
    pair = b("SequenceInsert", b("SequenceErase", b("SequenceConstruct", scores, 2 * scores)), -scores)
    yield from (b("ConcatFromSequence", pair, axis=1, new_axis=1), b("SequenceLength", b("SequenceEmpty")))


def signals(b):
    x = b.values(2, 12, 1)
    yield from (b(f"{name}Window", np.int64(9), periodic=0) for name in ("Hann", "Hamming", "Blackman"))
    yield from (
        b("STFT", x, np.int64(2), b.values(8)),
        b("DFT", x, axis=1),
        b("DFT", b.values(1, 8, 2), inverse=1, axis=1),
    )


FAMILIES = {
    shape_arithmetic: 21,
    older_spellings: 9,
    rarer_ops: 21,
    before_resize: 9,
    resizing: 21,
    layers: 21,
    older_pools: 11,
    picking: 21,
    signals: 17,
}
