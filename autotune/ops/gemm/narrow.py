"""The variants of layers that have a precision. They run on the float32 and the integer micro-kernels."""

from collections.abc import Iterator
from dataclasses import replace

from autotune.core.dtypes import PRECISIONS
from autotune.core.machine import Isa, Target
from autotune.core.schema import Algorithm
from autotune.core.space import Space, Variant
from autotune.ops.gemm import integers
from autotune.ops.gemm.space import GEMM, default_variant, favourites, gemm_groups

FEW_ROWS = 4  # as in templates/kernels/gemm/strips.h

# Strips are read as they are stored, whatever the variant.
WIDENED = replace(GEMM, packing="")
_NIBBLES = replace(integers.GEMM_I8, packing="")


def algorithm_of(precision: str) -> Algorithm:
    scales = PRECISIONS[precision].input_scales
    return WIDENED if scales == "nothing" else _NIBBLES if scales == "blocks" else integers.GEMM_I8


def kgroups_of(precision: str, isa: Isa) -> list[str]:
    return {"int16": [integers.WIDE_PAIRS], "int4": [integers.NIBBLES]}.get(precision) or integers.kgroups(
        isa
    )


def named(space: Space, precision: str | None) -> Space:
    """Each variant says its precision, so that `call.variant` does."""
    if not precision:
        return space
    return replace(space, products=[[*product, [{"precision": precision}]] for product in space.products])


def defaults_by_rows(target: Target, precision: str) -> Iterator[tuple[Variant, str]]:
    """Each with its condition on `m`. The last holds for all."""
    if algorithm_of(precision) is WIDENED:
        # Few rows use a widened block only once or twice, so it had better stay in L1.
        yield default_variant(target, precision=precision, kc=256, nc=1, mc=64, prefetch=0), "m <= 32"
        yield default_variant(target, precision=precision, mc=64), "True"
        return
    cell = kgroups_of(precision, target.isa)[0]
    yield (
        integers.integer_default(target, True, precision=precision, cell=cell, nv=integers.MAX_VECTORS),
        "m <= 2",
    )
    yield integers.integer_default(target, True, precision=precision, cell=cell), "True"


def matrix_space(target: Target, default: Variant, rows: int, columns: int, k: int) -> Space:
    precision, isa = str(default["precision"]), target.isa
    if algorithm_of(precision) is WIDENED:
        tiles, *others = gemm_groups(target, default, rows, columns, k)
        widest = [tile for tile in tiles if tile["bits"] == isa.bits]
        return Space(default, [[widest, *others]], favourites(target))
    kinds = kgroups_of(precision, isa)
    groups = integers.integer_groups(target, default, kinds, rows, columns)
    return Space(default, [groups], integers.integer_favourites(isa, kinds))
