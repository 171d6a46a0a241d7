"""Turns what callers pass into NumPy arrays, with errors that name the argument."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ._native import ffi

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
DType: TypeAlias = "np.dtype[Any]"
Shape: TypeAlias = tuple[int, ...]

FLOAT32, INT8, UINT8, INT32 = map(np.dtype, ("float32", "int8", "uint8", "int32"))
BYTE_TYPES = (INT8, UINT8)
_NAMES = ffi.typeof("tuned_dtype").elements
DTYPES = tuple(np.dtype(_NAMES[number].removeprefix("TUNED_").lower()) for number in sorted(_NAMES))

_NUMPY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_WRITABLE_DLPACK_FROM = "2.2.5"  # of NumPy

_CACHE_LINE = 64
_ALIGNED_FROM_BYTES = 1 << 15


def allocator(shape: Shape, dtype: DType) -> Callable[[], Array]:
    """Makes outputs. A large one starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * dtype.itemsize
    if size < _ALIGNED_FROM_BYTES:
        return partial(np.empty, shape, dtype)

    def allocate() -> Array:
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        return np.ndarray(
            shape, dtype, memory, -int(ffi.cast("uintptr_t", ffi.from_buffer(memory))) % _CACHE_LINE
        )

    return allocate


def view(name: str, value: Any) -> Array:
    """The same memory as an array, unless the value gives only copies."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "detach") and getattr(value, "requires_grad", False):
        value = value.detach()  # a model's parameters; there are no gradients here
    try:
        if not hasattr(value, "__array__") and _has_only_dlpack(value):
            return np.from_dlpack(value)
        # NumPy would take bytes for one string.
        return np.frombuffer(value, UINT8) if isinstance(value, bytes) else np.asarray(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise TypeError(f"{name} is a {type(value).__name__} that gives no CPU array: {error}") from None


def _has_only_dlpack(value: Any) -> bool:
    if not hasattr(value, "__dlpack__") or any(hasattr(value, name) for name in _NUMPY_PROTOCOLS):
        return False
    try:
        memoryview(value)
    except TypeError:
        return True
    return False


def as_input(name: str, value: Any, dtype: DType = FLOAT32) -> Array:
    array = value if type(value) is np.ndarray else view(name, value)
    if array.dtype != dtype:
        raise TypeError(f"{name} has dtype {array.dtype}, expected {dtype}")
    return array


def as_optional(name: str, value: Any, dtype: DType) -> Array:
    """An input that may be left out, which a descriptor says with a shape of rank 0."""
    array = as_input(name, value, dtype)
    if not array.ndim:
        raise ValueError(f"{name} has shape (), expected at least one dimension")
    return array


def as_one_of(name: str, value: Any, dtypes: tuple[DType, ...]) -> Array:
    array = view(name, value)
    if array.dtype not in dtypes:
        raise TypeError(f"{name} has dtype {array.dtype}, expected {' or '.join(map(str, dtypes))}")
    return array


def as_operand(name: str, value: Any) -> Array:
    """An input of an elementwise function, where a plain number will do."""
    if isinstance(value, int | float | np.integer | np.floating):
        with np.errstate(over="ignore"):
            return np.array(value, FLOAT32)
    return as_input(name, value)


def as_output(value: Any, shape: Shape, dtype: DType, name: str = "out") -> Array:
    array = as_input(name, value, dtype)
    require_shape(name, array, shape)
    if not array.flags.writeable or isinstance(value, np.generic | list | tuple):
        raise ValueError(_why_unwritable(value))
    if value is not array:
        require_shared("out", value, array, "the result would be lost")
    return array


def _why_unwritable(out: Any) -> str:
    if not _has_only_dlpack(out):
        return "out is read-only, expected a writable array"
    if np.lib.NumpyVersion(np.__version__) < _WRITABLE_DLPACK_FROM:
        return (
            f"out has only DLPack, and writing through that needs NumPy {_WRITABLE_DLPACK_FROM} or newer; "
            f"this is {np.__version__}"
        )
    return "out is read-only, or its DLPack is older than 1.0 and cannot say that it is writable"


def require_shared(name: str, value: Any, array: Array, consequence: str) -> None:
    """Checks that `array`, which came from `value`, is no copy.

    It converts the value again, since many an `__array__` lacks NumPy's `copy=False` or ignores it.
    """
    if isinstance(value, (np.ndarray, np.generic, int, float)) or not array.size:
        return
    if type(value).__module__ == "torch":  # its tensors never copy, and take microseconds to convert
        return
    if not np.may_share_memory(array, view(name, value)):
        raise ValueError(
            f"{name} is a {type(value).__name__} that gives only a copy of its data, so {consequence}; "
            "expected an array that shares its memory"
        )


def require_shape(name: str, array: Array, shape: Shape) -> None:
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, expected {shape}")


def dense(array: Array) -> Array:
    return array if array.flags.c_contiguous else array.copy()


def require_bindable(name: str, array: Array) -> None:
    if not array.flags.c_contiguous:
        raise ValueError(f"{name} has strides {array.strides}, but bind expects a C-contiguous array")
    if not array.flags.aligned:
        raise ValueError(f"{name} is misaligned, but bind expects an array aligned to its elements")
