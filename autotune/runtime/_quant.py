"""What the integers of a quantized array stand for."""

import operator
from typing import Any, NamedTuple

import numpy as np

from ._arrays import BYTE_TYPES, FLOAT32, DType
from ._options import c_dtype


class _Fields(NamedTuple):
    scale: float
    zero_point: int
    dtype: DType


class Quant(_Fields):
    """An array of `dtype` stands for (integer - zero_point) * scale. The scale is rounded to float32."""

    __slots__ = ()

    def __new__(cls, scale: Any, zero_point: Any = 0, dtype: Any = np.int8) -> "Quant":
        try:
            known = np.dtype(dtype) in BYTE_TYPES
        except TypeError:
            known = False
        if not known:
            raise TypeError(f"dtype is {getattr(dtype, '__name__', dtype)}, expected int8 or uint8")
        if isinstance(scale, str | bytes) or np.size(scale) != 1 or np.asarray(scale).dtype.kind not in "fiu":
            raise TypeError(f"scale is {scale!r}, expected one number")
        with np.errstate(over="ignore"):
            rounded = float(np.asarray(scale).astype(FLOAT32).item())
        if not 0 < rounded < np.inf:
            raise ValueError(f"scale is {scale!r}, expected a positive and finite float32")
        try:
            integer = operator.index(np.asarray(zero_point).item())
        except (TypeError, ValueError):
            raise TypeError(f"zero_point is {zero_point!r}, expected one integer") from None
        limits = np.iinfo(dtype)
        if not limits.min <= integer <= limits.max:
            raise ValueError(
                f"zero_point is {integer}, expected {limits.min} to {limits.max} for {limits.dtype}"
            )
        return super().__new__(cls, rounded, integer, np.dtype(dtype))

    def __repr__(self) -> str:
        return f"Quant({np.float32(self.scale)!s}, {self.zero_point}, np.{self.dtype})"


def as_quant(name: str, value: Any) -> Quant:
    """Another library's Quant will do."""
    if isinstance(value, Quant):
        return value
    if not all(hasattr(value, field) for field in Quant._fields):
        raise TypeError(f"{name} is {value!r}, expected a Quant")
    return Quant(value.scale, value.zero_point, value.dtype)


def optional_quant(name: str, value: Any) -> Quant | None:
    return None if value is None else as_quant(name, value)


def dtype_of(quant: Quant | None) -> DType:
    return FLOAT32 if quant is None else quant.dtype


def c_quant(quant: Quant | None) -> tuple[Any, ...]:
    return () if quant is None else (c_dtype(quant.dtype), quant.scale, quant.zero_point)
