"""Translates the formulas of core/formula.py to C."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field

from autotune.codegen import c_syntax
from autotune.core.c_types import DIMS, INT64, TEXT, CType

_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.And: "&&",
    ast.Or: "||",
    ast.Not: "!",
    ast.USub: "-",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}
_FUNCTIONS = {"min": "min_int({})", "max": "max_int({})", "len": "{}.rank", "volume": "dims_volume({})"}


@dataclass(frozen=True)
class Translator:
    """A name is a member of `owner` if it has a type here, else a derived name, else an integer variable."""

    types: Mapping[str, CType] = field(default_factory=dict)
    derived: Mapping[str, str] = field(default_factory=dict)
    owner: str = "key"

    def __call__(self, formula: str) -> str:
        return self._expression(ast.parse(formula, mode="eval").body)

    def _expression(self, node: ast.expr) -> str:
        c = self._expression
        match node:
            case ast.Constant(value=int(value)):
                return str(value).lower()
            case ast.Name(name) if name in self.types:
                return f"{self.owner}->{name}"
            case ast.Name(name):
                return self(self.derived[name]) if name in self.derived else name
            case ast.Subscript(value, index):
                return f"{c(value)}{'.dims' * (self._type(value) == DIMS)}[{c(index)}]"
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name].format(", ".join(map(c, arguments)))
            case ast.UnaryOp(operator, operand):
                return f"({_OPERATORS[type(operator)]}{c(operand)})"
            case ast.BinOp(left, ast.FloorDiv(), right):
                return f"divide_down({c(left)}, {c(right)})"
            case ast.BinOp(left, operator, right):
                return f"({c(left)} {_OPERATORS[type(operator)]} {c(right)})"
            case ast.BoolOp(operator, values):
                return f"({f' {_OPERATORS[type(operator)]} '.join(map(c, values))})"
            case ast.IfExp(test, body, otherwise):
                return f"({c(test)} ? {c(body)} : {c(otherwise)})"
            case ast.Compare(left, operators, rights):
                return f"({' && '.join(map(self._comparison, [left, *rights], operators, rights))})"
        raise ValueError(f"a formula cannot hold {ast.unparse(node)}")

    def _comparison(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> str:
        ours, ctype, sign = self._expression(left), self._type(left), _OPERATORS[type(operator)]
        match right:
            case ast.Tuple(items):
                same = " && ".join(f"{ours}[{i}] == {self._expression(x)}" for i, x in enumerate(items))
            case ast.Constant(value=str(word)) if ctype == TEXT:
                same = c_syntax.equal(TEXT, ours, c_syntax.literal(word))
            case ast.Constant(value=str(word)):
                return f"{ours} {sign} {c_syntax.initializer(ctype, word)}"
            case _:
                return f"{ours} {sign} {self._expression(right)}"
        return {"==": same, "!=": f"!({same})"}[sign]

    def _type(self, node: ast.expr) -> CType:
        return self.types.get(node.id, INT64) if isinstance(node, ast.Name) else INT64
