"""A chain of float32 functions becomes one expression, and so one loop."""

import math
from dataclasses import dataclass

from autotune.graph.ir import Graph, Links, Node, Tensor
from autotune.graph.passes.selections import COMPARISONS
from autotune.ops import FUNCTIONS

_MOST_FUNCTIONS = 7  # of up to three operands each, which keeps the inputs within the limit of 16
_OPERATORS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/"}


@dataclass(frozen=True)
class _Call:
    node: Node
    operands: tuple["_Call | Tensor", ...]

    def nodes(self) -> list[Node]:
        return [
            *(node for each in self.operands if isinstance(each, _Call) for node in each.nodes()),
            self.node,
        ]

    def weight(self) -> int:
        """A choice has four operands, so it counts twice."""
        return sum(1 + (node.op == "where") for node in self.nodes())

    def text(self, inputs: dict[Tensor, str]) -> str:
        """Adds its inputs to those that are named so far."""
        parts = [_operand(each, inputs, self.node.op in _OPERATORS) for each in self.operands]
        if self.node.op == "where":
            parts[:2] = [f" {COMPARISONS[self.node.options['comparison']]} ".join(parts[:2])]
        operator = _OPERATORS.get(self.node.op)
        return f" {operator} ".join(parts) if operator else f"{self.node.op}({', '.join(parts)})"


def fuse_expressions(graph: Graph, links: Links) -> None:
    calls: dict[Tensor, _Call] = {}
    for node in graph.nodes:
        if (node.op not in FUNCTIONS and node.op != "where") or node.quants:
            continue
        room = _MOST_FUNCTIONS - _Call(node, ()).weight()
        operands: list[_Call | Tensor] = []
        for x in node.inputs:
            # An operand that is broadcast would be worked out many times over.
            inner = calls.get(x) if links.sole_producer(x) and x.size == node.output.size else None
            fits = inner and inner.weight() <= room
            operands.append(inner if inner and fits else x)
            room -= inner.weight() if inner and fits else 0
        calls[node.output] = _Call(node, tuple(operands))

    # Later calls read the earlier nodes as they are now, so none changes until all are spelled.
    fused = []
    for call in calls.values():
        inputs: dict[Tensor, str] = {}
        if call.weight() > 1 and (text := call.text(inputs)) and inputs:
            names = list(dict.fromkeys(name for node in call.nodes() for name in node.names))
            fused.append((call.node, list(inputs), names, text))
    for node, tensors, names, text in fused:
        node.op, node.inputs, node.names, node.options = "elementwise", tensors, names, {"expr": text}


def _operand(operand: _Call | Tensor, inputs: dict[Tensor, str], needs_brackets: bool) -> str:
    if isinstance(operand, _Call):
        text = operand.text(inputs)
        return f"({text})" if needs_brackets and operand.node.op in _OPERATORS else text
    if operand.scalar is not None and math.isfinite(operand.scalar):
        return f"{operand.scalar:.9g}"
    return inputs.setdefault(operand, chr(ord("a") + len(inputs)))
