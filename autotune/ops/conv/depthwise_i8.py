"""The kernels of quantized depthwise convolution, and their search space. Each takes any window."""

from collections.abc import Iterator
from dataclasses import dataclass

from autotune.core.fields import words
from autotune.core.machine import Isa, Target
from autotune.core.schema import Algorithm
from autotune.core.space import Group, Variant, choices
from autotune.core.threads import all_threads, describe_threads, thread_group
from autotune.core.unit import Unit
from autotune.ops.gemm.integers import PAIRS, QUADS
from autotune.ops.gemm.space import block_choices, register_tile

_PIXELS = {1: (7, 8, 10, 12), 2: (4, 5, 6, 7, 10), 4: (2, 3, 4, 5, 7)}  # by the vectors across
_BAND_ROWS = (4, 8, 16, 32, 128)


@dataclass(frozen=True)
class DepthwiseTile:
    kgroup: str  # templates/kernels/conv/spread_NAME.h has its dot step
    nv: int
    pixels: int


def depthwise_unit(variant: Variant, isa: Isa) -> Unit:
    width = isa.width(int(variant["bits"]))
    tile = DepthwiseTile(QUADS if isa.dot4 == "exact" else PAIRS, int(variant["nv"]), int(variant["pixels"]))
    symbol = f"depthwise_i8_{tile.kgroup}_{tile.pixels}x{tile.nv * width.lanes}_{width.header}"
    return Unit("kernels/conv/depthwise_i8.c.j2", symbol, "integer_depthwise_kernel", width, tile)


def depthwise_default(target: Target, nv: int) -> Variant:
    tile = {"bits": target.isa.bits, "nv": nv, "pixels": 3 if nv == 4 and target.isa.registers < 32 else 7}
    return {"algorithm": "depthwise", **tile, "mc": 16, **all_threads(target, "auto")}


def depthwise_groups(target: Target, default: Variant, channels: int, height: int, width: int) -> list[Group]:
    tiles = list(_tiles(target.isa, channels, width))
    if default["algorithm"] == "depthwise":
        own = {name: default[name] for name in ("bits", "nv", "pixels")}
        tiles += [own] * (own not in tiles)
    bands = choices(mc=block_choices(_BAND_ROWS, height, default["mc"]))
    return [[{"algorithm": "depthwise"}], tiles, *bands, thread_group(target, ("auto", "columns"))]


def describe_depthwise(variant: Variant) -> str:
    tile = f"{variant['pixels']}px×{int(variant['nv']) * int(variant['bits']) // 32} {variant['bits']}b"
    return words("depthwise", tile, f"mc{variant['mc']}", describe_threads(variant))


DEPTHWISE_I8 = Algorithm(
    depthwise_unit,
    describe_depthwise,
    register_tile,
    applies="is_depthwise",
    packing="depthwise {nv}×{bits}",
    files=("conv/depthwise_i8.c",),
)


def _tiles(isa: Isa, channels: int, width: int) -> Iterator[Variant]:
    for each in [each for each in isa.widths if each.bits == isa.bits or channels % isa.lanes][:2]:
        for nv, counts in _PIXELS.items():
            fitting = [pixels for pixels in counts if pixels * nv + 2 <= isa.registers]
            # A tile that overhangs the row, or the channels, does its work for nothing.
            if nv == 1 or -channels % (nv * each.lanes) <= channels // 4:
                for pixels in sorted(fitting, key=lambda pixels: (-width % pixels, -pixels))[:2]:
                    yield {"bits": each.bits, "nv": nv, "pixels": pixels}
