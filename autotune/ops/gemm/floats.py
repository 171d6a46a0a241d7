"""The register tiles of a float32 GEMM, and the generated files that hold their micro-kernels."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from autotune.core.machine import Isa
from autotune.core.problem import Array, Operand
from autotune.core.unit import Unit

_LINE = 16  # floats in a cache line
_MAX_ROWS = 12  # each row takes a general register for its pointer
_EXACT_INTEGERS = 2**24

DEFAULT_UNROLL = 2


@dataclass(frozen=True)
class Tiles:
    """Micro-kernels `nv` vectors across, for every height up to `max_rows`."""

    lanes: int
    nv: int
    max_rows: int
    unroll: int
    prefetch: int  # rows of B ahead, or 0 to leave it to the hardware

    @property
    def line_starts(self) -> range:
        return range(0, self.nv * self.lanes, _LINE)

    @property
    def prefetched_columns(self) -> range:
        return self.line_starts if self.prefetch else range(0)


def max_rows(isa: Isa, nv: int) -> int:
    # A spilled accumulator costs more than any larger tile gains.
    spare = nv + (1 if isa.has_fma else 2)
    return min(_MAX_ROWS, (isa.registers - spare) // nv)


def max_vectors(isa: Isa) -> int:
    return 6 if isa.registers >= 32 else 4


def default_unroll(isa: Isa) -> int:
    # A small tile has few multiplies to hide the loop's own instructions behind.
    return 4 if isa.registers < 32 and isa.has_fma else DEFAULT_UNROLL


def tiles_unit(isa: Isa, bits: int, nv: int, unroll: int | None = None, prefetch: int = 0) -> Unit:
    width, unroll = isa.width(bits), unroll or default_unroll(isa)
    tiles = Tiles(width.lanes, nv, max_rows(isa, nv), unroll, prefetch)
    symbol = f"gemm_f32_{tiles.max_rows}x{nv * width.lanes}_{width.header}_unroll{unroll}"
    symbol += f"_prefetch{prefetch}" if prefetch else ""
    return Unit("kernels/gemm/microkernel_f32.c.j2", symbol, "microkernels", width, tiles)


def exact_inputs(generator: np.random.Generator, operands: Iterable[Operand], k: int) -> list[Array]:
    """Sums of small integers are exact, so one dropped product shows however long the sum is."""
    largest = max(1, min(4, math.isqrt(_EXACT_INTEGERS // (k + 2))))
    values = np.array([*range(-largest, 0), *range(1, largest + 1)], np.float32)
    return [values[generator.integers(len(values), size=x.shape, dtype=np.uint8)] for x in operands]
