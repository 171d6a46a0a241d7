"""An expression's tree as one function: its vector code, its value, and the error that it may gather."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from autotune.codegen import c_syntax
from autotune.core.problem import Array
from autotune.ops.elementwise.functions import FUNCTIONS, ScalarFunction
from autotune.ops.elementwise.propagation import propagated_error
from autotune.ops.elementwise.syntax import Node

# With {0} and {1} the compared values, {2} what is taken if the comparison holds, and {3} what if not.
_SELECTIONS = {
    "less": "vf32_less({0}, {1}), {2}, {3}",
    "less_equal": "vf32_less_equal({0}, {1}), {2}, {3}",
    "greater": "vf32_less({1}, {0}), {2}, {3}",
    "greater_equal": "vf32_less_equal({1}, {0}), {2}, {3}",
    "equal": "vf32_equal({0}, {1}), {2}, {3}",
    "not_equal": "vf32_equal({0}, {1}), {3}, {2}",
}
_SIMPLE_POWERS = {2.0: "square", -1.0: "reciprocal"}


@dataclass(frozen=True)
class FusedFunction(ScalarFunction):
    tree: Node = field(kw_only=True)

    @property
    def code(self) -> str:
        return _code(self.tree, self.arguments)

    def allowed_error(self, arguments: Sequence[Array], expected: Array) -> Array | float:
        with np.errstate(all="ignore"):
            return _bounded(self.tree, dict(zip(self.arguments, arguments, strict=True)))[1]


def fuse(name: str, arguments: tuple[str, ...], tree: Node, expr: str) -> FusedFunction:
    def reference(*arrays: Array) -> Array:
        return _value(tree, dict(zip(arguments, arrays, strict=True)))

    cost = 2 + len(arguments) + _cost(tree)
    return FusedFunction(name, arguments, reference, cost, expr=expr, tree=tree)


def _code(node: Node, arguments: Sequence[str]) -> str:
    def call(function: str, *operands: Node) -> str:
        return f"vf32_{function}({', '.join(_code(operand, arguments) for operand in operands)})"

    match node:
        case Node("input"):
            return f"x{arguments.index(node.value)}"
        case Node("constant"):
            return f"vf32_splat({c_syntax.literal(float(np.float32(node.value)))})"
        case Node("where", (condition, *branches)):
            operands = [_code(operand, arguments) for operand in (*condition.children, *branches)]
            return f"vf32_select({_SELECTIONS[condition.op].format(*operands)})"
        case Node("pow", (base, Node("constant", _, float(exponent)))) if exponent in _SIMPLE_POWERS:
            return call(_SIMPLE_POWERS[exponent], base)
        case Node("pow", (base, Node("constant", _, 3.0))):
            return call("cube", base)
        case Node("add", (Node("multiply", factors), addend) | (addend, Node("multiply", factors))):
            return call("fma", *factors, addend)
    return call(node.op, *node.children)


def _cost(node: Node) -> int:
    own = max(1, FUNCTIONS[node.op].cost - 3) if node.op in FUNCTIONS else 0
    return own + sum(map(_cost, node.children))


def _apply(node: Node, operands: Sequence[Array], inputs: Mapping[str, Array]) -> Array:
    if node.op == "input":
        return inputs[str(node.value)]
    if node.op == "constant":
        return np.array(np.float32(node.value), np.float64)
    function = FUNCTIONS[node.op].reference if node.op in FUNCTIONS else getattr(np, node.op)
    return np.asarray(function(*operands))


def _value(node: Node, inputs: Mapping[str, Array]) -> Array:
    return _apply(node, [_value(child, inputs) for child in node.children], inputs)


def _bounded(node: Node, inputs: Mapping[str, Array]) -> tuple[Array, Array | float]:
    """A node's value and its error bound, which is infinite where float32 cannot settle the value."""
    children = [_bounded(child, inputs) for child in node.children]
    operands, errors = [value for value, _ in children], [error for _, error in children]
    value = _apply(node, operands, inputs)
    if not children:
        return value, 0.0
    if node.op in _SELECTIONS:
        doubt = errors[0] + errors[1]
        return value, np.where((np.abs(operands[0] - operands[1]) < doubt) | np.isinf(doubt), np.inf, 0)
    if node.op == "where":
        return value, errors[0] + np.where(operands[0], errors[1], errors[2])
    return value, propagated_error(node.op, operands, errors, value)
