"""The C API under a given prefix: its header, its exported functions, and what cffi reads of it."""

from dataclasses import dataclass
from typing import Any

from autotune.codegen import c_syntax
from autotune.codegen.c_syntax import INTERNAL_PREFIX, prefixed
from autotune.codegen.catalog import Catalog
from autotune.codegen.render import Source, render
from autotune.core import c_types
from autotune.core.schema import Descriptor

PYTHON_PREFIX = "tuned"  # of what Python calls, so that one binding serves libraries of any name


@dataclass(frozen=True)
class Export:
    """A public function, which passes its arguments on to the hidden one. "{p}" stands for the prefix."""

    result: str
    name: str
    parameters: tuple[str, ...]

    def declaration(self, prefix: str) -> str:
        start = c_syntax.declare(c_types.Scalar(self.result), f"{prefix}_{self.name}", prefix)
        return f"{start}({prefixed(', '.join(self.parameters), prefix) or 'void'})"

    def body(self, prefix: str) -> str:
        # The public and the internal types are declared alike, but C holds them to be different.
        arguments = ["(void *)" * ("{p}" in x) + x.split()[-1].lstrip("*") for x in self.parameters]
        call = f"{INTERNAL_PREFIX}_{self.name.lstrip('_')}({', '.join(arguments)})"
        cast = f"({prefixed(self.result, prefix)})" * ("{p}" in self.result)
        return call if self.result == "void" else f"return {cast}{call}"


@dataclass(frozen=True)
class Api:
    catalog: Catalog
    prefix: str = INTERNAL_PREFIX
    functions: tuple[Any, ...] = ()  # elementwise ones, each of which gets an entry of its own
    own_ops: tuple[Any, ...] = ()
    is_private: bool = False  # no user's program sees it

    def is_free(self, *names: str) -> bool:
        """Whether none of those is the name of one of the user's own functions."""
        taken = {each.name for each in self.functions}
        return taken.union(
            op.name + suffix for op in self.own_ops for suffix in ("_plan", "_desc")
        ).isdisjoint(names)

    def descriptors(self) -> dict[Descriptor, list[str]]:
        """Each descriptor with the names of its ops.

        A user may take the name of a newer op, so such an op has a second one that starts with an underscore.
        """
        found: dict[Descriptor, list[str]] = {}
        for name, op in self.catalog.ops.items():
            names = found.setdefault(op.schema.descriptor, [])
            names += [name] * self.is_free(f"{name}_plan", f"{name}_desc")
            names += [f"_{name}"] * (not self.is_private and f"{name}_plan" not in self.catalog.reserved)
        return found

    def header(self) -> str:
        return self._render(bare=False)[0]

    def declarations(self) -> str:
        """What cffi reads: the header without its preprocessor lines, and the keys for the recorder."""
        keys = (c_syntax.define(each, self.prefix) for each in (c_types.DIMS_STRUCT, *self.catalog.keys))
        return "\n".join([self._render(bare=True)[0], *keys, ""])

    def exports(self) -> Source:
        declarations = self.declarations() if self.is_private else f'#include "{self.prefix}.h"'
        exports = self._render(bare=True)[1]
        text = render("package/exports.c.j2", api=self, declarations=declarations, exports=exports)
        return Source("exports.c", text)

    def _render(self, bare: bool) -> tuple[str, list[Export]]:
        exports: list[Export] = []

        def function(result: str, name: str, *parameters: str) -> str:
            exports.append(Export(result, name, parameters))
            return f"{exports[-1].declaration(self.prefix)};"

        def newer(result: str, name: str, *parameters: str) -> str:
            """One whose name a user may have taken."""
            return function(result, name if self.is_free(name) else f"_{name}", *parameters)

        text = render("package/api.h.j2", api=self, bare=bare, function=function, newer=newer, c=c_types)
        return text, exports
