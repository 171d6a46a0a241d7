"""Checks and canonical forms for the fields that several ops share."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeVar

from autotune.core.c_types import LAYOUTS, MAX_RANK
from autotune.core.formula import Rule
from autotune.util.errors import InputError

Shape = tuple[int, ...]
Sizes = int | tuple[int, ...]  # one number stands for all

INFINITIES = ("inf", "-inf")  # as an entry spells them, since JSON has no such numbers
_LARGEST_OPTION = 2**31 - 1

BROADCAST_SIZE = Rule(
    "broadcast_size",
    ("a", "b"),
    "a if b == 1 or a == b else b if a == 1 else -1",
    "The size of an axis on which two operands meet, or -1 if they do not broadcast.",
)

_Value = TypeVar("_Value")


def settle(problem: object, **fields: Any) -> None:
    """Stores canonical values in a frozen dataclass, while it is being checked."""
    for name, value in fields.items():
        object.__setattr__(problem, name, value)


def positive(name: str, value: int) -> int:
    if value < 1:
        raise InputError(f"{name} = {value}, but it must be at least 1")
    return value


def layout(name: str, value: str) -> str:
    require_one_of(name, value, LAYOUTS)
    return value


def require_one_of(name: str, value: str, allowed: Sequence[str]) -> None:
    if value not in allowed:
        raise InputError(
            f"{name} = {json.dumps(value)}, but it must be {' or '.join(map(json.dumps, allowed))}"
        )


def require_shape(name: str, shape: Sequence[int], rank: int | None = None) -> Shape:
    if rank is not None and len(shape) != rank:
        raise InputError(f"{name} = {list(shape)}, but it must have {rank} dimensions")
    if len(shape) > MAX_RANK:
        raise InputError(f"{name} has {len(shape)} dimensions, but the limit is {MAX_RANK}")
    if any(size < 1 for size in shape):
        raise InputError(f"{name} = {list(shape)}, but every size must be at least 1")
    return tuple(shape)


def require_inputs(name: str, keys: Iterable[str], inputs: Sequence[str]) -> None:
    for key in keys:
        if key not in inputs:
            raise InputError(f"{name} has {key!a}, which is none of the inputs {list(inputs)}")


def first_second_and_rest(
    values: Mapping[str, _Value],
) -> tuple[_Value, _Value | None, dict[str, _Value] | None]:
    """The canonical form of a value for each input. The rest are those that differ from the second."""
    (_, first), *others = values.items()
    second = others[0][1] if others else None
    return first, second, {name: value for name, value in others if value != second} or None


def pair(name: str, value: Sizes, least: int = 1) -> tuple[int, int]:
    """(height, width)."""
    sizes = _in_range(name, value, least)
    if len(sizes) not in (1, 2):
        raise InputError(f"{name} = {list(sizes)}, but it must be a number or [height, width]")
    return sizes[0], sizes[-1]


def sides(name: str, value: Sizes) -> tuple[int, int, int, int]:
    """(top, left, bottom, right)."""
    sizes = _in_range(name, value, 0)
    if len(sizes) not in (1, 2, 4):
        raise InputError(
            f"{name} = {list(sizes)}, but it must be a number, [height, width] or [top, left, bottom, right]"
        )
    top, left, bottom, right = sizes * (4 // len(sizes))
    return top, left, bottom, right


def broadcast(shapes: Mapping[str, Shape]) -> Shape:
    """The shape that they have together. NumPy's own function stops at 32 dimensions."""
    rank = max(map(len, shapes.values()))
    result = (1,) * rank
    for name, shape in shapes.items():
        aligned = (1,) * (rank - len(shape)) + shape
        if -1 in (wider := tuple(map(BROADCAST_SIZE, aligned, result))):
            raise InputError(f"{name} = {list(shape)} does not broadcast with {list(result)}")
        result = wider
    return result


def times(sizes: Sequence[int]) -> str:
    return "×".join(map(str, sizes)) or "scalar"


def words(*parts: object) -> str:
    """Joins the parts that are not empty, false or None."""
    return " ".join(str(part) for part in parts if part)


def folded(shape: Sequence[int], rank: int) -> Shape:
    """`rank` dims counted from the last axis, with any further ones multiplied into the final one."""
    backwards = [*reversed(shape), *[1] * rank]
    return (*backwards[: rank - 1], math.prod(backwards[rank - 1 :]))


def _in_range(name: str, value: Sizes, least: int) -> Shape:
    sizes = (value,) if isinstance(value, int) else tuple(value)
    for size in sizes:
        if not least <= size <= _LARGEST_OPTION:
            raise InputError(f"{name} holds {size}, but it must be from {least} to {_LARGEST_OPTION}")
    return sizes
