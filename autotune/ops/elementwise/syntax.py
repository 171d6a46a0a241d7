"""Reads a user's expression into a tree. The text is parsed, never evaluated, and none of it reaches C."""

import ast
import keyword
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import NoReturn

from autotune.ops.activation import DEFAULT_SLOPE
from autotune.ops.elementwise.functions import FUNCTIONS
from autotune.util.errors import InputError

MAX_LENGTH = 2000
MAX_DEPTH = 64

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,63}")
_OPERATORS = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "pow"}
_COMPARISONS = {
    ast.Lt: "less",
    ast.LtE: "less_equal",
    ast.Gt: "greater",
    ast.GtE: "greater_equal",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
}
_ALLOWED = "an expression holds inputs, numbers, + - * / **, elementwise functions and where(a < b, x, y)"


@dataclass(frozen=True)
class Node:
    op: str  # a function, a comparison, "where", "input" or "constant"
    children: tuple["Node", ...] = ()
    value: str | float = ""  # an input's name, or a constant

    def input_names(self) -> set[str]:
        own = {str(self.value)} if self.op == "input" else set()
        return own.union(*(child.input_names() for child in self.children))


def name_fault(name: str) -> str | None:
    """Why the name cannot be that of a function or an input."""
    return "is a built-in function" if name in FUNCTIONS or name == "where" else identifier_fault(name)


def identifier_fault(name: str) -> str | None:
    if not _NAME.fullmatch(name):
        return "must be an ASCII letter and up to 63 more letters, digits or underscores"
    if keyword.iskeyword(name):
        return "is a Python keyword"
    return "names the output" if name == "out" else None


@lru_cache(maxsize=64)  # a sweep repeats its expression
def parse(text: str) -> Node:
    if len(text) > MAX_LENGTH:
        raise InputError(f"expr has {len(text)} characters, but the limit is {MAX_LENGTH}")
    return _Parser(" ".join(text.split())).parse()


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text

    def parse(self) -> Node:
        # Python would fold look-alike letters together, and drop what follows a #.
        if stray := re.search(r"[^ -~]|#", self._text):
            self._refuse(stray.start(), f"the character {stray[0]!a} is not allowed")
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(self._text, mode="eval").body
        except SyntaxError as error:
            self._refuse((error.offset or len(self._text) + 1) - 1, error.msg)
        except (RecursionError, MemoryError):
            self._refuse(0, f"it nests more than {MAX_DEPTH} deep")
        return self._value(body, 0)

    def _value(self, node: ast.expr, depth: int) -> Node:
        if depth > MAX_DEPTH:
            self._refuse(node.col_offset, f"it nests more than {MAX_DEPTH} deep")
        match node:
            case ast.Constant(value=int(number) | float(number)) if not isinstance(number, bool):
                if abs(number) >= 2**128 - 2**103:
                    self._refuse(node.col_offset, "the number is too large for float32")
                return Node("constant", value=float(number))
            case ast.Name(id=name):
                if fault := name_fault(name):
                    self._refuse(node.col_offset, f'the input "{name}" {fault}')
                return Node("input", value=name)
            case ast.UnaryOp(op=ast.UAdd()):
                return self._value(node.operand, depth + 1)
            case ast.UnaryOp(op=ast.USub()):
                inner = self._value(node.operand, depth + 1)
                is_number = inner.op == "constant"
                return (
                    Node("constant", value=-float(inner.value)) if is_number else Node("negative", (inner,))
                )
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return Node(_OPERATORS[type(node.op)], self._values([node.left, node.right], depth))
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                return self._call(name, node, depth)
            case ast.Compare():
                self._refuse(node.col_offset, "a comparison may only be the first argument of where")
        self._refuse(node.col_offset, f"this is not allowed; {_ALLOWED}")

    def _values(self, nodes: list[ast.expr], depth: int) -> tuple[Node, ...]:
        return tuple(self._value(node, depth + 1) for node in nodes)

    def _call(self, name: str, call: ast.Call, depth: int) -> Node:
        if name not in FUNCTIONS and name != "where":
            self._refuse(call.col_offset, f'unknown function "{name}"')
        if name == "leaky_relu" and len(call.args) == 1:
            return Node(name, (*self._values(call.args, depth), Node("constant", value=DEFAULT_SLOPE)))
        expected = ("condition", "a", "b") if name == "where" else FUNCTIONS[name].arguments
        if len(call.args) != len(expected):
            self._refuse(call.col_offset, f"expected {name}({', '.join(expected)})")
        if name == "where":
            return Node(name, (self._condition(call.args[0], depth + 1), *self._values(call.args[1:], depth)))
        return Node(name, self._values(call.args, depth))

    def _condition(self, node: ast.expr, depth: int) -> Node:
        match node:
            case ast.Compare(ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
                return Node(_COMPARISONS[type(op)], self._values([node.left, right], depth))
        self._refuse(node.col_offset, "the condition must be one comparison: < <= > >= == or !=")

    def _refuse(self, offset: int, reason: str) -> NoReturn:
        start = max(0, offset - 40)
        excerpt = re.sub(r"[^ -~]", "?", self._text[start : offset + 30])
        raise InputError(f"expr, column {offset + 1}: {reason}\n    {excerpt}\n    {' ' * (offset - start)}^")
