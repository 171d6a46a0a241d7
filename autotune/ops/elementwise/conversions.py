"""quantize and dequantize."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.fields import Shape, folded, require_one_of, require_shape, settle, times, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import SIGNATURE_DIMS, Array, Call, Default, Operand, Problem, Signature
from autotune.core.space import Space, Variant
from autotune.core.unit import Unit
from autotune.ops.elementwise import byte_maps
from autotune.ops.quant import BYTE_TYPES, Quant, random_bytes

CONVERSIONS = ("quantize", "dequantize")


@dataclass(frozen=True)
class Conversion(Problem):
    op: str
    shape: Shape
    dtype: str = "int8"  # of the integer side

    def __post_init__(self) -> None:
        require_one_of("dtype", self.dtype, BYTE_TYPES)
        settle(self, shape=require_shape("shape", self.shape))

    @property
    def quant(self) -> Quant:
        return Quant.spanning(self.dtype, -3.3, 4.5)

    def operands(self) -> Sequence[Operand]:
        return [Operand("x", self.shape, "float32" if self.op == "quantize" else self.dtype)]

    def output(self) -> Operand:
        return Operand("out", self.shape, self.dtype if self.op == "quantize" else "float32")

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        if self.op == "dequantize":
            return [random_bytes(generator, self.operands()[0])]
        # Half of the values are within a rounding of a tie, where a plain reciprocal goes wrong.
        halves = generator.integers(-300, 300, self.shape, dtype=np.int16)
        return [np.asarray(halves * np.float32(self.quant.scale / 2))]

    def reference(self, *arrays: Array) -> Array:
        convert = self.quant.round if self.op == "quantize" else self.quant.dequantize
        return convert(arrays[0]).astype(np.float64)

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        return 0.0

    def space(self, target: Target) -> Space:
        return byte_maps.byte_space(self.op, target)

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return byte_maps.byte_unit(self.op, variant, isa)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        return (byte_maps.byte_default(op, target) for op in CONVERSIONS)

    def signature(self) -> Signature:
        return Signature(self.kind("map"), folded(self.shape, SIGNATURE_DIMS))

    def call(self) -> Call:
        return Call(self.op, {"input": self.shape, "quant": self.quant.descriptor()})

    def label(self) -> str:
        return words(self.op, times(self.shape), self.dtype)

    def describe(self, variant: Variant) -> str:
        return byte_maps.describe_bytes(variant)

    def flops(self) -> int:
        return 0
