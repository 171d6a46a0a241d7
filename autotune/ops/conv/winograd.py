"""The search spaces of Winograd's algorithms. Their products use the GEMM micro-kernels."""

import math
from dataclasses import replace

from autotune.core.machine import Isa, Target
from autotune.core.space import Group, Variant, choices
from autotune.ops.gemm import integers
from autotune.ops.gemm.space import GEMM, block_choices, default_variant, split_group, tile_group

SIDES = {"winograd4": 4, "winograd2": 2}  # outputs along a tile's edge
ERROR = 2e-5  # times max|x| and the sum of a filter's |w|

_MOST_CHANNELS = {"winograd4": 128, "winograd2": 8192}  # within that error
_MC = (1, 2, 3, 4, 6, 8, 16)  # register tiles in a block of image tiles
_DEFAULT_MC = 4

FLOATS = {
    name: replace(
        GEMM,
        applies=f"is_plain_3x3 and winograd and channels <= {channels}",
        packing=f"{name} {GEMM.packing}",
        files=("conv/winograd_f32.c", *GEMM.files),
    )
    for name, channels in _MOST_CHANNELS.items()
}

# The input's transform needs a whole vector of int16. With more channels, its sums could overflow int32.
WINOGRAD_I8 = replace(
    integers.GEMM_I8,
    applies="is_plain_3x3 and max(16, {bits} // 16) <= channels <= 1827",
    packing=f"winograd2 {integers.GEMM_I8.packing}",
    files=("conv/winograd_i8.c", *integers.GEMM_I8.files),
)

# By precision. In int16, a layer with fewer channels leaves no room for the transforms, which would cost it
# its bound. With more in dynamic_uint8, whose weights have zero points too, the sums could overflow.
SCALED = {
    precision: replace(WINOGRAD_I8, applies=f"is_plain_3x3 and winograd and {channels}")
    for precision, channels in (
        ("int16", "channels >= 64"),
        ("int8", "32 <= channels <= 1827"),
        ("dynamic_uint8", "32 <= channels <= 917"),
    )
}


def winograd_default(target: Target, name: str) -> Variant:
    variant = default_variant(target, algorithm=name, prefetch=0, mc=_DEFAULT_MC * 4 // SIDES[name])
    return {key: value for key, value in variant.items() if key not in ("kc", "nc")}


def winograd_groups(target: Target, name: str, tiles: int, columns: int) -> list[Group]:
    default = winograd_default(target, name)
    widest = _widest(tile_group(target, default, tiles, columns), target.isa)
    blocks = block_choices(_MC, math.ceil(tiles / 4), default["mc"])
    return [[{"algorithm": name}], widest, *choices(mc=blocks), split_group(target)]


def has_integer_form(isa: Isa) -> bool:
    """It multiplies pairs, and an exact dot step on quads is twice as fast as that anyway."""
    return integers.WIDE_PAIRS in integers.kgroups(isa)


def integer_default(target: Target) -> Variant:
    return integers.integer_default(target, True, algorithm="winograd2", cell=integers.WIDE_PAIRS, nv=4, mc=8)


def integer_groups(target: Target, tiles: int, columns: int) -> list[Group]:
    default = integer_default(target)
    shapes, *others = integers.integer_groups(target, default, [integers.WIDE_PAIRS], tiles, columns)
    return [[{"algorithm": "winograd2"}], _widest(shapes, target.isa), *others]


def _widest(tiles: Group, isa: Isa) -> Group:
    """The transforms use the widest vectors, which must not straddle two panels of the products."""
    return [tile for tile in tiles if tile["bits"] == isa.bits]
