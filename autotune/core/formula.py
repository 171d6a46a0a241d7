"""Facts that both languages need, written once as Python expressions on integers.

Python evaluates a formula here, and codegen/formulas.py translates it to C. A formula may use arithmetic,
comparisons, `and`, `or`, `not`, `x if c else y`, constant indices, and the functions below.
"""

import ast
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from types import CodeType
from typing import Any

_FUNCTIONS = {"__builtins__": {}, "min": min, "max": max, "len": len, "volume": math.prod}


class Scope(dict[str, Any]):
    """Values by name, and further names that are defined by formulas over them."""

    def __init__(self, values: Mapping[str, Any], derived: Mapping[str, str]) -> None:
        super().__init__(values)
        self._derived = derived

    def __missing__(self, name: str) -> Any:
        return self.evaluate(self._derived[name])

    def evaluate(self, formula: str) -> Any:
        return eval(_compiled(formula), _FUNCTIONS, self)  # our own text, never a user's


@dataclass(frozen=True)
class Rule:
    """A function on integers, which C has under the same name."""

    name: str
    parameters: tuple[str, ...]
    formula: str
    comment: str

    def __call__(self, *arguments: int) -> int:
        return int(self._function(*arguments))

    @cached_property
    def _function(self) -> Any:
        return Scope({}, {}).evaluate(f"lambda {', '.join(self.parameters)}: {self.formula}")


def all_of(*conditions: str) -> str:
    return " and ".join(f"({each})" for each in conditions if each != "True") or "True"


def names_in(formula: str, derived: Mapping[str, str]) -> set[str]:
    """The names that it reads, directly or through derived ones."""
    names = {node.id for node in ast.walk(ast.parse(formula)) if isinstance(node, ast.Name)}
    return names.union(*(names_in(derived[name], derived) for name in names & derived.keys()))


@cache
def _compiled(formula: str) -> CodeType:
    return compile(formula, "<formula>", "eval")
