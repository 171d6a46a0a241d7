"""Builds a small ONNX model, and keeps the arrays to run it on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from autotune.bench.case import Arrays, output_for
from autotune.bench.peers.operands import Layer, permutation
from autotune.bench.peers.programs import Program, Step, Value
from autotune.ops import Array, Problem

OPSET = 20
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
    read: Callable[[object], Array]  # returns `output` in our layout, and ignores what the runtime returned


class Builder:
    """Each method adds to the graph, and returns the name of the value that it added."""

    def __init__(self, problem: Problem, opset: int = OPSET) -> None:
        self.problem, self._opset = problem, opset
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
        return self.activation(y, layer.activation, layer.parameters) if layer.activation else y

    def activation(self, x: str, name: str, parameters: Sequence[float]) -> str:
        program = Program.of_activation(name, parameters, OPS)
        return self.program(program, {id(program.arrays[0]): x})

    def mean(self, x: str, axes: Sequence[int]) -> str:
        constant = self.constant(np.array(axes, np.int64))
        return self.node("ReduceMean", x, constant, keepdims=0, noop_with_empty_axes=1)

    def transposed(self, x: str, source: str, target: str) -> str:
        return x if source == target else self.node("Transpose", x, perm=permutation(source, target))

    def build(
        self, name: str, y: str, out: Array | None = None, read: Callable[[Array], Array] = np.asarray
    ) -> Graph:
        """`out` is the graph's output if that differs from the problem's, and `read` converts it to ours."""
        output = output_for(self.problem) if out is None else out
        inputs = [_declare(*item) for item in self._inputs.items()]
        graph = helper.make_graph(self._nodes, name, inputs, [_declare(y, output)], self._constants)
        opsets = [helper.make_opsetid("", self._opset)]
        # By default onnx writes its newest IR version, which the runtimes may not know yet.
        ir_version = max(helper.find_min_ir_version_for(opsets), 4)  # before 4, constants must be inputs too
        if any(node.domain == MICROSOFT for node in self._nodes):
            opsets.append(helper.make_opsetid(MICROSOFT, 1))
        model = helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)
        return Graph(name, model.SerializeToString(), self._inputs, y, output, lambda _: read(output))


def _declare(name: str, array: Array) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
