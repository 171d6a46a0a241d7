"""What each node means, in NumPy. Kernels are given by the references that verify them.

It folds constants while a model is read, and is what the finished library is compared with.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autotune.graph import selection
from autotune.graph.ir import Node
from autotune.graph.scalars import SCALARS, cast
from autotune.ops import FUNCTIONS, Array, Problem
from autotune.ops.gemm.precision import rounded_input
from autotune.ops.norm.group_norm import group_normalized
from autotune.ops.norm.norm import NORMS, normalized
from autotune.ops.reduce.axes import REDUCTIONS
from autotune.util.errors import InputError
from autotune.workload.entry import problem_from_entry

# References work in float64 and are slow. Anything larger is left to the kernels, at run time.
_MOST_ELEMENTS = 1 << 24
_MOST_OPERATIONS = 1 << 32
_MOST_TAPS = 1 << 12

_CHUNK = 1 << 16  # elements
_WINDOWS = ("conv2d", "conv_transpose2d", "max_pool2d", "avg_pool2d")


def compute(node: Node, *arrays: Array) -> list[Array]:
    """The outputs of a node whose sizes are all numbers."""
    if all(y.size == 0 for y in node.outputs):
        return [np.zeros(y.shape, y.dtype) for y in node.outputs]
    if function := _elementwise(node):
        return [_in_chunks(function, arrays, node.output.dtype)]
    if node.op in MOVES:
        return [np.asarray(MOVES[node.op](node, *arrays))]
    if node.op in LOOPS:
        results = LOOPS[node.op](node, *arrays)
    else:
        results = _KERNELS[node.op](node, *(array.astype(np.float64) for array in arrays))
    return [
        np.asarray(array).astype(y.dtype, copy=False).reshape(y.shape)
        for array, y in zip(results if node.more_outputs else [results], node.outputs, strict=True)
    ]


def is_quick(node: Node) -> bool:
    """Whether `compute` takes little enough time and memory to be done while reading."""
    if node.op in MOVES or node.op in ("map", "iota", "wrap_indices") or _elementwise(node):
        return True
    sizes = [int(x.size) for x in (*node.inputs, node.output)]
    if max(sizes) > _MOST_ELEMENTS or node.op in ("random", "custom"):
        return False
    if node.op in ("matmul", "linear"):
        return 2 * sizes[-1] * int(node.inputs[0].shape[-1]) <= _MOST_OPERATIONS
    if node.op in ("nms", "scatter"):  # these loop in Python
        return sizes[1] <= _CHUNK >> 4
    return node.op not in _WINDOWS or not _is_slow_window(node)


def _elementwise(node: Node) -> Callable[..., Any] | None:
    if node.op in ("quantize", "dequantize"):
        quant = node.options["quant"]
        return quant.round if node.op == "quantize" else quant.dequantize  # type: ignore[no-any-return]
    return FUNCTIONS[node.op].reference if node.op in FUNCTIONS else None


def _in_chunks(function: Callable[..., Any], arrays: tuple[Array, ...], dtype: str) -> Array:
    """So that the temporaries in float64 stay small."""
    flags: list[Any] = [*[["readonly"]] * len(arrays), ["writeonly", "allocate"]]
    dtypes = [*["float64"] * len(arrays), dtype]
    with np.nditer(
        [*arrays, None],
        ["external_loop", "buffered", "zerosize_ok"],
        flags,
        dtypes,
        "C",
        "unsafe",
        buffersize=_CHUNK,
    ) as chunks:
        for *operands, out in chunks:
            out[...] = function(*operands)
        return np.asarray(chunks.operands[-1])


# ---- Nodes that move data. These take arrays of symbolic sizes too. ----


def _slice(node: Node, x: Any) -> Any:
    """Each axis has a start and a step, and the output's shape gives the counts."""
    parts = zip(node.options["starts"], node.options["steps"], strict=True)
    stepped = x[(*(slice(start, None, step) for start, step in parts), ...)]
    return stepped[(*map(slice, node.output.shape), ...)]


def _unfold(node: Node, x: Array) -> Any:
    """The windows along an axis. Their taps become a new last axis."""
    axis, step, dilation = (node.options[name] for name in ("axis", "step", "dilation"))
    windows = sliding_window_view(x, (node.output.shape[-1] - 1) * dilation + 1, axis)[..., ::dilation]
    return windows[(*[slice(None)] * axis, slice(0, node.output.shape[axis] * step, step))]


def _pad(node: Node, x: Array, fill: Array | None = None) -> Any:
    widths, mode = node.options["widths"], node.options["mode"]
    if not x.ndim:
        return x
    kept = x[tuple(slice(max(-before, 0), after if after < 0 else None) for before, after in widths)]
    added = [(max(before, 0), max(after, 0)) for before, after in widths]
    if mode != "constant":
        return np.pad(kept, added, mode)
    return np.pad(kept, added, constant_values=node.options["fill"] if fill is None else fill)


def _wrapped(indices: Array, size: int) -> Array:
    if (outside := indices[(indices < -size) | (indices >= size)]).size:
        raise InputError(f"the index {outside[0]} is out of range for a size of {size}")
    return np.where(indices < 0, indices + size, indices)


MOVES: dict[str, Any] = {
    "identity": lambda node, x: x,
    "reshape": lambda node, x: x.reshape(node.output.shape),
    "transpose": lambda node, x: x.transpose(node.options["axes"]),
    "expand": lambda node, x: np.broadcast_to(x, node.output.shape),
    "slice": _slice,
    "unfold": _unfold,
    "concat": lambda node, *parts: np.concatenate(parts, node.options["axis"]),
    "pad": _pad,
    # Along one axis, by a list of indices.
    "gather": lambda node, x, i: x.take(_wrapped(i, x.shape[node.options["axis"]]), node.options["axis"]),
}


# ---- Nodes that plain C loops run, on any type ----


def _map(node: Node, *arrays: Array) -> Any:
    scalar = SCALARS[node.options["function"]]
    if scalar.divides and "int" in node.output.dtype and not arrays[1].all():
        raise InputError("it divides an integer by zero")
    return cast(arrays[0], node.output.dtype) if scalar.compute is cast else scalar.compute(*arrays)


def _scatter(node: Node, x: Array, indices: Array, updates: Array) -> Array:
    """Combines some rows of a matrix with those of the updates, in order."""
    result, function = x.copy(), SCALARS[node.options["function"]].compute
    for index, update in zip(_wrapped(indices, len(x)), updates, strict=True):
        result[index] = function(result[index], update)
    return result


def _fold(node: Node, x: Array) -> Any:
    function = getattr(np, node.options["function"])
    return function.reduce(x, tuple(node.options["axes"]), x.dtype, initial=node.options["initial"].item())


LOOPS: dict[str, Callable[..., Any]] = {
    "map": _map,
    "fold": _fold,
    "scan": lambda node, x: getattr(np, node.options["function"]).accumulate(
        x, node.options["axis"], x.dtype
    ),
    "iota": lambda node: np.arange(node.output.shape[0]),
    "sizes": lambda node: from_sizes(np.array(node.options["values"], np.int64), node.output.dtype),
    "wrap_indices": lambda node, indices: _wrapped(indices, node.options["size"]),
    "scatter": _scatter,
    "top_k": lambda node, x: selection.top_k(x, node.output.shape[-1], node.options["largest"]),
    "nonzero": lambda node, x: selection.nonzero(x),
    "nms": lambda node, *arrays: selection.suppress(node.output.shape[0], *arrays),
    "random": lambda node: np.random.default_rng(0).random(node.output.shape),
    "custom": lambda node, *arrays: node.options["problem"].reference(*arrays),
}


def from_sizes(numbers: Array, dtype: str) -> Array:
    return numbers.astype(np.uint32).view(np.float32) if dtype == "float32" else numbers.astype(dtype)


# ---- Nodes that tuned kernels run ----


def _window_problem(node: Node) -> Problem:
    entry = {"op": node.op, **node.options, "shape": node.inputs[0].shape, "layout": "nchw"}
    return problem_from_entry(entry | ({"out_channels": node.output.shape[1]} if node.weights else {}))


def _on_images(node: Node, x: Array) -> Array:
    weights = (node.weights.weight.array, node.weights.bias) if node.weights else ()
    return _window_problem(node).reference(x, *weights)


def _is_slow_window(node: Node) -> bool:
    """A window's reference pads the image, and then goes over it once for each tap."""
    problem: Any = _window_problem(node)
    window, shape = problem.window, problem.shape
    taps = window.kernel[0] * window.kernel[1]
    height, width = (shape[2 + axis] + sum(window.padding[axis::2]) + window.span(axis) for axis in (0, 1))
    padded = shape[0] * shape[1] * height * width
    if taps > _MOST_TAPS or padded > _MOST_ELEMENTS or taps * padded > _MOST_OPERATIONS // 8:
        return True
    return bool(problem.flops() > _MOST_OPERATIONS or problem.bytes() > 12 * _MOST_ELEMENTS)


def _linear(node: Node, x: Array) -> Array:
    """A few outputs at a time, since the weights may be large."""
    assert node.weights
    weight, rows = node.weights.weight, x.reshape(-1, x.shape[-1])
    rows, step = (
        rounded_input(rows, node.options.get("precision", "float32")),
        max(1, 64 * _CHUNK // x.shape[-1]),
    )
    parts = (slice(i, i + step) for i in range(0, int(weight.shape[0]), step))
    blocks = (
        weight.integers.rows(part).dequantized() if weight.integers else weight.array[part] for part in parts
    )
    return np.asarray(
        np.concatenate([rows @ block.astype(float).T for block in blocks], 1) + node.weights.bias
    )


def _matmul(node: Node, a: Array, b: Array) -> Array:
    zero_points = node.options.get("zero_points", {})
    return np.asarray((a - zero_points.get("a_zero_point", 0)) @ (b - zero_points.get("b_zero_point", 0)))


def _softmax(node: Node, x: Array) -> Array:
    powers = np.exp(x - x.max(node.options["axis"], keepdims=True))
    return np.asarray(powers / powers.sum(node.options["axis"], keepdims=True))


def _batchnorm(node: Node, x: Array) -> Array:
    arrays, by_channel = node.options["arrays"], (-1, *[1] * (x.ndim - 2))
    mean, var, weight, bias = (
        arrays[k].astype(float).reshape(by_channel) for k in ("mean", "var", "weight", "bias")
    )
    return np.asarray((x - mean) * (weight / np.sqrt(var + node.options["eps"])) + bias)


def _norm(node: Node, x: Array, *parameters: Array) -> Array:
    given = dict(zip(node.options["operands"], parameters, strict=True))
    return np.asarray(
        normalized(node.op, x, node.options["eps"]) * given.get("weight", 1) + given.get("bias", 0)
    )


def _group_norm(node: Node, x: Array, weight: Array, bias: Array) -> Array:
    y, by_channel = (
        group_normalized(x, node.options["groups"], node.options["eps"]),
        (-1, *[1] * (x.ndim - 2)),
    )
    return np.asarray(y * weight.reshape(by_channel) + bias.reshape(by_channel))


_KERNELS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys((*_WINDOWS, "resize"), _on_images),
    **dict.fromkeys(NORMS, _norm),
    **dict.fromkeys(REDUCTIONS, lambda node, x: REDUCTIONS[node.op](x, tuple(node.options["axes"]))),
    "linear": _linear,
    "matmul": _matmul,
    "softmax": _softmax,
    "batchnorm": _batchnorm,
    "group_norm": _group_norm,
}
