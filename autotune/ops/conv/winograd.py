"""The search space of Winograd's algorithms. Their products use the micro-kernels of any contraction."""

import math

from autotune.core.machine import Target
from autotune.core.space import Group, Variant, choices
from autotune.ops.gemm.space import block_choices, default_variant, split_group, tile_group

SIDES = {"winograd4": 4, "winograd2": 2}  # outputs along a tile's edge
MOST_CHANNELS = {"winograd4": 128, "winograd2": 8192}  # within that error
ERROR = 2e-5  # times max|x| and the sum of a filter's |w|

_MC = (1, 2, 3, 4, 6, 8, 16)  # register tiles in a block of image tiles
_DEFAULT_MC = 4


def winograd_default(target: Target, name: str) -> Variant:
    variant = default_variant(target, algorithm=name, prefetch=0, mc=_DEFAULT_MC * 4 // SIDES[name])
    return {key: value for key, value in variant.items() if key not in ("kc", "nc")}


def winograd_groups(target: Target, name: str, tiles: int, columns: int) -> list[Group]:
    default = winograd_default(target, name)
    # The transforms use the widest vectors, so the products must too.
    widest = [tile for tile in tile_group(target, default, tiles, columns) if tile["bits"] == target.isa.bits]
    blocks = block_choices(_MC, math.ceil(tiles / 4), default["mc"])
    return [[{"algorithm": name}], widest, *choices(mc=blocks), split_group(target)]
