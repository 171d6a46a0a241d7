"""Builds a small ONNX model, and keeps the arrays to run it on."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from autotune.bench.case import Arrays
from autotune.bench.peers.operands import Layer, permutation
from autotune.bench.peers.programs import Program, Step, Value
from autotune.ops import Array

OPSET = 20
IR_VERSION = 9  # that of the opset; onnx would stamp its own, which runtimes may not know yet
MICROSOFT = "com.microsoft"  # the domain of ONNX Runtime's own ops

_SAME_NAME = """abs reciprocal sqrt floor ceil round exp log sin cos tan asin acos atan sinh cosh tanh erf
relu sigmoid gelu softplus pow clip where less greater equal"""

OPS = {
    **{name: name.capitalize() for name in _SAME_NAME.split()},
    "negative": "Neg",
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "minimum": "Min",
    "maximum": "Max",
    "gelu_tanh": "Gelu",
    "hardsigmoid": "HardSigmoid",
    "hardswish": "HardSwish",
    "leaky_relu": "LeakyRelu",
    "less_equal": "LessOrEqual",
    "greater_equal": "GreaterOrEqual",
    "not_equal": "Equal",  # and a Not
}
_ATTRIBUTES: dict[str, dict[str, object]] = {
    "gelu_tanh": {"approximate": "tanh"},
    "hardsigmoid": {"alpha": 1 / 6},
}


@dataclass(frozen=True)
class Graph:
    name: str
    model: bytes
    inputs: Arrays
    output_name: str
    output: Array
    to_our_layout: Callable[[Array], Array]

    def read(self, _: object) -> Array:
        return self.to_our_layout(self.output)


class Builder:
    """Each method adds to the graph, and returns the name of the value that it added."""

    def __init__(self) -> None:
        self._inputs: dict[str, Array] = {}
        self._constants: list[TensorProto] = []
        self._nodes: list[NodeProto] = []

    def input(self, array: Array) -> str:
        name = f"input{len(self._inputs)}"
        self._inputs[name] = array
        return name

    def constant(self, array: Array) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def node(self, op: str, *operands: str, **attributes: object) -> str:
        name = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(op, operands, [name], **attributes))
        return name

    def program(self, program: Program, inputs: Mapping[int, str]) -> str:
        """`inputs` has the graph's values for arrays, by their id. Any other array is a constant."""
        names = dict(inputs)

        def name(value: Value) -> str:
            if id(value) in names or isinstance(value, Step):
                return names[id(value)]
            return self.constant(np.asarray(value, np.float32))

        for step in program.steps:
            if step.op == "leaky_relu":
                y = self.node(OPS[step.op], name(step.operands[0]), alpha=step.operands[1])
            else:
                y = self.node(OPS[step.op], *map(name, step.operands), **_ATTRIBUTES.get(step.op, {}))
            y = names[id(step)] = self.node("Not", y) if step.op == "not_equal" else y
        return y

    def epilogue(self, y: str, layer: Layer, residual: str | None = None) -> str:
        y = self.node("Add", y, residual) if residual else y
        if not layer.activation:
            return y
        stand_in = np.empty(0)
        program = Program(OPS).activate(stand_in, layer.activation, layer.parameters)
        return self.program(program, {id(stand_in): y})

    def transposed(self, x: str, source: str, target: str) -> str:
        return x if source == target else self.node("Transpose", x, perm=permutation(source, target))

    def build(
        self, name: str, y: str, output: Array, to_our_layout: Callable[[Array], Array] = np.asarray
    ) -> Graph:
        inputs = [_declare(*item) for item in self._inputs.items()]
        graph = helper.make_graph(self._nodes, name, inputs, [_declare(y, output)], self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        if any(node.domain == MICROSOFT for node in self._nodes):
            opsets.append(helper.make_opsetid(MICROSOFT, 1))
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        return Graph(name, model.SerializeToString(), self._inputs, y, output, to_our_layout)


def _declare(name: str, array: Array) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
