"""ONNX Runtime's nodes for weights that are quantized in blocks."""

import numpy as np

from autotune.graph.builder import axis_of, replacing
from autotune.graph.ir import Integers, Tensor, Weights
from autotune.graph.onnx.readers.context import Context, Reader
from autotune.graph.onnx.readers.products import product_shape
from autotune.ops import Array
from autotune.ops.gemm.precision import BLOCK
from autotune.util.errors import InputError

_INT8_INPUT = 4  # the accuracy_level that allows one


def _unpacked(packed: Array, bits: int) -> Array:
    """Along the last axis, the low bits first."""
    if bits not in (2, 4, 8) or packed.dtype != np.uint8:
        raise InputError(f"it has {bits} bits in {packed.dtype}, expected 2, 4 or 8 in uint8")
    return np.stack([packed >> shift & 2**bits - 1 for shift in range(0, 8, bits)], -1).reshape(
        *packed.shape[:-1], -1
    )


def _rows(node: Context, index: int, what: str, rows: int, length: int) -> Array:
    if (array := node.constant(index, what)).size != rows * length:
        raise InputError(f"its {what} have {array.size} elements, expected {rows} × {length}")
    return array.reshape(rows, length)


def matmul_nbits(node: Context) -> Tensor:
    x, (n, k, block), bits = (
        node.floats(0),
        (node.attributes[name] for name in ("N", "K", "block_size")),
        node.attributes.get("bits", 4),
    )
    if min(n, k) < 1 or block < 16 or block % 16 or node.attributes.get("weight_prepacked"):
        raise InputError(f"its {n} × {k} weights in blocks of {block} are empty, malformed or prepacked")
    count = -(-k // block)
    values = _unpacked(_rows(node, 1, "weights", n, count * block * bits // 8), bits)[:, :k]
    node.graph.budget.spend([n, k])
    scales, given = _rows(node, 2, "scales", n, count), node.optional(3)
    is_whole = not given or given.dtype == "uint8"
    if not given:
        zero_points = np.full((n, count), 1 << bits - 1, np.uint8)
    elif is_whole:
        zero_points = _unpacked(_rows(node, 3, "zero points", n, -(-count * bits // 8)), bits)[:, :count]
    else:
        zero_points = _rows(node, 3, "zero points", n, count)
    usual = np.arange(k) // block
    groups = node.wrap_indices(node.input(4), count).array.ravel()[:k] if node.optional(4) else usual
    options = {}
    if is_whole and np.array_equal(groups, usual):
        weight = Tensor.of_integers(Integers(values, scales, zero_points, (1, block)))
        if node.attributes.get("accuracy_level") == _INT8_INPUT and bits <= 4 and block % BLOCK == 0:
            options["precision"] = "int4"
    else:
        weight = Tensor.constant((values - zero_points[:, groups].astype(np.float32)) * scales[:, groups])
    shape = product_shape(node, x.shape, (k, n))
    rows = node.reshape(x, replacing(x.shape, -1, k))
    y = node.add("linear", [rows], shape, weights=Weights(weight, np.zeros(n, np.float32)), **options)
    return node.apply("add", y, node.floats(5)) if node.optional(5) else y


def gather_block_quantized(node: Context) -> Tensor:
    data, scales, bits = node.constant(0, "data"), node.constant(2, "scales"), node.attributes.get("bits", 4)
    if "int" not in data.dtype.name:
        raise InputError(f"it works on {data.dtype}, but only integers are supported")
    is_packed, given = data.dtype == np.uint8, node.constant(3, "zero points") if node.optional(3) else None
    values = _unpacked(data, bits) if is_packed else data.astype(np.int8)
    if given is None:
        zero_points = np.full(scales.shape, is_packed << bits - 1, values.dtype)
    else:
        zero_points = _unpacked(given, bits)[..., : scales.shape[-1]] if is_packed else given.astype(np.int8)
    axis, block = (
        axis_of(node.attributes.get("quantize_axis", 1), data.ndim),
        node.attributes.get("block_size", 128),
    )
    node.graph.budget.spend(values.shape)
    table = Tensor.of_integers(Integers.in_blocks(values, scales, zero_points, axis, block), node.name)
    return node.gather(table, node.input(1), axis_of(node.attributes.get("gather_axis", 0), data.ndim))


READERS: dict[str, Reader] = {
    "com.microsoft.MatMulNBits": matmul_nbits,
    "com.microsoft.GatherBlockQuantized": gather_block_quantized,
}
