"""The number types. The C enum, the C table of traits and a library's NumPy dtypes all come from here."""

from dataclasses import dataclass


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
