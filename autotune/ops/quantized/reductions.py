"""Quantized means and pools."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.fields import require_one_of, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Default, Operand
from autotune.ops.pool.pool2d import POOLS, Pool, pool_unit
from autotune.ops.quant import BYTE_TYPES, Quant, Quantized, random_bytes
from autotune.ops.reduce.axes import Mean, reduce_unit
from autotune.ops.unrolled import Unrolled, unrolled_default


class QuantizedReduction(Quantized, Unrolled):
    def check_dtypes(self) -> None:
        require_one_of("dtype", self.dtype, BYTE_TYPES)
        self.settle_out_dtype(BYTE_TYPES)

    def input_quants(self) -> Sequence[Quant]:
        return [Quant.spanning(self.dtype, -3.3, 4.5)]

    def output_quant(self) -> Quant:
        # Quantizers give a maximum the range of its input, and an average a narrower one.
        low, high = (-3.3, 4.5) if self.op == "max_pool2d" else (-0.9, 2.2)
        return Quant.spanning(str(self.out_dtype), low, high)

    def operands(self) -> Sequence[Operand]:
        return [dataclasses.replace(super().operands()[0], dtype=self.dtype)]  # type: ignore[safe-super]

    def output(self) -> Operand:
        return dataclasses.replace(super().output(), dtype=str(self.out_dtype))  # type: ignore[safe-super]

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        return [random_bytes(generator, self.operands()[0])]

    def call(self) -> Call:
        quants = {"input_quant": self.input_quants()[0], "output_quant": self.output_quant()}
        fields = {name: quant.descriptor() for name, quant in quants.items()}
        return Call(self.op, {**super().call().descriptor, **fields})  # type: ignore[safe-super]

    def label(self) -> str:
        return words(super().label(), self.types_label())  # type: ignore[safe-super]


@dataclass(frozen=True)
class QMean(QuantizedReduction, Mean):
    dtype: str = "int8"
    out_dtype: str | None = None

    def real(self, *arrays: Array) -> Array:
        return Mean.reference(self, self.input_quants()[0].dequantize(arrays[0]))

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        variant = unrolled_default(target)
        for dtype in BYTE_TYPES:
            yield Default(f"8-bit mean {dtype}>", variant, reduce_unit("mean", dtype, variant, target.isa))


@dataclass(frozen=True)
class QPool(QuantizedReduction, Pool):
    dtype: str = "int8"
    out_dtype: str | None = None

    def real(self, *arrays: Array) -> Array:
        return Pool.reference(self, self.input_quants()[0].dequantize(arrays[0]))

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        variant = unrolled_default(target)
        for op in POOLS:
            for dtype in BYTE_TYPES:
                yield Default(f"8-bit {op} {dtype}>", variant, pool_unit(op, dtype, variant, target.isa))
