"""Matrix products in which both operands change from call to call."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.fields import Shape, require_positive, settle, times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Default, Operand, Signature
from autotune.core.space import Space, Variant, choices
from autotune.ops.gemm.floats import max_rows
from autotune.ops.gemm.space import (
    Gemm,
    default_variant,
    favourites,
    gemm_groups,
    gemm_unit,
)

_M, _N, _K = range(3)
_WIDE_BLOCKS: Variant = {"pack_a": True, "kc": 768, "mc": 16, "nc": 64}


@dataclass(frozen=True)
class Matmul(Gemm):
    op = "matmul"

    m: int
    n: int
    k: int
    batch: int = 1
    transpose_a: bool = False
    transpose_b: bool = False
    dtype: str = "float32"

    def __post_init__(self) -> None:
        require_positive(m=self.m, n=self.n, k=self.k, batch=self.batch)
        self.check_dtypes()
        # A single row or column has the same bytes either way.
        settle(
            self,
            transpose_a=self.transpose_a and min(self.m, self.k) > 1,
            transpose_b=self.transpose_b and min(self.n, self.k) > 1,
        )

    def operands(self) -> Sequence[Operand]:
        a = (self.k, self.m) if self.transpose_a else (self.m, self.k)
        b = (self.n, self.k) if self.transpose_b else (self.k, self.n)
        return [Operand("a", self._batched(*a)), Operand("b", self._batched(*b))]

    def output(self) -> Operand:
        return Operand("out", self._batched(self.m, self.n))

    def reference(self, *arrays: Array) -> Array:
        a, b = (array.astype(np.float64) for array in arrays)
        return np.asarray((a.mT if self.transpose_a else a) @ (b.mT if self.transpose_b else b))

    def terms(self) -> int:
        return self.k

    def extents(self) -> tuple[int, int]:
        """Rows and columns. The library multiplies by a single column as its transpose."""
        return (self.m, self.n) if self.n > 1 else (1, self.m)

    def space(self, target: Target) -> Space:
        default = self.default(target)
        rows, columns = self.extents()
        packing = choices(
            pack_a=[default["pack_a"]] if self.transpose_a else [False, True],
            pack_b=[default["pack_b"]] if self.transpose_b else [False, True],
        )
        hints = [
            {"pack_b": not default["pack_b"]},
            _WIDE_BLOCKS,
            *favourites(target),
            {"pack_a": not default["pack_a"]},
        ]
        return Space(default, [[*gemm_groups(target, default, rows, columns, self.k), *packing]], hints)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        isa = target.isa
        in_place = default_variant(target, pack_a=False, pack_b=False, prefetch=0)

        def row(variant: Variant, at_most: dict[int, int], least_n: int = 0) -> Default:
            return Default("matmul float32", variant, gemm_unit(variant, isa), {_N: least_n}, at_most)

        # A single column is multiplied as its transpose, so it is not narrow.
        for bits, nv in [*((width.bits, 1) for width in reversed(isa.widths)), (isa.bits, 2)]:
            yield row({**in_place, "bits": bits, "nv": nv, "mr": max_rows(isa, nv)}, {_N: nv * bits // 32}, 2)
        yield row(in_place, {_N: 128, _K: 128})
        # Few rows use B too seldom to pay for packing it, and short blocks read it along its rows.
        yield row({**in_place, "kc": 64, "nc": 64}, {_M: int(in_place["mr"])})
        # With 16 registers, three vectors across take the fewest loads, and four long rows of A fit in L1.
        tile: Variant = {"nv": 3, "kc": 1024, "nc": 2} if isa.registers < 32 else {}
        general = default_variant(target, **tile, pack_a=False, pack_b=True, mc=4)
        # An A beyond L3 would come from memory again for each block of columns, unless those are wide.
        beyond_l3 = dict.fromkeys((_M, _N, _K), math.isqrt(max(target.caches.l3, target.caches.l2) // 12))
        yield Default("matmul float32", {**general, **_WIDE_BLOCKS}, gemm_unit(general, isa), beyond_l3)
        yield row(general, {})

    def signature(self) -> Signature:
        storage = "nt"[self.transpose_a] + "nt"[self.transpose_b]
        return Signature(
            self.kind(f"{storage} {self.operands()[1].dtype}"), (self.m, self.n, self.k, self.batch)
        )

    def call(self) -> Call:
        shapes = {"a": self._batched(self.m, self.k), "b": self._batched(self.k, self.n)}
        return Call("matmul", shapes | {"transpose_a": self.transpose_a, "transpose_b": self.transpose_b})

    def label(self) -> str:
        batch = self.batch > 1 and f"batch {self.batch}"
        size = times((self.m, self.n, self.k))
        return words(self.op, size, batch, self.transpose_a and "Aᵀ", self.transpose_b and "Bᵀ")

    def _batched(self, rows: int, columns: int) -> Shape:
        return (self.batch, rows, columns) if self.batch > 1 else (rows, columns)
