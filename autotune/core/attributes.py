"""The types of an op's attributes.

A field that is annotated with one of them is checked, put in canonical form, made a member of the op's
dispatch key in C, and read back from that key when calls are recorded.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from autotune.core import c_types, fields
from autotune.core.c_types import CType


@dataclass(frozen=True)
class Attribute:
    c_type: CType
    canonical: Callable[[str, Any], Any] = lambda name, value: value  # raises InputError for a bad value
    key: Callable[[Any, Any], Any] = lambda value, problem: value  # the value as the key holds it
    reader: str = "plain"  # the function in runtime/_entries.py that turns the key's value into an entry's


Count = Annotated[int, Attribute(c_types.INT64, fields.positive)]
Flag = Annotated[bool, Attribute(c_types.BOOL)]
Dims = Annotated[fields.Shape, Attribute(c_types.DIMS, fields.require_shape, reader="dims")]
Layout = Annotated[str, Attribute(c_types.LAYOUT, fields.layout, reader="word")]

PAIR = Attribute(c_types.PAIR, fields.pair, reader="items")
Pair = Annotated[fields.Sizes, PAIR]
Sides = Annotated[fields.Sizes, Attribute(c_types.SIDES, fields.sides, reader="items")]

# A problem in float32 leaves all but its first dtype out of its entry.
DTYPE = Attribute(c_types.DTYPE, key=lambda value, problem: value or "float32", reader="word")
DType = Annotated[str, DTYPE]
OptionalDType = Annotated[str | None, DTYPE]
