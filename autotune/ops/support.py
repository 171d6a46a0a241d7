"""The generated code that every library needs, whichever variants won."""

from dataclasses import dataclass

from autotune.codegen.unit import Unit
from autotune.machine import Isa
from autotune.ops import tiles
from autotune.ops.quantized import maps
from autotune.ops.quantized import tiles as integer_tiles


@dataclass(frozen=True)
class SupportUnits:
    """The tiles are for a last panel of one, two, ... vectors."""

    edge_tiles: tuple[Unit, ...]
    pair_tiles: tuple[Unit, ...]
    wide_pair_tiles: tuple[Unit, ...]
    quad_tiles: tuple[Unit, ...]
    winograd: tuple[Unit, ...]
    reorder: Unit
    integer_winograd: Unit
    quantize: Unit
    dequantize: Unit
    lookup: Unit

    def all(self) -> list[Unit]:
        return [
            unit for each in vars(self).values() for unit in (each if isinstance(each, tuple) else [each])
        ]


def support_units(isa: Isa) -> SupportUnits:
    widest = isa.widths[0]
    return SupportUnits(
        edge_tiles=tuple(tiles.tiles_unit(isa, isa.bits, nv) for nv in range(1, tiles.max_vectors(isa) + 1)),
        pair_tiles=integer_tiles.edge_tiles(isa, integer_tiles.PAIRS),
        wide_pair_tiles=integer_tiles.edge_tiles(isa, integer_tiles.WIDE_PAIRS),
        quad_tiles=integer_tiles.edge_tiles(isa, integer_tiles.QUADS),
        winograd=tuple(
            Unit(
                "conv/winograd.c.j2", f"winograd{side}_f32_{widest.header}", "winograd_kernels", widest, side
            )
            for side in (2, 4)
        ),
        reorder=Unit("gemm/reorder.c.j2", f"reorder_f32_{widest.header}", "reorder_kernels", widest),
        integer_winograd=Unit(
            "integer/winograd.c.j2", f"winograd2_i8_{widest.header}", "integer_winograd_kernels", widest
        ),
        quantize=maps.default_unit("quantize", isa),
        dequantize=maps.default_unit("dequantize", isa),
        lookup=maps.default_unit("lookup", isa),
    )
