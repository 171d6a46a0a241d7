"""The C API under a given prefix: its header, its exported functions, and what cffi reads of it."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from autotune.codegen.render import Source, render

INTERNAL_PREFIX = "at"  # of the hidden functions that do the work, in every library
PYTHON_PREFIX = "tuned"  # of what Python calls, so that one binding serves libraries of any name

_PROTOTYPE = re.compile(r"^(?P<result>\w[\w *]*?)(?P<name>\w+)\((?P<parameters>[^)]*)\);", re.MULTILINE)


@dataclass(frozen=True)
class Export:
    declaration: str
    forwarding: str


def api_header(prefix: str, functions: tuple[Any, ...] = (), ops: tuple[Any, ...] = ()) -> str:
    """Each of the elementwise `functions` gets an entry of its own, as does each of the user's `ops`."""
    return render("package/api.h.j2", prefix=prefix, functions=functions, ops=ops)


@cache
def api_names() -> frozenset[str]:
    """Every function, type and constant, in lower case and without the prefix."""
    return frozenset(re.findall(rf"\b{INTERNAL_PREFIX}_(\w+)", api_header(INTERNAL_PREFIX).lower()))


def declarations(header: str) -> str:
    """A header without its comments and preprocessor lines, as cffi takes it."""
    header = re.sub(r"#ifdef __cplusplus.*?#endif|/\*.*?\*/", "", header, flags=re.DOTALL)
    return "".join(f"{line}\n" for line in header.splitlines() if line.strip() and not line.startswith("#"))


def exports_source(prefix: str, functions: tuple[Any, ...] = (), ops: tuple[Any, ...] = ()) -> Source:
    prototypes = _PROTOTYPE.finditer(declarations(api_header(prefix)))
    exports = [_export(prototype, prefix) for prototype in prototypes]
    return Source(
        "exports.c",
        render("package/exports.c.j2", prefix=prefix, exports=exports, functions=functions, ops=ops),
    )


def _export(prototype: re.Match[str], prefix: str) -> Export:
    # The public and the internal types are declared alike, but C holds them to be different.
    arguments = [
        ("(void *)" if "*" in parameter and f"{prefix}_" in parameter else "")
        + re.split(r"\W", parameter)[-1]
        for parameter in prototype["parameters"].split(",")
        if parameter != "void"
    ]
    result = prototype["result"].strip()
    call = f"{INTERNAL_PREFIX}{prototype['name'].removeprefix(prefix)}({', '.join(arguments)})"
    cast = f"({result})" if f"{prefix}_" in result else ""
    return Export(prototype[0].rstrip(";"), call if result == "void" else f"return {cast}{call}")
