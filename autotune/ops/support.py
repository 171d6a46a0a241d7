"""The generated code that every library needs, whichever variants won."""

from dataclasses import dataclass

from autotune.core.machine import Isa
from autotune.core.unit import Unit
from autotune.ops.elementwise import byte_maps
from autotune.ops.gemm import floats as tiles
from autotune.ops.gemm import integers as integer_tiles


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
                "kernels/conv/winograd_f32.c.j2",
                f"winograd{side}_f32_{widest.header}",
                "winograd_kernels",
                widest,
                side,
            )
            for side in (2, 4)
        ),
        reorder=Unit("kernels/gemm/reorder.c.j2", f"reorder_f32_{widest.header}", "reorder_kernels", widest),
        integer_winograd=Unit(
            "kernels/conv/winograd_i8.c.j2",
            f"winograd2_i8_{widest.header}",
            "integer_winograd_kernels",
            widest,
        ),
        quantize=byte_maps.default_unit("quantize", isa),
        dequantize=byte_maps.default_unit("dequantize", isa),
        lookup=byte_maps.default_unit("lookup", isa),
    )
