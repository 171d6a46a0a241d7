"""What each precision makes of a product's operands, in NumPy. The scales are the kernels', to the bit.

Each function takes rows of K terms, and gives the real numbers that their integers stand for.
"""

import math
from typing import Annotated, Any

import numpy as np

from autotune.core.attributes import Attribute
from autotune.core.c_types import PRECISION
from autotune.core.dtypes import PRECISIONS
from autotune.core.fields import require_one_of
from autotune.core.problem import Array
from autotune.ops.quant import Quant

BLOCK = 32  # terms that share a scale

_NORM_LANES, _NORM_CHUNK = 16, 4096  # as in templates/kernels/gemm/scaling.h
_TINY = np.finfo(np.float32).tiny


def _canonical(name: str, value: str) -> str | None:
    """An entry leaves float32 out, so that its study keeps the name that it had in the first release."""
    require_one_of(name, value, [*PRECISIONS])
    return None if value == "float32" else value


PrecisionField = Annotated[
    str | None, Attribute(PRECISION, _canonical, lambda value, problem: value or "float32", "precision")
]


def in_blocks(rows: Array, size: int) -> Array:
    """The last axis becomes two, with zeros at its end."""
    padded = np.pad(rows, [*[(0, 0)] * (rows.ndim - 1), (0, -rows.shape[-1] % size)])
    return padded.reshape(*rows.shape[:-1], padded.shape[-1] // size, size)


def _joined(blocks: Array, like: Array) -> Array:
    return blocks.reshape(*like.shape[:-1], math.prod(blocks.shape[-2:]))[..., : like.shape[-1]]


def squares_of(rows: Array) -> Array:
    chunks = in_blocks(rows, _NORM_CHUNK) if rows.shape[-1] > _NORM_CHUNK else rows[..., None, :]
    with np.errstate(over="ignore"):
        lanes = np.add.accumulate(np.square(in_blocks(chunks, _NORM_LANES)), -2)[..., -1, :]
        while (half := lanes.shape[-1] // 2) > 0:
            lanes = lanes[..., :half] + lanes[..., half:]
    largest, exact = np.abs(rows).max(-1), np.square(rows, dtype=float).sum(-1)
    return np.asarray(np.where((largest > 2**-40) & (largest < 2**40), lanes[..., 0].sum(-1, float), exact))


def with_scale(x: Array, largest: Any, squares: Any, k: int, limit: int, headroom: int = 1) -> Array:
    """`largest` and `squares` broadcast against x."""
    norm = (46340 / headroom - math.sqrt(k) / 2) * (1 - 2**-14)
    scale = (
        np.maximum(np.asarray(largest, float) / limit, np.sqrt(squares) / norm).clip(_TINY).astype(np.float32)
    )
    return np.asarray(np.rint(x * (1 / scale)).astype(float) * scale)


def by_rows(rows: Array, limit: int, headroom: int = 1) -> Array:
    largest = np.abs(rows).max(-1, keepdims=True)
    return with_scale(rows, largest, squares_of(rows)[..., None], rows.shape[-1], limit, headroom)


def rounded_input(rows: Array, precision: str) -> Array:
    row, x = PRECISIONS[precision], rows.astype(np.float32)
    if row.input_scales == "rows":
        return by_rows(x, row.largest)
    if row.input_scales == "blocks":
        blocks = in_blocks(x, BLOCK)
        scale = (np.abs(blocks).max(-1, keepdims=True) * np.float32(1 / 127)).clip(_TINY)
        return _joined(np.rint(blocks * (1 / scale)).astype(float) * scale, x)
    if row.input_scales == "tensor":
        low, high = x.min(initial=0), x.max(initial=0)
        step = (high - low) / np.float32(255) or np.float32(1)
        quant = Quant("uint8", float(step), int(np.rint(-low / step)))
        return quant.dequantize(quant.round(x))
    return x.astype(float)


def rounded_weights(rows: Array, precision: str) -> Array:
    row, weights = PRECISIONS[precision], rows.astype(np.float32)
    if row.weight_scales == "rows":
        return by_rows(weights, row.largest)
    if row.weight_scales == "blocks":
        blocks, middle = in_blocks(weights, BLOCK), 2 ** (row.bits - 1)
        scale = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1) / np.float32(-middle)
        steps = np.rint(blocks / np.where(scale, scale, 1)).clip(-middle, middle - 1)
        return _joined(steps.astype(float) * scale, weights)
    if precision == "float16_weights":
        return weights.astype(np.float16).astype(float)
    bits = weights.view(np.uint32)
    return np.asarray((bits + 0x7FFF + (bits >> 16 & 1) & 0xFFFF0000).view(np.float32), float)
