"""Small products and layers whose whole shape is compiled in, so that no time goes to general loops."""

import itertools
import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from autotune.core.machine import Isa
from autotune.core.schema import Algorithm
from autotune.core.space import Group, Space, Variant, choices
from autotune.core.unit import Unit
from autotune.ops.activation import Activation, is_clamp
from autotune.ops.gemm.floats import max_vectors
from autotune.ops.window import Window

LONGEST_SIDE = 64  # of a product
MOST_FLOATS = 1 << 14  # in a layer's weights, and in its image

_MOST_PRODUCTS = 1 << 20  # beyond which the general loops cost a tenth or less
_UNROLLS = (4, LONGEST_SIDE)
_BUSY_SUMS = 8  # independent ones, which keep two multipliers with a latency of four busy


@dataclass(frozen=True)
class Tiling:
    lanes: int
    mr: int
    nv: int
    unroll: int

    def panels(self, starts: Sequence[int]) -> Iterator[Sequence[int]]:
        """The columns at which each one's vectors start."""
        for width, vectors in _even_parts(len(starts), self.nv):
            yield from (starts[first : first + width] for first in vectors[::width])


@dataclass(frozen=True)
class WholeProduct(Tiling):
    m: int
    n: int
    k: int
    transposed: bool  # A

    @property
    def loops(self) -> Iterator[tuple[int, Sequence[int], range]]:
        """The height of a tile, its columns, and the rows that such tiles cover."""
        # A last vector that would be partial overlaps the one before, and computes some columns again.
        starts = [max(0, min(column, self.n - self.lanes)) for column in range(0, self.n, self.lanes)]
        for columns in self.panels(starts):
            yield from ((height, columns, rows) for height, rows in _even_parts(self.m, self.mr))

    def chains(self, sums: int) -> int:
        """A small tile takes alternate terms in separate sums."""
        return 2 if 2 * sums <= _BUSY_SUMS and self.k >= 8 else 1

    def looped_terms(self, chains: int) -> int:
        """A vector may reach into B's next rows, whose lanes are never stored, but not past its end."""
        safe = max(0, (self.k * self.n - self.lanes) // self.n + 1) if self.n < self.lanes else self.k
        return safe - safe % chains


@dataclass(frozen=True)
class WholeLayer(Tiling):
    size: tuple[int, int]  # of the image
    channels: int
    n: int
    window: Window
    has_residual: bool
    clamps: bool

    @property
    def output_size(self) -> tuple[int, int]:
        return self.window.output_size(*self.size)

    @property
    def loops(self) -> Iterator[tuple[int, int, Sequence[int], range, range]]:
        """A tile's lines, pixels and columns, and the lines and pixels that such tiles cover."""
        height, width = self.output_size
        for columns in self.panels(range(0, self.n, self.lanes)):
            for lines, down in _even_parts(height, max(1, self.mr // width)):
                yield from (
                    (lines, pixels, columns, down, across) for pixels, across in _even_parts(width, self.mr)
                )

    @staticmethod
    def places(lines: int, pixels: int) -> list[tuple[int, int]]:
        return list(itertools.product(range(lines), range(pixels)))


def _even_parts(total: int, most: int) -> Iterator[tuple[int, range]]:
    """The size of some equal parts, and what they cover. No part is much shorter than another."""
    size, longer = divmod(total, math.ceil(total / most))
    cut = longer * (size + 1)
    return ((each, span) for each, span in ((size + 1, range(cut)), (size, range(cut, total))) if span)


def whole_product(m: int, n: int, k: int, transposed: bool) -> Algorithm:
    name = f"{m}x{n}x{k}{'_ta' * transposed}"
    return _algorithm("whole_product", name, WholeProduct, (m, n, k, transposed))


def whole_layer(
    size: tuple[int, int], channels: int, n: int, window: Window, residual: bool, function: Activation
) -> Algorithm:
    """Its few weights are packed apart, so a layer's other sizes are free to use any layout."""
    fields = size, channels, n, window, residual, bool(function) and is_clamp(function)
    name = f"{size[0]}x{size[1]}x{channels}x{n}_{zlib.crc32(repr(fields).encode()):08x}"
    return _algorithm("whole_layer", name, WholeLayer, fields)


def is_whole(variant: Variant) -> bool:
    return variant.get("algorithm") == "whole"


def is_small_layer(pixels: int, n: int, k: int) -> bool:
    return n * k <= MOST_FLOATS and pixels * n * k <= _MOST_PRODUCTS


def _algorithm(record: str, name: str, kernel: Callable[..., Tiling], fields: Sequence[object]) -> Algorithm:
    def unit(variant: Variant, isa: Isa) -> Unit:
        width, (mr, nv, unroll) = (
            isa.width(int(variant["bits"])),
            (int(variant[x]) for x in ("mr", "nv", "unroll")),
        )
        symbol = f"{record}_{name}_{mr}x{nv * width.lanes}_{width.header}_unroll{unroll}"
        return Unit(
            f"kernels/gemm/{record}.c.j2", symbol, record, width, kernel(width.lanes, mr, nv, unroll, *fields)
        )

    return Algorithm(unit, _describe, _tile)


def _describe(variant: Variant) -> str:
    nr = int(variant["nv"]) * int(variant["bits"]) // 32
    return f"whole {variant['mr']}×{nr} {variant['bits']}b u{variant['unroll']}"


def _tile(variant: Variant) -> str:
    return f"whole {variant['mr']}×{variant['nv']}v"


def with_whole(space: Space, isa: Isa, m: int, n: int, k: int) -> Space:
    """Adds the variants for that product. The two that look fastest are tried early."""
    tiles: Group = [
        {"algorithm": "whole", "bits": bits, "mr": mr, "nv": nv} for bits, mr, nv in _tiles(isa, m, n, k)
    ]
    unrolls = sorted({min(each, k) for each in _UNROLLS})
    hints = [{**tile, "unroll": unrolls[-1]} for tile in tiles[:2]]
    return Space(
        space.default, [*space.products, [tiles, *choices(unroll=unrolls)]], [*hints, *space.favourites]
    )


def _tiles(isa: Isa, m: int, n: int, k: int) -> list[tuple[int, int, int]]:
    """Each has bits, MR and NV. They are ranked by their multiplies, loads and latency."""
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
                costs[width.bits, mr, nv] = (
                    k * (max(m * vectors, loads, _BUSY_SUMS * tiles) + loads / 8) + stores
                )
    least = min(costs.values())
    return [tile for tile in sorted(costs, key=costs.__getitem__) if costs[tile] <= 2 * least]
