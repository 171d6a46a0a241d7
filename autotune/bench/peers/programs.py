"""Elementwise work as a list of steps, each of them a function that the peer has."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from autotune.bench.case import Arrays, UnsupportedError
from autotune.bench.peers.operands import folded_statistics, split_activation
from autotune.ops import FUNCTIONS, Array, BatchNorm, Expression, Function, Node
from autotune.ops.elementwise.syntax import parse

COMPARISONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")

# What users write where their library lacks the function.
_FORMULAS = {
    "square": "x * x",
    "reciprocal": "1 / x",
    "rsqrt": "1 / sqrt(x)",
    "log2": "log(x) * 1.4426950408889634",
    "log10": "log(x) * 0.4342944819032518",
    "relu": "maximum(x, 0)",
    "relu6": "clip(x, 0, 6)",
    "clip": "minimum(maximum(x, low), high)",
    "leaky_relu": "where(x < 0, x * slope, x)",
    "sigmoid": "1 / (1 + exp(-x))",
    "silu": "x * sigmoid(x)",
    "gelu": "0.5 * x * (1 + erf(x * 0.7071067811865476))",
    "gelu_tanh": "0.5 * x * (1 + tanh(x * (0.7978845608028654 + 0.035677408136300125 * x * x)))",
    "hardsigmoid": "clip(x * 0.16666666666666666 + 0.5, 0, 1)",
    "hardswish": "x * hardsigmoid(x)",
    "softplus": "log1p(exp(x))",
}


Value: TypeAlias = "Array | float | Step"
Pointwise: TypeAlias = Function | Expression | BatchNorm


@dataclass(frozen=True, eq=False)
class Step:
    op: str
    operands: tuple[Value, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return np.broadcast_shapes(*(() if isinstance(x, float) else x.shape for x in self.operands))


class Program:
    """`known` names the peer's functions. The last step gives the result."""

    def __init__(self, known: Collection[str]) -> None:
        self.steps: list[Step] = []
        self._known = known

    @classmethod
    def of(cls, problem: Pointwise, arrays: Arrays, known: Collection[str]) -> "Program":
        program = cls(known)
        first, *others = arrays.values()
        # A scalar operand becomes a number, for which peers have their fastest paths.
        operands = [first, *(x if x.ndim or not first.ndim else float(x) for x in others)]
        if isinstance(problem, Function):
            program.apply(problem.op, operands)
        elif isinstance(problem, Expression):
            result = program._evaluate(problem.tree, dict(zip(arrays, operands, strict=True)))
            if not isinstance(result, Step):
                program.steps.append(Step("multiply", (result, 1.0)))
        else:
            scale, shift = folded_statistics(problem, arrays)
            y = program.apply("add", [program.apply("multiply", [first, scale]), shift])
            program.activate(y, *split_activation(problem.activation))
        return program

    @classmethod
    def of_activation(cls, name: str, parameters: Sequence[float], known: Collection[str]) -> "Program":
        """Its only array is a placeholder for the layer's result."""
        return cls(known).activate(np.empty(1, np.float32), name, parameters)

    @property
    def arrays(self) -> list[Array]:
        """The inputs, once each."""
        found = {id(x): x for step in self.steps for x in step.operands if isinstance(x, np.ndarray)}
        return list(found.values())

    def activate(self, x: Value, name: str | None, parameters: Sequence[float]) -> "Program":
        if name:
            self.apply(name, [x, *parameters])
        return self

    def apply(self, op: str, operands: Sequence[Value]) -> Value:
        numbers = [x for x in operands if isinstance(x, float)]
        if op in FUNCTIONS and len(numbers) == len(operands):
            return float(FUNCTIONS[op].reference(*map(np.array, numbers)))
        has_number_parameters = all(isinstance(x, float) for x in operands[1:])
        if op in self._known and (op not in ("clip", "leaky_relu") or has_number_parameters):
            self.steps.append(Step(op, tuple(operands)))
            return self.steps[-1]
        if op not in _FORMULAS:
            raise UnsupportedError(op)
        formula = _FORMULAS[op]
        if op == "leaky_relu" and has_number_parameters and numbers[0] <= 1:
            formula = "maximum(x, x * slope)"  # much faster than a selection
        elif op == "silu" and "sigmoid" not in self._known:
            formula = "x / (1 + exp(-x))"  # a step fewer
        return self._evaluate(parse(formula), dict(zip(FUNCTIONS[op].arguments, operands, strict=True)))

    def _evaluate(self, node: Node, inputs: Mapping[str, Value]) -> Value:
        match node:
            case Node("input"):
                return inputs[str(node.value)]
            case Node("constant"):
                return float(node.value)
            case Node("pow", (base, Node("constant", _, 2.0))):  # as `**` does in NumPy and PyTorch
                return self.apply("square", [self._evaluate(base, inputs)])
        return self.apply(node.op, [self._evaluate(child, inputs) for child in node.children])
