"""A layer's weights in the narrow forms that the library stores. docs/formats.md has their layouts."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.core.dtypes import PRECISIONS
from autotune.core.problem import Operand
from autotune.graph.ir import Integers, Tensor
from autotune.ops import Array
from autotune.ops.gemm.precision import BLOCK, in_blocks

_STRIP, _GROUP, _LINE = 16, 64, 64  # as in templates/kernels/gemm/strips.h
_LONGEST_BLOCK = 128


@dataclass(frozen=True)
class Blocks:
    """Rows of unsigned integers, with a scale and a zero point for each `size` of a row."""

    values: Array
    scales: Array
    zero_points: Array
    size: int
    bits: int

    @classmethod
    def of(cls, source: Integers) -> "Blocks | None":
        """None unless it is a matrix whose scales hold for whole blocks of a row, and bytes can hold it."""
        if source.values.ndim != 2 or not source.values.size or source.repeats[:1] > (1,):
            return None
        (rows, k), parameters = source.values.shape, np.broadcast_arrays(source.scale, source.zero_point)
        scales, zero_points = (np.broadcast_to(x, (rows, x.shape[-1] if x.ndim else 1)) for x in parameters)
        if (scales == scales[:, :1]).all() and (zero_points == zero_points[:, :1]).all():
            size, taken = _LONGEST_BLOCK, np.zeros(-(-k // _LONGEST_BLOCK), int)
        elif source.repeats and (size := math.gcd(source.repeats[1], _LONGEST_BLOCK)) % (BLOCK // 2) == 0:
            taken = np.arange(0, k, size) // source.repeats[1]
        else:
            return None
        least = min(int(source.values.min()), int(zero_points.min()))
        if (span := max(int(source.values.max()), int(zero_points.max())) - least) > 255:
            return None
        values, offsets = (
            x.astype(np.uint8) - np.uint8(least % 256) for x in (source.values, zero_points[:, taken])
        )
        return cls(values, scales[:, taken].astype(np.float32), offsets, size, 4 if span < 16 else 8)


def halves_of(array: Array, dtypes: Collection[str]) -> tuple[str, Array] | None:
    """One of those types that holds the floats exactly, and them as float16 or as the bits of bfloat16."""
    with np.errstate(over="ignore"):
        if "float16" in dtypes and np.array_equal(halves := array.astype(np.float16), array):
            return "float16", halves
    if "bfloat16" in dtypes and not (array.view(np.uint32) & 0xFFFF).any():
        return "bfloat16", (array.view(np.uint32) >> 16).astype(np.uint16)
    return None


def _by_tap(weight: Array) -> Array:
    return np.moveaxis(weight, 1, -1).reshape(len(weight), -1)


def _strips(*tables: Array) -> Array:
    """Each table has a row of cells for each output."""
    parts = [
        np.ascontiguousarray(in_blocks(x.T, _GROUP).reshape(x.shape[1], -1, _STRIP).swapaxes(0, 1))
        for x in tables
    ]
    joined = np.concatenate([x.reshape(len(x), -1).view(np.uint8) for x in parts], 1)
    return in_blocks(joined, _LINE).ravel()


def _padded(rows: Array, length: int) -> Array:
    return np.ascontiguousarray(in_blocks(rows, length).reshape(len(rows), -1))


def stored_layer(weight: Tensor, precision: str) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays of a layer's descriptor, and its other members."""
    row, source = PRECISIONS[precision], weight.integers
    members: dict[str, Any] = {"has_stored_weight": True}
    if row.weight_scales == "nothing":
        halves = halves_of(_by_tap(weight.array), [precision.removesuffix("_weights")])
        assert halves
        return {"weight": _strips(_padded(halves[1], BLOCK).view(f"u{2 * row.cell_terms}"))}, members
    assert source
    if row.weight_scales == "rows":
        count, flip = len(source.values), 128 * (source.values.dtype == np.uint8)
        scales, zero_points = (
            np.broadcast_to(x, source.values.shape).flat[:: source.values[0].size]
            for x in (source.scale, source.zero_point)
        )
        lists = {
            "weight_scale": scales.astype(np.float32),
            "weight_zero_point": (zero_points.astype(int) - flip).astype(np.int8),
        }
        members |= {name: Operand(name, (count,)) for name in lists}
        return {"weight": _by_tap(source.values).view(np.uint8) ^ np.uint8(flip), **lists}, members
    blocks = Blocks.of(source)
    assert blocks
    cells = _padded(blocks.values, BLOCK)
    count = -(-cells.shape[1] // blocks.size)
    if row.bits == 4:
        quads = cells.reshape(len(cells), -1, 2, 4)
        cells = (quads[:, :, 0] | quads[:, :, 1] << 4).reshape(len(cells), -1)
    tables = cells.view(np.uint32), _padded(blocks.scales, count), _padded(blocks.zero_points, count)
    return {"weight": _strips(*tables)}, members | {"weight_block": blocks.size}
