"""Matrix products in which both operands change from call to call. Integer ones are exact in int32."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from autotune.core.attributes import Count, DType, Flag, OptionalDType
from autotune.core.c_types import BOOL, DTYPE, INT32, SHAPE, Member
from autotune.core.dtypes import BYTE_TYPES
from autotune.core.fields import Shape, require_one_of, settle, times, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call, Operand, Problem
from autotune.core.schema import Algorithm, Default, Descriptor, Schema
from autotune.core.space import Space, Variant, choices
from autotune.ops.gemm import integers
from autotune.ops.gemm.floats import exact_inputs, max_rows
from autotune.ops.gemm.space import GEMM, GEMM_KNOBS, default_variant, favourites, gemm_groups
from autotune.ops.gemm.whole import LONGEST_SIDE, is_whole, whole_product, with_whole
from autotune.ops.quant import Quant, random_bytes, require_short_sum

_WIDE_BLOCKS: Variant = {"pack_a": True, "kc": 768, "mc": 16, "nc": 64}

# B is packed in every run, so no layout is kept.
_FLOATS = replace(GEMM, packing="")
_INTEGERS = replace(integers.GEMM_I8, packing="")


@dataclass(frozen=True)
class Matmul(Problem):
    op = "matmul"

    m: Count
    n: Count
    k: Count
    batch: Count = 1
    transpose_a: Flag = False
    transpose_b: Flag = False
    dtype: DType = "float32"
    other_dtype: OptionalDType = None
    out_dtype: OptionalDType = None

    schema = Schema(
        ops=(op,),
        planner="matmul",
        files=("gemm/matmul.c",),
        descriptor=Descriptor(
            "As numpy.matmul. Inputs: a, b. The shapes are those of the product's operands; a transposed "
            "operand is stored with its last two axes swapped. Two int8 or uint8 operands give int32.",
            (
                Member("a", SHAPE),
                Member("b", SHAPE),
                Member("transpose_a", BOOL),
                Member("transpose_b", BOOL),
                Member("a_dtype", DTYPE),
                Member("b_dtype", DTYPE),
                Member("a_zero_point", INT32, "taken off an integer operand first"),
                Member("b_zero_point", INT32),
            ),
        ),
        kind=("dtype", "other_dtype", "transpose_a", "transpose_b"),
        sizes=("m", "n", "k", "batch"),
        # The library multiplies by a single column as its transpose.
        derived={"rows": "m if n > 1 else 1", "columns": "n if n > 1 else m"},
        knobs=GEMM_KNOBS,
        has_quantized_form=True,
    )

    def check(self) -> None:
        # A single row or column has the same bytes either way.
        settle(
            self,
            transpose_a=self.transpose_a and min(self.m, self.k) > 1,
            transpose_b=self.transpose_b and min(self.n, self.k) > 1,
        )
        if {self.dtype, self.other_dtype, self.out_dtype} <= {"float32", None}:
            return settle(self, other_dtype=None, out_dtype=None)
        settle(self, other_dtype=self.other_dtype or "int8", out_dtype=self.out_dtype or "int32")
        require_one_of("dtype", self.dtype, BYTE_TYPES)
        require_one_of("other_dtype", str(self.other_dtype), BYTE_TYPES)
        require_one_of("out_dtype", str(self.out_dtype), ["int32"])
        require_short_sum(self.k, Quant(self.dtype).reach * Quant(str(self.other_dtype)).reach)

    def operands(self) -> Sequence[Operand]:
        a = self._batched(self.k, self.m) if self.transpose_a else self._batched(self.m, self.k)
        b = self._batched(self.n, self.k) if self.transpose_b else self._batched(self.k, self.n)
        return [Operand("a", a, self.dtype), Operand("b", b, self.other_dtype or "float32")]

    def output(self) -> Operand:
        return Operand("out", self._batched(self.m, self.n), self.out_dtype or "float32")

    def flops(self) -> int:
        return 2 * self.batch * self.m * self.n * self.k

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        if self.is_integer:
            return [random_bytes(generator, operand) for operand in self.operands()]
        return exact_inputs(generator, self.operands(), self.k)

    def reference(self, *arrays: Array) -> Array:
        a, b = (array.astype(np.float64) for array in arrays)
        return np.asarray((a.mT if self.transpose_a else a) @ (b.mT if self.transpose_b else b))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        return 0.0

    def space(self, target: Target) -> Space:
        default, rows, columns = self.default(target), self.evaluate("rows"), self.evaluate("columns")
        if self.is_integer:
            kgroups = integers.kgroups(target.isa, constant_weights=False)
            groups = integers.integer_groups(target, default, kgroups, rows, columns)
            return Space(default, [groups], integers.integer_favourites(target.isa))
        packing = choices(
            pack_a=[default["pack_a"]] if self.transpose_a else [False, True],
            pack_b=[default["pack_b"]] if self.transpose_b else [False, True],
        )
        hints: list[Variant] = [
            {"pack_b": not default["pack_b"]},
            _WIDE_BLOCKS,
            *favourites(target),
            {"pack_a": not default["pack_a"]},
        ]
        space = Space(default, [[*gemm_groups(target, default, rows, columns, self.k), *packing]], hints)
        is_small = max(self.m, self.n, self.k) <= LONGEST_SIDE and not self.transpose_b
        return with_whole(space, target.isa, self.m, self.n, self.k) if is_small else space

    def algorithm(self, variant: Variant) -> Algorithm:
        if is_whole(variant):
            return whole_product(self.m, self.n, self.k, self.transpose_a)
        return _INTEGERS if self.is_integer else _FLOATS

    def serves(self, variant: Variant, isa: Isa) -> str:
        """A tile that was chosen for a narrow matrix is slow on a wide one, and the reverse."""
        if is_whole(variant):  # it serves any batch of its own shape
            return f"m == {self.m} and n == {self.n} and k == {self.k}"
        lanes = int(variant["bits"]) // 32
        wide_enough = f"{int(variant['nv']) * lanes} >= min(columns, {2 * isa.lanes})"
        narrow_enough = "True" if lanes == 4 else f"{lanes} < 2 * columns or n == 1"
        return "True" if self.is_integer else f"{wide_enough} and ({narrow_enough})"

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        isa = target.isa
        in_place = default_variant(target, pack_a=False, pack_b=False, prefetch=0)

        def row(variant: Variant, when: str = "True") -> Default:
            return Default(cls.op, _FLOATS, variant, when)

        yield Default(cls.op, _INTEGERS, integers.integer_default(target, False), "dtype != 'float32'")
        # A single column is multiplied as its transpose, so it is not narrow.
        for bits, nv in [*((width.bits, 1) for width in reversed(isa.widths)), (isa.bits, 2)]:
            narrow = {**in_place, "bits": bits, "nv": nv, "mr": max_rows(isa, nv)}
            yield row(narrow, f"2 <= n <= {nv * bits // 32}")
        yield row(in_place, "n <= 128 and k <= 128")
        # Few rows use B too seldom to pay for packing it, and short blocks read it along its rows.
        yield row({**in_place, "kc": 64, "nc": 64}, f"m <= {in_place['mr']}")
        # With 16 registers, three vectors across take the fewest loads, and four long rows of A fit in L1.
        tile: Variant = {"nv": 3, "kc": 1024, "nc": 2} if isa.registers < 32 else {}
        general = default_variant(target, **tile, pack_a=False, pack_b=True, mc=4)
        # An A beyond L3 would come from memory again for each block of columns, unless those are wide.
        beyond_l3 = math.isqrt(max(target.caches.l3, target.caches.l2) // 12)
        yield row({**general, **_WIDE_BLOCKS}, f"min(m, min(n, k)) >= {beyond_l3}")
        yield row(general)

    def call(self) -> Call:
        shapes = {"a": self._batched(self.m, self.k), "b": self._batched(self.k, self.n)}
        dtypes = {f"{operand.name}_dtype": operand.dtype for operand in self.operands()}
        transposes = {"transpose_a": self.transpose_a, "transpose_b": self.transpose_b}
        return Call(self.op, {**shapes, **transposes, **dtypes})

    def label(self) -> str:
        return words(
            self.op,
            times((self.m, self.n, self.k)),
            self.batch > 1 and f"batch {self.batch}",
            self.transpose_a and "Aᵀ",
            self.transpose_b and "Bᵀ",
            self.is_integer and f"{self.dtype}×{self.other_dtype}",
        )

    def _batched(self, rows: int, columns: int) -> Shape:
        return (self.batch, rows, columns) if self.batch > 1 else (rows, columns)
