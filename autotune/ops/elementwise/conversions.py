"""quantize and dequantize."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.attributes import Dims, DType
from autotune.core.c_types import QUANT, SHAPE, Member
from autotune.core.dtypes import BYTE_TYPES
from autotune.core.fields import require_one_of, times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Operand, Problem
from autotune.core.schema import Algorithm, Default, Descriptor, Parameter, Schema, Wrapper
from autotune.core.space import Space, Variant
from autotune.core.threads import THREAD_KNOBS
from autotune.ops.elementwise import byte_maps
from autotune.ops.quant import Quant, random_bytes


@dataclass(frozen=True)
class Conversion(Problem):
    op: str
    shape: Dims
    dtype: DType = "int8"  # of the integer side

    schema = Schema(
        ops=("quantize", "dequantize"),
        planner="conversion",
        files=("elementwise/conversions.c",),
        descriptor=Descriptor(
            "Input: x. The quant is that of the integer side.",
            (Member("input", SHAPE), Member("quant", QUANT)),
        ),
        kind=("dtype",),
        sizes="shape",
        knobs=THREAD_KNOBS,
        input_strides="any",
        output_strides="any",
        has_quantized_form=True,
    )

    @classmethod
    def wrapper(cls, op: str) -> Wrapper:
        quant = Parameter("q", "Quant", {"quant": 'c_quant(as_quant("q", q))'}, is_positional=True)
        if op == "quantize":
            doc = "saturate(round-half-even(x / scale) + zero_point). NaN gives the type's minimum."
            return Wrapper(doc, (Parameter.array("x", "input"), quant))
        integers = Parameter.array("xq", "input", 'as_quant("q", q).dtype')
        return Wrapper("(xq - zero_point) * scale, in float32.", (integers, quant))

    def check(self) -> None:
        require_one_of("dtype", self.dtype, BYTE_TYPES)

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

    def algorithm(self, variant: Variant) -> Algorithm:
        return byte_maps.byte_algorithm(self.op)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        return (byte_maps.byte_default(op, op, target) for op in cls.schema.ops)

    def call(self) -> Call:
        return Call(self.op, {"input": self.shape, "quant": vars(self.quant)})

    def label(self) -> str:
        return words(self.op, times(self.shape), self.dtype)
