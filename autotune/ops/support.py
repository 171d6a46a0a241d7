"""The kernels that plans find in their context, whichever variants won. They are members of `struct isa`."""

from autotune.core.dtypes import PRECISIONS
from autotune.core.machine import Isa
from autotune.core.unit import Unit
from autotune.ops.elementwise import byte_maps
from autotune.ops.elementwise.function import function_unit
from autotune.ops.elementwise.functions import FUNCTIONS
from autotune.ops.gemm import floats, integers

# The record that each member points at. One in a list is a list of pointers.
SUPPORT_RECORDS: dict[str, str | list[str]] = {
    # For a last panel of one, two, ... vectors.
    "edge_kernels": ["microkernels"],
    "pair_kernels": ["microkernels_i8"],
    "wide_pair_kernels": ["microkernels_i8"],
    "quad_kernels": ["microkernels_i8"],
    "winograd": ["winograd_kernels"],
    "winograd_i8": "integer_winograd_kernels",
    "reorder": "reorder_kernels",
    "scaling": "scaling_kernels",
    "strips": ["strip_kernels"],  # for each precision from float16_weights on
    "quantize": "map_kernel",
    "dequantize": "map_kernel",
    "lookup": "map_kernel",
}


def support_units(isa: Isa) -> dict[str, list[Unit]]:
    widest = isa.widths[0]

    def unit(template: str, name: str, record: str, kernel: object = None) -> Unit:
        return Unit(f"kernels/{template}.c.j2", f"{name}_{widest.header}", record, widest, kernel)

    return {
        "edge_kernels": [floats.tiles_unit(isa, isa.bits, nv + 1) for nv in range(floats.max_vectors(isa))],
        "pair_kernels": integers.edge_units(isa, integers.PAIRS),
        "wide_pair_kernels": integers.edge_units(isa, integers.WIDE_PAIRS),
        "quad_kernels": integers.edge_units(isa, integers.QUADS),
        "winograd": [unit("conv/winograd_f32", f"winograd{n}_f32", "winograd_kernels", n) for n in (2, 4)],
        "winograd_i8": [unit("conv/winograd_i8", "winograd2_i8", "integer_winograd_kernels")],
        "reorder": [unit("gemm/reorder", "reorder_f32", "reorder_kernels")],
        "scaling": [unit("gemm/scaling", "scaling", "scaling_kernels")],
        "strips": [
            unit("gemm/strips", name, "strip_kernels", row)
            for name, row in PRECISIONS.items()
            if name.endswith("_weights")
        ],
        **{name: [byte_maps.default_unit(name, isa)] for name in ("quantize", "dequantize", "lookup")},
    }


def named_units(isa: Isa) -> dict[str, Unit]:
    return {name: function_unit(function, isa) for name, function in FUNCTIONS.items()}
