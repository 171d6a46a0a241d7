"""Arrays that end at an unmapped page, so that a kernel which reads or writes past them crashes."""

import math
import mmap
from functools import cache
from typing import Any

import cffi
import numpy as np

from autotune.core.problem import Array

_PROT_NONE = 0


def guarded(shape: tuple[int, ...], dtype: Any = np.float32, *, at_start: bool = False) -> Array:
    """With `at_start` the array begins right after such a page instead."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    inner = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inner + 2 * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE), np.uint8)
    ffi, libc = _libc()
    for guard in (0, mmap.PAGESIZE + inner):
        if libc.mprotect(memory.ctypes.data + guard, mmap.PAGESIZE, _PROT_NONE):
            raise OSError(ffi.errno, "cannot protect a guard page")
    start = mmap.PAGESIZE + (0 if at_start else inner - size)
    return np.asarray(memory[start : start + size].view(dtype).reshape(shape))


def guarded_copy(array: Array, *, at_start: bool = False) -> Array:
    copy = guarded(array.shape, array.dtype, at_start=at_start)
    copy[...] = array
    return copy


def make_read_only(array: Array) -> None:
    """A write to the guarded array crashes from now on."""
    ffi, libc = _libc()
    before = array.ctypes.data % mmap.PAGESIZE
    if libc.mprotect(array.ctypes.data - before, before + array.nbytes, mmap.PROT_READ):
        raise OSError(ffi.errno, "cannot make an array read-only")


@cache
def _libc() -> tuple[cffi.FFI, Any]:
    ffi = cffi.FFI()
    ffi.cdef("int mprotect(uintptr_t address, size_t length, int protection);")
    return ffi, ffi.dlopen(None)
