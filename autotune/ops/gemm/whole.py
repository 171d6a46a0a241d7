"""Small products whose whole shape is compiled in, so that no time goes to loops around a micro-kernel."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autotune.core.machine import Isa
from autotune.core.schema import Algorithm
from autotune.core.space import Group, Variant, choices
from autotune.core.unit import Unit
from autotune.ops.gemm.floats import max_vectors

LONGEST_SIDE = 64

_UNROLLS = (4, LONGEST_SIDE)
_BUSY_SUMS = 8  # independent ones, which keep two multipliers with a latency of four busy


@dataclass(frozen=True)
class WholeProduct:
    m: int
    n: int
    k: int
    transposed: bool  # A
    lanes: int
    mr: int
    nv: int
    unroll: int

    @property
    def loops(self) -> Iterator[tuple[int, Sequence[int], range]]:
        """The height of a tile, the columns at which its vectors start, and the rows that such tiles cover."""
        # A last vector that would be partial overlaps the one before, and computes some columns again.
        starts = [max(0, min(column, self.n - self.lanes)) for column in range(0, self.n, self.lanes)]
        for width, vectors in _even_parts(len(starts), self.nv):
            for first in vectors[::width]:
                for height, rows in _even_parts(self.m, self.mr):
                    yield height, starts[first : first + width], rows

    @property
    def tiles(self) -> list[tuple[int, Sequence[int]]]:
        return [loop[:2] for loop in self.loops]

    def chains(self, sums: int) -> int:
        """A small tile takes alternate terms in separate sums."""
        return 2 if 2 * sums <= _BUSY_SUMS and self.k >= 8 else 1

    def looped_terms(self, chains: int) -> int:
        """A vector may reach into B's next rows, whose lanes are never stored, but not past its end."""
        safe = max(0, (self.k * self.n - self.lanes) // self.n + 1) if self.n < self.lanes else self.k
        return safe - safe % chains


def _even_parts(total: int, most: int) -> Iterator[tuple[int, range]]:
    """The size of some equal parts, and what they cover. No part is much shorter than another."""
    size, longer = divmod(total, math.ceil(total / most))
    cut = longer * (size + 1)
    return ((each, span) for each, span in ((size + 1, range(cut)), (size, range(cut, total))) if span)


def whole_algorithm(m: int, n: int, k: int, transposed: bool) -> Algorithm:
    def unit(variant: Variant, isa: Isa) -> Unit:
        width, (mr, nv, unroll) = isa.width(int(variant["bits"])), (int(variant[x]) for x in ("mr", "nv", "unroll"))
        symbol = f"whole_f32_{m}x{n}x{k}{'_ta' * transposed}_{mr}x{nv * width.lanes}_{width.header}_unroll{unroll}"
        kernel = WholeProduct(m, n, k, transposed, width.lanes, mr, nv, unroll)
        return Unit("kernels/gemm/whole.c.j2", symbol, "whole_product", width, kernel)

    return Algorithm(unit, _describe, _tile)


def _describe(variant: Variant) -> str:
    return f"whole {variant['mr']}×{int(variant['nv']) * int(variant['bits']) // 32} {variant['bits']}b u{variant['unroll']}"


def _tile(variant: Variant) -> str:
    return f"whole {variant['mr']}×{variant['nv']}v"


def whole_groups(isa: Isa, m: int, n: int, k: int) -> list[Group]:
    """The tiles that look fastest come first."""
    costs: dict[tuple[int, int, int], float] = {}
    for width in isa.widths:
        vectors = math.ceil(n / width.lanes)
        for panels in range(math.ceil(vectors / max_vectors(isa)), vectors + 1):
            nv = math.ceil(vectors / panels)
            fewest = math.ceil(m / ((isa.registers - nv - (1 if isa.has_fma else 2)) // nv))
            for mr in (math.ceil(m / tiles) for tiles in (fewest, fewest + 1)):
                tiles = math.ceil(m / mr) * panels
                loads = m * panels + vectors * math.ceil(m / mr)
                stores = m * vectors * (2 if n < width.lanes else 1)
                costs[width.bits, mr, nv] = k * (max(m * vectors, loads, _BUSY_SUMS * tiles) + loads / 8) + stores
    least = min(costs.values())
    ranked = (tile for tile in sorted(costs, key=costs.__getitem__) if costs[tile] <= 2 * least)
    group: Group = [{"whole": True, "bits": bits, "mr": mr, "nv": nv} for bits, mr, nv in ranked]
    return [group, *choices(unroll=sorted({min(each, k) for each in _UNROLLS}))]
