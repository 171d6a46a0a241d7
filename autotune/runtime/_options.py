"""Turns options into the members of C descriptors. C checks their values."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from ._arrays import DTYPES, FLOAT32, Array, DType, Shape, as_input, dense
from ._native import c_shape, ffi, lib

Sizes: TypeAlias = int | Sequence[int]
Activation: TypeAlias = str | Sequence[str | float] | None

DEFAULT_SLOPE = 0.01
PARAMETER_COUNTS = {"clip": 2, "leaky_relu": 1}


def integer_tuple(name: str, value: Any) -> tuple[int, ...]:
    try:
        return tuple(map(operator.index, value if isinstance(value, Iterable) else [value]))
    except TypeError:
        raise TypeError(f"{name} is {value!r}, expected integers") from None


def integers(name: str, value: Sizes, count: int) -> tuple[int, ...]:
    """A number, or a sequence that repeats to `count` numbers."""
    items = integer_tuple(name, value)
    if not items or count % len(items):
        forms = {
            1: "one number",
            2: "a number or a pair",
            4: "a number, a pair or (top, left, bottom, right)",
        }
        raise ValueError(f"{name} is {value!r}, expected {forms[count]}")
    return items * (count // len(items))


def real(name: str, value: Any) -> float:
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} is {value!r}, expected a number")
    return float(value)


def shape_of(array: "Array | None") -> tuple[int, Shape]:
    return (0, ()) if array is None else (array.ndim, array.shape)


def axes_of(array: Array, axis: Sizes | None) -> tuple[int, ...]:
    return integer_tuple("axis", range(array.ndim) if axis is None else axis)


def c_layout(layout: str) -> int:
    if layout not in ("nhwc", "nchw"):
        raise ValueError(f'layout is {layout!r}, expected "nhwc" or "nchw"')
    return int(lib.TUNED_NCHW if layout == "nchw" else lib.TUNED_NHWC)


def c_precision(precision: str, *narrow: str) -> int:
    if not isinstance(precision, str) or precision not in ("float32", *narrow):
        raise ValueError(f"precision is {precision!r}, expected one of {', '.join(('float32', *narrow))}")
    return int(getattr(lib, f"TUNED_PRECISION_{precision.upper()}"))


def is_bilinear(mode: str) -> bool:
    if mode not in ("nearest", "bilinear"):
        raise ValueError(f'mode is {mode!r}, expected "nearest" or "bilinear"')
    return mode == "bilinear"


def c_string(name: str, value: str) -> Any:
    if "\0" in value:
        raise ValueError(f"{name} is {value!r}, expected no NUL character")
    return ffi.new("char[]", value.encode())


def c_dtype(dtype: DType) -> int:
    return DTYPES.index(dtype)


def c_tensor(name: str, value: Any, dtype: DType = FLOAT32) -> dict[str, Any]:
    if value is None:
        return {}
    array = dense(as_input(name, value, dtype))
    return {"data": ffi.from_buffer(array), "shape": c_shape(array.shape)}


def c_activation(activation: Activation) -> dict[str, Any]:
    if activation is None:
        return {}
    parameters: list[Any]
    name, *parameters = activation if isinstance(activation, tuple | list) and activation else [activation]
    if name == "leaky_relu" and not parameters:
        parameters = [DEFAULT_SLOPE]
    expected = 'expected a unary function\'s name, ("clip", low, high) or ("leaky_relu", slope)'
    if not isinstance(name, str) or not all(hasattr(value, "__float__") for value in parameters):
        raise TypeError(f"activation is {activation!r}, {expected}")
    if len(parameters) != PARAMETER_COUNTS.get(name, 0):
        raise ValueError(f"activation is {activation!r}, {expected}")
    return {"name": c_string("activation", name), "parameters": [float(value) for value in parameters]}
