"""The arrays that a user's op declares, however it spells them, and values to test it on."""

import inspect
import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from autotune.core.c_types import MAX_INPUTS, MAX_RANK
from autotune.core.dtypes import KERNEL_TYPES
from autotune.core.problem import Array, Operand
from autotune.ops.custom.definition import ContractError
from autotune.ops.elementwise.syntax import identifier_fault


def read_inputs(given: Any, reference: Callable[..., Any]) -> tuple[Operand, ...]:
    """Inputs without names get those of the reference's parameters."""
    if not isinstance(given, Iterable) or isinstance(given, str):
        raise ContractError(f"gave {given!r}, expected a list of shapes or a dict of them")
    if not isinstance(given, Mapping):
        items = list(given)
        if any(isinstance(item, int) for item in items):
            raise ContractError(f"gave {given!r}, expected a list of shapes, such as [{tuple(items)}]")
        given = dict(zip(_names(reference, len(items)), items, strict=True))
    if not 1 <= len(given) <= MAX_INPUTS:
        raise ContractError(f"gave {len(given)} inputs, expected 1 to {MAX_INPUTS}")
    for name in given:
        if fault := identifier_fault(str(name)):
            raise ContractError(f"gave an input the name {name!r}, which {fault}")
    return tuple(read_operand(name, item) for name, item in given.items())


def read_operand(name: str, given: Any) -> Operand:
    """From a shape, a length, a pair of either and a dtype, or anything with `shape` and `dtype`."""
    shape, dtype = given, "float32"
    if hasattr(given, "dtype") and not isinstance(given, np.generic):
        shape, dtype = given.shape, given.dtype
    elif isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[1], str | type | np.dtype):
        shape, dtype = given
    try:
        sizes = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
        dtype = np.dtype(dtype).name
    except TypeError:
        raise ContractError(f"gave {given!r} for {name}, expected a shape or (shape, dtype)") from None
    if dtype not in KERNEL_TYPES:
        raise ContractError(f"gave {name} the dtype {dtype}, expected one of {', '.join(KERNEL_TYPES)}")
    if len(sizes) > MAX_RANK or min(sizes, default=1) < 1:
        raise ContractError(f"gave {name} the shape {sizes}, expected up to {MAX_RANK} sizes of at least 1")
    return Operand(name, sizes, dtype)


def _names(reference: Callable[..., Any], count: int) -> list[str]:
    parameters = inspect.signature(reference).parameters.values()
    names = [p.name for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)][:count]
    if len(names) == count and not any(map(identifier_fault, names)):
        return names
    return [f"x{index}" for index in range(count)]


def drawn(operand: Operand, generator: np.random.Generator) -> Array:
    if operand.dtype == "float32":
        return np.asarray(generator.standard_normal(operand.shape, np.float32))
    limits = np.iinfo(operand.dtype)  # int32 stays small enough for sums and products
    values = generator.integers(max(limits.min, -1000), min(limits.max, 1000), operand.shape, endpoint=True)
    return np.asarray(values, operand.dtype)
