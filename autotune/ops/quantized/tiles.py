"""The register tiles of an integer contraction, and their search space."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from autotune.codegen.unit import Unit
from autotune.machine import Isa, Target
from autotune.ops.contraction import block_choices, split_group
from autotune.ops.fields import words
from autotune.ops.space import Group, Value, Variant, choices
from autotune.ops.threads import all_threads, describe_threads
from autotune.ops.tiles import DEFAULT_UNROLL

MAX_VECTORS = 4
PAIRS, QUADS = 2, 4

_MAX_ROWS = 8  # the offset of each takes a general register
_MC = (2, 4, 8, 16, 32, 64)  # tiles


@dataclass(frozen=True)
class Cell:
    """The terms that one lane of a dot step takes. Its words are in templates/integer/NAME.h."""

    name: str
    may_clip: bool


@dataclass(frozen=True)
class IntegerTiles:
    cell: Cell
    nv: int
    max_rows: int
    unroll: int


def dots(isa: Isa, constant_weights: bool) -> list[int]:
    """The likely best comes first. Only packing beforehand can make a dot step that clips exact."""
    if isa.dot4 == "exact":
        return [QUADS]
    return [QUADS, PAIRS] if isa.dot4 == "clipping" and constant_weights else [PAIRS]


def max_rows(isa: Isa, dot: int, nv: int) -> int:
    # Beside B: a cell of A, a product, and for quads that clip, the ones that sum its halves.
    spare = nv + 2 + (dot == QUADS and isa.dot4 == "clipping")
    return min(_MAX_ROWS, (isa.registers - spare) // nv)


def tiles_unit(isa: Isa, dot: int, bits: int, nv: int, unroll: int = DEFAULT_UNROLL) -> Unit:
    width = isa.width(bits)
    cell = Cell("pairs", False) if dot == PAIRS else Cell("quads", isa.dot4 == "clipping")
    tiles = IntegerTiles(cell, nv, max_rows(isa, dot, nv), unroll)
    symbol = f"gemm_i8_{cell.name}_{tiles.max_rows}x{nv * width.lanes}_{width.header}_unroll{unroll}"
    return Unit("integer/tiles.c.j2", symbol, "integer_tiles", width, tiles)


def edge_tiles(isa: Isa, dot: int) -> tuple[Unit, ...]:
    if dot == QUADS and not isa.dot4:
        return ()
    return tuple(tiles_unit(isa, dot, isa.bits, nv) for nv in range(1, MAX_VECTORS + 1))


def integer_unit(variant: Variant, isa: Isa) -> Unit:
    return tiles_unit(isa, *(int(variant[name]) for name in ("dot", "bits", "nv", "unroll")))


def integer_default(target: Target, constant_weights: bool, **overrides: Value) -> Variant:
    isa = target.isa
    dot, nv = dots(isa, constant_weights)[0], int(overrides.get("nv", 2 if isa.registers < 32 else 4))
    tile = {"dot": dot, "bits": isa.bits, "nv": nv, "mr": max_rows(isa, dot, nv), "unroll": DEFAULT_UNROLL}
    return {**tile, "mc": 16, **all_threads(target, "auto"), **overrides}


def integer_groups(
    target: Target, default: Variant, constant_weights: bool, rows: int, columns: int
) -> list[Group]:
    tiles = list(_tiles(target.isa, constant_weights, rows, columns))
    own = {name: default[name] for name in tiles[0]}
    blocks = block_choices(_MC, math.ceil(rows / int(default["mr"])), default["mc"])
    return [tiles if own in tiles else [own, *tiles], *choices(mc=blocks), split_group(target)]


def integer_favourites(isa: Isa) -> list[Variant]:
    tiles: list[Variant] = [{"dot": PAIRS, "nv": nv, "mr": max_rows(isa, PAIRS, nv)} for nv in (2, 3)]
    return [*tiles, {"mc": 64}, {"unroll": 4}, {"nv": 3}, {"mc": 4}]


def describe_integer(variant: Variant) -> str:
    nr = int(variant["nv"]) * int(variant["bits"]) // 32
    tile = f"{variant['mr']}×{nr} {variant['bits']}b u{variant['unroll']} mc{variant['mc']}"
    return words("pairs" if variant["dot"] == PAIRS else "quads", tile, describe_threads(variant))


def _tiles(isa: Isa, constant_weights: bool, rows: int, columns: int) -> Iterator[Variant]:
    for dot in dots(isa, constant_weights):
        for width in isa.widths:
            widest = width.bits == isa.bits
            # Narrow vectors win on narrow matrices, and on CPUs that split or slow down for 512 bits.
            if not widest and width.bits < 256 and columns > 4 * width.lanes:
                continue
            for nv in range(1, min(MAX_VECTORS, math.ceil(columns / width.lanes)) + 1):
                tallest = max_rows(isa, dot, nv)
                if nv == 1 and columns > 3 * width.lanes:
                    continue
                for mr in (tallest, *([tallest - 1] if 3 < tallest - 1 < rows else [])):
                    for unroll in (DEFAULT_UNROLL, 4) if widest and nv > 1 else (DEFAULT_UNROLL,):
                        yield {"dot": dot, "bits": width.bits, "nv": nv, "mr": mr, "unroll": unroll}
