"""Works out a node whose inputs are all constant, by the references that verify our kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np

from autotune.graph.ir import LAYERS, Node
from autotune.ops import FUNCTIONS, Array, Problem
from autotune.ops.norm.norm import NORMS, normalized
from autotune.workload.entry import problem_from_entry

# References work in float64 and are slow. Anything larger is left to the kernels, at run time.
_MOST_ELEMENTS = 1 << 24
_MOST_OPERATIONS = 1 << 32
_MOST_TAPS = 1 << 12

_CHUNK = 1 << 16  # elements


def evaluate(node: Node) -> Array | None:
    """None if that would take too much time or memory."""
    arrays, dtype = [x.array for x in node.inputs], node.output.dtype
    if function := _elementwise(node):
        return _in_chunks(function, arrays, dtype)
    if node.op == "concat":
        return np.concatenate(arrays, node.options["axis"])
    if node.op == "pad":
        return _pad(arrays[0], **node.options)
    if max(x.size for x in (*node.inputs, node.output)) > _MOST_ELEMENTS:
        return None
    result = _OTHERS[node.op](node, *(array.astype(np.float64) for array in arrays))
    return None if result is None else np.asarray(result).astype(dtype).reshape(node.output.shape)


def _elementwise(node: Node) -> Callable[..., Any] | None:
    if node.op in ("quantize", "dequantize"):
        quant = node.options["quant"]
        return quant.round if node.op == "quantize" else quant.dequantize  # type: ignore[no-any-return]
    return FUNCTIONS[node.op].reference if node.op in FUNCTIONS else None


def _in_chunks(function: Callable[..., Any], arrays: list[Array], dtype: str) -> Array:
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


def _pad(x: Array, widths: list[tuple[int, int]], mode: Any, fill: Array) -> Array:
    if not x.ndim:
        return x
    kept = x[tuple(slice(max(-before, 0), after if after < 0 else None) for before, after in widths)]
    added = [(max(before, 0), max(after, 0)) for before, after in widths]
    return np.pad(kept, added, constant_values=fill) if mode == "constant" else np.pad(kept, added, mode)


def _by_reference(node: Node, x: Array) -> Array | None:
    entry: dict[str, Any] = {"op": node.op, **node.options}
    if node.op == "linear":
        entry |= {"m": x.size // x.shape[-1], "n": node.output.shape[-1], "k": x.shape[-1]}
    else:
        entry |= {"shape": x.shape} | ({} if node.op == "softmax" else {"layout": "nchw"})
    if node.op in ("conv2d", "conv_transpose2d"):
        entry["out_channels"] = node.output.shape[1]
    problem = problem_from_entry(entry)
    if _is_too_slow(problem, x):
        return None
    weights = (node.weights.weight.array, node.weights.bias) if node.weights else ()
    return problem.reference(x, *weights)


def _is_too_slow(problem: Problem, x: Array) -> bool:
    """A window's reference pads the image, and then goes over it once for each tap."""
    if window := getattr(problem, "window", None):
        taps = window.kernel[0] * window.kernel[1]
        height, width = (
            x.shape[2 + axis] + sum(window.padding[axis::2]) + window.span(axis) for axis in (0, 1)
        )
        padded = x.shape[0] * x.shape[1] * height * width
        if taps > _MOST_TAPS or padded > _MOST_ELEMENTS or taps * padded > _MOST_OPERATIONS // 8:
            return True
    return problem.flops() > _MOST_OPERATIONS or problem.bytes() > 12 * _MOST_ELEMENTS


def _matmul(node: Node, a: Array, b: Array) -> Array | None:
    if 2 * node.output.size * a.shape[-1] > _MOST_OPERATIONS:
        return None
    zero_points = node.options.get("zero_points", {})
    return np.asarray((a - zero_points.get("a_zero_point", 0)) @ (b - zero_points.get("b_zero_point", 0)))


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


_OTHERS: dict[str, Callable[..., Array | None]] = {
    **dict.fromkeys((*LAYERS, "max_pool2d", "avg_pool2d", "softmax"), _by_reference),
    **dict.fromkeys(NORMS, _norm),
    "mean": lambda node, x: x.mean(tuple(node.options["axes"])),
    "matmul": _matmul,
    "batchnorm": _batchnorm,
}
