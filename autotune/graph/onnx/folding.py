"""Works out, on constants, the ops that have no reader: mostly the arithmetic on shapes that exporters write.

An op that has a reader is folded through that, by graph/evaluation.py, so it has one meaning only.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from onnx import helper
from onnx.reference import ReferenceEvaluator

from autotune.graph.ir import Tensor
from autotune.graph.onnx.inference import output_types, tensor_of
from autotune.graph.onnx.inputs import dtype_name
from autotune.graph.onnx.readers.context import Context, axis_of
from autotune.ops import Array
from autotune.util.errors import InputError

Fold = Callable[..., Any]  # takes the node, and then the arrays of its inputs

_MOST_FOR_THE_EVALUATOR = 1 << 20  # elements, since some of its ops loop in Python


def _plain(function: Callable[..., Any]) -> Fold:
    return lambda node, *arrays: function(*arrays)


def _constant(node: Context) -> Array:
    ((name, value),) = node.attributes.items()
    dtype = {"value_float": "float32", "value_int": "int64"}.get(name.removesuffix("s"))
    return value.array if isinstance(value, Tensor) else np.array(value, dtype)


def _cast(node: Context, x: Array, like: Array | None = None) -> Array:
    to = dtype_name(node.attributes["to"]) if like is None else like.dtype.name
    # NumPy neither saturates to the small floats nor parses text as ONNX does.
    if to != x.dtype.name and (
        x.dtype.kind in "OSU" or not (np.dtype(to).isbuiltin == 1 or to == "bfloat16")
    ):
        raise InputError(f"a cast of a constant from {x.dtype.name} to {to} is not supported")
    if to == "object":
        raise InputError("a cast of a constant to text is not supported")
    return x.astype(to)


def _slice(node: Context, x: Array, *_: Array) -> Array:
    starts, ends = node.integers(1, "starts") or [], node.integers(2, "ends") or []
    axes, steps = (
        node.integers(3, "axes") or range(len(starts)),
        node.integers(4, "steps") or [1] * len(starts),
    )
    slices = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards, a start before the first element means the first. In Python it means none.
        slices[axis] = slice(max(start, -x.shape[axis]), end, step)
    return x[tuple(slices)]


def _split(node: Context, x: Array, *_: Array) -> list[Array]:
    axis, count = node.attributes.get("axis", 0), node.output_count
    sizes = node.integers(1, "split") or [-(-x.shape[axis] // count)] * count
    return np.split(x, np.cumsum(sizes[:-1], dtype=int), axis)


def _range(node: Context, start: Array, limit: Array, delta: Array) -> Array:
    first, end, step = start.item(), limit.item(), delta.item()
    count = len(range(first, end, step)) if start.dtype.kind == "i" else math.ceil((end - first) / step)
    return np.asarray(np.arange(max(count, 0), dtype=start.dtype) * delta + start)


def _filled(node: Context, shape: Array) -> Array:
    value = node.attributes.get("value", Tensor.constant(0.0)).array
    return np.broadcast_to(value.reshape(()), shape.tolist())


def _reduce(function: Callable[..., Any], node: Context, x: Array, *_: Array) -> Array:
    axes = node.integers(1, "axes")
    along = tuple(axes) if axes else () if node.attributes.get("noop_with_empty_axes") else None
    return np.asarray(function(x, axis=along, keepdims=bool(node.attributes.get("keepdims", 1)))).astype(
        x.dtype
    )


def _argument(function: Callable[..., Any], node: Context, x: Array) -> Array:
    axis, keeps = node.attributes.get("axis", 0), bool(node.attributes.get("keepdims", 1))
    if node.attributes.get("select_last_index"):
        return np.asarray(x.shape[axis] - 1 - function(np.flip(x, axis), axis, keepdims=keeps))
    return np.asarray(function(x, axis, keepdims=keeps))


def _along_rows(function: Callable[[Array, int], Array], node: Context, x: Array) -> Array:
    """Before opset 13, the axis takes all later ones with it."""
    axis = axis_of(node.attributes.get("axis", -1 if node.opset >= 13 else 1), x.ndim)
    rows = x if node.opset >= 13 else x.reshape(*x.shape[:axis], -1)
    return function(rows, axis).astype(x.dtype).reshape(x.shape)


def _hardmax(x: Array, axis: int) -> Array:
    return np.asarray(np.indices(x.shape, sparse=True)[axis] == x.argmax(axis, keepdims=True))


def _log_softmax(x: Array, axis: int) -> Array:
    return np.asarray(x - np.logaddexp.reduce(x, axis, np.float64, keepdims=True))


def _divide(a: Array, b: Array) -> Array:
    """Towards zero, as in C."""
    if not b.all():
        raise InputError("it divides an integer by zero")
    return np.asarray((a - np.fmod(a, b)) // b)


def _clip(node: Context, x: Array, low: Array | None = None, high: Array | None = None) -> Array:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


_UFUNCS = {
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Not": np.logical_not,
    "And": np.logical_and,
    "Or": np.logical_or,
    "Xor": np.logical_xor,
    "BitwiseNot": np.bitwise_not,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Sign": np.sign,
    "IsNaN": np.isnan,
}
_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "Sum": np.sum,
    "Prod": np.prod,
    "Max": np.max,
    "Min": np.min,
    "L1": lambda x, **along: np.sum(np.abs(x), **along),
    "L2": lambda x, **along: np.sqrt(np.sum(np.square(x, dtype=float), **along)),
    "SumSquare": lambda x, **along: np.sum(np.square(x), **along),
    "LogSum": lambda x, **along: np.log(np.sum(x, **along)),
    "LogSumExp": np.logaddexp.reduce,
}

_FOLDS: dict[str, Fold] = {
    **{op: _plain(function) for op, function in _UFUNCS.items()},
    **{f"Reduce{name}": partial(_reduce, function) for name, function in _REDUCTIONS.items()},
    "Constant": _constant,
    "Cast": _cast,
    "CastLike": _cast,
    "Slice": _slice,
    "Split": _split,
    "Range": _range,
    "ConstantOfShape": _filled,
    "Where": _plain(np.where),
    "Tile": lambda node, x, repeats: np.tile(x, repeats.tolist()),
    "Expand": lambda node, x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape.tolist()))),
    "Gather": lambda node, x, indices: np.take(x, indices, node.attributes.get("axis", 0)),
    "Mod": lambda node, a, b: (np.fmod if node.attributes.get("fmod") else np.mod)(a, b),
    "NonZero": lambda node, x: np.array(np.nonzero(x), np.int64),
    "ArgMax": partial(_argument, np.argmax),
    "ArgMin": partial(_argument, np.argmin),
    "Hardmax": partial(_along_rows, _hardmax),
    "LogSoftmax": partial(_along_rows, _log_softmax),
}

# These have readers, which take floats and bytes alone.
_ON_INTEGERS: dict[str, Fold] = {
    **{
        op: _plain(f)
        for op, f in (("Add", np.add), ("Sub", np.subtract), ("Mul", np.multiply), ("Div", _divide))
    },
    **{op: _plain(f) for op, f in (("Neg", np.negative), ("Abs", np.abs))},
    "Min": lambda node, *arrays: reduce(np.minimum, arrays),
    "Max": lambda node, *arrays: reduce(np.maximum, arrays),
    "Relu": lambda node, x: np.maximum(x, 0),
    "Pow": lambda node, a, b: np.power(a, b if (b >= 0).all() else b.astype(float)).astype(a.dtype),
    "Clip": _clip,
}

# The `onnx` package's evaluator has faults, so it gets only the ops on which
# our tests compare it with ONNX Runtime.
EVALUATED = frozenset(
    """Acosh Asinh Atanh BitShift Celu Compress CumSum DepthToSpace Elu EyeLike GatherElements GatherND
    InstanceNormalization IsInf Mish OneHot Resize ScatterElements ScatterND Selu Shrink Softsign SpaceToDepth
    ThresholdedRelu TopK Trilu""".split()  # noqa: SIM905
)

OPS = frozenset({*_FOLDS, *EVALUATED, "Shape", "Size"})

# The size of their results cannot always be inferred, but is at most their input's times its rank.
_BOUNDED = ("Compress", "NonZero", "Slice", "Split")


def applies(op: str, node: Context) -> bool:
    if op in ("Shape", "Size"):
        return True
    given = [x for x in node.inputs[: 1 if op == "CastLike" else None] if x]
    if not all(x.is_constant for x in given):
        return False
    return op in OPS or (op in _ON_INTEGERS and node.input(0).dtype.endswith(("int16", "int32", "int64")))


def fold(op: str, proto: Any, node: Context) -> Sequence[Tensor]:
    if op in ("Shape", "Size"):
        shape = node.input(0).shape[node.attributes.get("start") : node.attributes.get("end")]
        results = [np.array(shape if op == "Shape" else math.prod(shape), np.int64)]
    elif op == "Constant":
        results = [_constant(node)]
    else:
        named = {name: x for name, x in zip(proto.input, node.inputs, strict=True) if x}
        size = _spend(op, proto, node, named)
        if op in EVALUATED:
            results = _evaluate(proto, named, node.opset, size)
        else:
            arrays = [x and (x.array if x.is_constant else np.empty(0, x.dtype)) for x in node.inputs]
            result = (_FOLDS.get(op) or _ON_INTEGERS[op])(node, *arrays)
            results = result if isinstance(result, list) else [result]
    return [Tensor.constant(np.asarray(x), name) for name, x in zip(proto.output, results, strict=False)]


def _spend(op: str, proto: Any, node: Context, named: dict[str, Tensor]) -> int:
    """Takes the results' size from the budget before they are made, and returns the largest size involved."""
    types = output_types(proto, named, {"": node.opset})
    results = [tensor_of(name, types.get(name), {}) for name in filter(None, proto.output)]
    if op in _BOUNDED and not all(results):
        x = node.input(0)
        results = [Tensor("", (len(x.shape), x.size), "int64") if op == "NonZero" else x]
    for result in results:
        if not result:
            raise InputError("its inputs or attributes are malformed, or its result's size cannot be told")
        node.graph.budget.spend(result.shape, result.dtype)
    return max(x.size for x in (*results, *named.values()) if x)


def _evaluate(proto: Any, named: dict[str, Tensor], opset: int, size: int) -> Any:
    if size > _MOST_FOR_THE_EVALUATOR:
        raise InputError(
            f"its constant has {size:,} elements, but the limit for this op is {_MOST_FOR_THE_EVALUATOR:,}"
        )
    # A graph around the node makes the evaluator heed the model's opset.
    node = helper.make_node(proto.op_type, proto.input, proto.output)
    node.attribute.extend(proto.attribute)
    sides = ([helper.make_empty_tensor_value_info(x) for x in names if x] for names in (named, node.output))
    try:
        evaluator: Any = ReferenceEvaluator(helper.make_graph([node], "constant", *sides), opsets={"": opset})
        return evaluator.run(None, {name: x.array for name, x in named.items()})
    except Exception as error:  # the evaluator has no error of its own
        raise InputError(
            f"its constant value cannot be worked out ({' '.join(str(error).split())[:200]})"
        ) from None
