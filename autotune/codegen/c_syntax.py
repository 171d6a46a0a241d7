"""Spells the types of core/c_types.py in C: declarations, values and comparisons."""

import math
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from autotune.core.c_types import DIMS, SHAPE, TENSOR, TEXT, CType, Enum, Items, Member, Struct

INTERNAL_PREFIX = "at"  # of the hidden functions that do the work, in every library


def prefixed(text: str, prefix: str = INTERNAL_PREFIX) -> str:
    return text.format(p=prefix, P=prefix.upper())


def declare(ctype: CType, name: str, prefix: str = INTERNAL_PREFIX) -> str:
    if isinstance(ctype, Items):
        if ctype.length:
            return declare(ctype.item, f"{name}[{ctype.length}]", prefix)
        return f"const {declare(ctype.item, f'*{name}', prefix)}"
    return prefixed(ctype.name, prefix) + " " * (not ctype.name.endswith("*")) + name


def members(items: Iterable[Member], prefix: str = INTERNAL_PREFIX) -> str:
    """The lines between a struct's braces."""
    return "\n".join(
        f"  {declare(x.type, x.name, prefix)};" + (f" /* {x.comment} */" if x.comment else "") for x in items
    )


def define(ctype: Enum | Struct, prefix: str = INTERNAL_PREFIX) -> str:
    """A name such as "struct key" is defined as a tag, and any other as a typedef."""
    if isinstance(ctype, Enum):
        keyword, body = "enum", f"{{ {', '.join(constant(ctype, word, prefix) for word in ctype.words)} }}"
    else:
        keyword, body = "struct", f"{{\n{members(ctype.members, prefix)}\n}}"
    name = prefixed(ctype.name, prefix)
    return f"{name} {body};" if name.startswith(f"{keyword} ") else f"typedef {keyword} {body} {name};"


def constant(enum: Enum, word: str, prefix: str = INTERNAL_PREFIX) -> str:
    return f"{prefixed(enum.prefix, prefix)}_{word.upper()}"


def comment(text: str) -> str:
    return "/* " + "\n * ".join(textwrap.wrap(text, 104)) + " */"


def initializer(ctype: CType, value: Any, data: Callable[[Any], str] = str) -> str:
    """A tensor's value is an Operand, and `data` gives the expression for where its elements are."""
    if isinstance(ctype, Enum):
        return constant(ctype, value)
    if isinstance(ctype, Struct):
        return f"{{{designators(ctype.members, value, data)}}}"
    if isinstance(ctype, Items):
        items = f"{{{', '.join(initializer(ctype.item, item, data) for item in value) or 0}}}"
        return items if ctype.length else f"(const {declare(ctype.item, '[]')}){items}"
    if ctype == TENSOR:
        return f"{{{data(value)}, {initializer(SHAPE, value.shape)}}}"
    if ctype in (SHAPE, DIMS):
        return f"{{{len(value)}, {'(const int64_t[])' * (ctype == DIMS)}{literal(value or [0])}}}"
    if value is None:
        return "NULL"
    if ctype.name == "double" and math.isfinite(value):
        return repr(float(value))
    return literal(value) + "u" * (ctype.name == "uint64_t")


def designators(items: Iterable[Member], values: Mapping[str, Any], data: Callable[[Any], str] = str) -> str:
    types = {member.name: member.type for member in items}
    return ", ".join(f".{name} = {initializer(types[name], x, data)}" for name, x in values.items()) or "0"


def literal(value: str | float | Sequence[Any]) -> str:
    """Any text stays inside its quotes."""
    if isinstance(value, str):
        escaped = (
            f"\\{chr(byte)}" if byte in b'"\\?' else chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}"
            for byte in value.encode()
        )
        return f'"{"".join(escaped)}"'
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        if math.isfinite(value):
            return f"{value!r}f"
        return '__builtin_nanf("")' if math.isnan(value) else f"{'-' * (value < 0)}__builtin_inff()"
    return f"{{{', '.join(map(literal, value))}}}"


def equal(ctype: CType, a: str, b: str) -> str:
    if isinstance(ctype, Struct):
        return " && ".join(equal(x.type, f"{a}.{x.name}", f"{b}.{x.name}") for x in ctype.members)
    if isinstance(ctype, Items):
        return " && ".join(equal(ctype.item, f"{a}[{i}]", f"{b}[{i}]") for i in range(ctype.length))
    function = {TEXT.name: "text_equal", DIMS.name: "dims_equal"}.get(ctype.name)
    return f"{function}({a}, {b})" if function else f"{a} == {b}"
