"""The number types. The C enum, the C table of traits and a library's NumPy dtypes all come from here."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class NumberType:
    name: str  # NumPy's
    short_name: str  # in the symbols of kernels
    c_type: str
    bytes: int
    is_quantized: bool = False  # its integers stand for (integer - zero point) * scale
    minimum: int = 0  # of a quantized type
    has_kernels: bool = True  # else only the plain loops of a model take it


# The order is that of the public C enum, so a new row goes last.
DTYPES = {
    row.name: row
    for row in (
        NumberType("float32", "f32", "float", 4),
        NumberType("int8", "i8", "int8_t", 1, is_quantized=True, minimum=-128),
        NumberType("uint8", "u8", "uint8_t", 1, is_quantized=True),
        NumberType("int32", "i32", "int32_t", 4),
        NumberType("int64", "i64", "int64_t", 8, has_kernels=False),
        NumberType("bool", "b8", "bool", 1, has_kernels=False),
        NumberType("float16", "f16", "uint16_t", 2, has_kernels=False),
        NumberType("float64", "f64", "double", 8, has_kernels=False),
        NumberType("int16", "i16", "int16_t", 2, has_kernels=False),
        NumberType("uint16", "u16", "uint16_t", 2, has_kernels=False),
        NumberType("uint32", "u32", "uint32_t", 4, has_kernels=False),
        NumberType("uint64", "u64", "uint64_t", 8, has_kernels=False),
    )
}

KERNEL_TYPES = tuple(name for name, row in DTYPES.items() if row.has_kernels)
BYTE_TYPES = tuple(name for name, row in DTYPES.items() if row.is_quantized)

Scales = Literal["nothing", "rows", "blocks", "tensor"]  # what has a scale of its own


@dataclass(frozen=True)
class Precision:
    """The numbers in which a product is worked, between a float32 input and a float32 output."""

    name: str
    bits: int  # of a weight
    weight_scales: Scales = "nothing"
    input_scales: Scales = "nothing"
    arithmetic: str = "float32"
    largest: int = 0  # integer, where rows have scales

    @property
    def cell_terms(self) -> int:
        """The weights of one output that lie together in a strip."""
        return 1 if self.name == "float16_weights" else 32 // self.bits

    @property
    def stored_bits(self) -> float:
        """For each weight, with a block's scale and zero point."""
        return self.bits + (self.weight_scales == "blocks") * 40 / 32


# The order is that of the public C enum, and of saved layers. Those after int4 are how models' files run.
PRECISIONS = {
    row.name: row
    for row in (
        Precision("float32", 32),
        Precision("int16", 16, "rows", "rows", "int16", 32766),
        Precision("int8", 8, "rows", "rows", "int8", 127),
        Precision("int4", 4, "blocks", "blocks", "int4"),
        Precision("dynamic_uint8", 8, "rows", "tensor", "int8", 127),
        Precision("float16_weights", 16),
        Precision("bfloat16_weights", 16),
        Precision("int8_weights", 8, "blocks"),
        Precision("int4_weights", 4, "blocks"),
    )
}
