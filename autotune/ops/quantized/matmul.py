"""Products of int8 or uint8 matrices, exact in int32."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.fields import require_one_of, settle, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call, Constant, Default, Operand
from autotune.core.space import Space, Variant
from autotune.core.unit import Unit
from autotune.ops.gemm import integers as tiles
from autotune.ops.gemm.matmul import Matmul
from autotune.ops.quant import BYTE_TYPES, Quant, random_bytes, require_short_sum


@dataclass(frozen=True)
class QMatmul(Matmul):
    dtype: str = "int8"
    other_dtype: str | None = None
    out_dtype: str = "int32"

    def check_dtypes(self) -> None:
        require_one_of("dtype", self.dtype, BYTE_TYPES)
        settle(self, other_dtype=self.other_dtype or "int8")
        require_one_of("other_dtype", str(self.other_dtype), BYTE_TYPES)
        require_one_of("out_dtype", self.out_dtype, ["int32"])
        require_short_sum(self.k, Quant(self.dtype).reach * Quant(str(self.other_dtype)).reach)

    def operands(self) -> Sequence[Operand]:
        a, b = super().operands()
        return [dataclasses.replace(a, dtype=self.dtype), dataclasses.replace(b, dtype=str(self.other_dtype))]

    def output(self) -> Operand:
        return dataclasses.replace(super().output(), dtype=self.out_dtype)

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        return [random_bytes(generator, operand) for operand in self.operands()]

    def space(self, target: Target) -> Space:
        default = self.default(target)
        groups = tiles.integer_groups(target, default, tiles.cells(target.isa, False), *self.extents())
        return Space(default, [groups], tiles.integer_favourites(target.isa))

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return tiles.integer_unit(variant, isa)

    def describe(self, variant: Variant) -> str:
        return tiles.describe_integer(variant)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        variant = tiles.integer_default(target, False)
        yield Default("8-bit matmul ", variant, tiles.integer_unit(variant, target.isa))

    def call(self) -> Call:
        dtypes = {f"{x.name}_dtype": Constant(x.dtype.upper()) for x in self.operands()}
        return Call("matmul", {**super().call().descriptor, **dtypes})

    def label(self) -> str:
        return words(super().label(), f"{self.dtype}×{self.other_dtype}")
