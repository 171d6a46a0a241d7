"""The fields of a descriptor as a C initializer."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from autotune.codegen.api import INTERNAL_PREFIX, api_header, declarations
from autotune.codegen.render import c_literal
from autotune.ops import Constant, Operand


def initializer(fields: Mapping[str, Any], data: Callable[[Operand], str]) -> str:
    """Designators, without the braces around them. `data` gives the expression for a tensor's data."""

    def spell(name: str, value: Any) -> str:
        if isinstance(value, Constant):
            return f"AT_{value}"
        if isinstance(value, Operand):
            return f"{{{data(value)}, {c_shape(value.shape)}}}"
        if isinstance(value, Mapping):
            return f"{{{initializer(value, data)}}}"
        if isinstance(value, bytes):
            return f"(const uint8_t[]){c_literal(list(value))}"
        if name == "inputs":
            return f"(const at_shape[]){{{', '.join(map(c_shape, value))}}}"
        if name == "input_quants":
            return f"(const at_quant[]){{{', '.join(spell('', quant) for quant in value)}}}"
        return c_shape(value) if name in _shape_fields() else c_literal([0] if value in ([], ()) else value)

    return ", ".join(f".{name} = {spell(name, value)}" for name, value in fields.items()) or "0"


def c_shape(shape: tuple[int, ...]) -> str:
    return f"{{{len(shape)}, {c_literal(shape or [0])}}}"


@cache
def _shape_fields() -> frozenset[str]:
    """Their values are tuples, as those of plain arrays are, so only the header tells them apart."""
    lists = re.findall(r"\bat_shape ([\w, ]+);", declarations(api_header(INTERNAL_PREFIX)))
    return frozenset(name for names in lists for name in names.split(", "))
