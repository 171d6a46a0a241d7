"""A problem as one-layer ONNX models, for the peers that run those."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, singledispatch

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from autotune.bench.case import Arrays, aligned, ready_output
from autotune.bench.peers.operands import Layer, layouts_for, permutation, viewed_as
from autotune.ops import Conv2d, Function, Linear, Matmul, Problem
from autotune.ops.base import Array

OPSET = 20
IR_VERSION = 9  # that of the opset; onnx would stamp its own, which runtimes may not know yet

# ONNX's op, and the constants that follow its operands.
_FUNCTIONS: dict[str, tuple[str, tuple[float, ...]]] = {
    "abs": ("Abs", ()),
    "negative": ("Neg", ()),
    "square": ("Pow", (2.0,)),
    "reciprocal": ("Reciprocal", ()),
    "sqrt": ("Sqrt", ()),
    "add": ("Add", ()),
    "subtract": ("Sub", ()),
    "multiply": ("Mul", ()),
    "divide": ("Div", ()),
    "minimum": ("Min", ()),
    "maximum": ("Max", ()),
    "relu": ("Relu", ()),
    "relu6": ("Clip", (0.0, 6.0)),
    "clip": ("Clip", ()),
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


class _Builder:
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

    def function(self, name: str, *operands: str, parameters: tuple[float, ...] = ()) -> str:
        op, constants = _FUNCTIONS[name]
        scalars = [self.constant(np.array(value, np.float32)) for value in (*constants, *parameters)]
        return self.node(op, *operands, *scalars)

    def epilogue(self, y: str, layer: Layer, residual: str | None) -> str:
        y = self.node("Add", y, residual) if residual else y
        return self.function(layer.activation, y, parameters=layer.parameters) if layer.activation else y

    def transposed(self, x: str, source: str, target: str) -> str:
        return x if source == target else self.node("Transpose", x, perm=permutation(source, target))

    def build(
        self, name: str, y: str, output: Array, to_our_layout: Callable[[Array], Array] = np.asarray
    ) -> Graph:
        inputs = [_declare(*item) for item in self._inputs.items()]
        graph = helper.make_graph(self._nodes, name, inputs, [_declare(y, output)], self._constants)
        model = helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION
        )
        return Graph(name, model.SerializeToString(), self._inputs, y, output, to_our_layout)


def _declare(name: str, array: Array) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


@singledispatch
def graphs(problem: Problem, arrays: Arrays) -> Iterator[Graph]:
    yield from ()


@graphs.register
def _matmul(problem: Matmul, arrays: Arrays) -> Iterator[Graph]:
    graph = _Builder()
    a, b = graph.input(arrays["a"]), graph.input(arrays["b"])
    if problem.batch == 1 and (problem.transpose_a or problem.transpose_b):
        y = graph.node("Gemm", a, b, transA=int(problem.transpose_a), transB=int(problem.transpose_b))
        yield graph.build("Gemm", y, ready_output(problem.output()))
    else:  # both runtimes fold these transposes into the product
        a = graph.transposed(a, "bkm" if problem.transpose_a else "bmk", "bmk")
        b = graph.transposed(b, "bnk" if problem.transpose_b else "bkn", "bkn")
        yield graph.build("MatMul", graph.node("MatMul", a, b), ready_output(problem.output()))


@graphs.register
def _linear(problem: Linear, arrays: Arrays) -> Iterator[Graph]:
    layer, graph = Layer.of(problem, arrays), _Builder()
    weight, bias = graph.constant(layer.weight), graph.constant(layer.bias)
    y = graph.node("Gemm", graph.input(layer.x), weight, bias, transB=1)
    y = graph.epilogue(y, layer, None if layer.residual is None else graph.input(layer.residual))
    yield graph.build("Gemm", y, ready_output(problem.output()))


@graphs.register
def _conv2d(problem: Conv2d, arrays: Arrays) -> Iterator[Graph]:
    for layout in layouts_for(problem):
        yield _conv2d_in(layout, problem, Layer.of(problem, arrays))


def _conv2d_in(layout: str, problem: Conv2d, layer: Layer) -> Graph:
    """ONNX convolves NCHW only. A runtime merges transposes around it into its own changes of layout."""
    graph = _Builder()

    def stored(image: Array) -> Array:
        return aligned(viewed_as(image, problem.layout, layout))

    def nchw_input(image: Array) -> str:
        return graph.transposed(graph.input(stored(image)), layout, "nchw")

    y = graph.node(
        "Conv",
        nchw_input(layer.x),
        graph.constant(layer.weight),
        graph.constant(layer.bias),
        kernel_shape=problem.kernel,
        strides=problem.stride,
        pads=problem.padding,
        dilations=problem.dilation,
        group=problem.groups,
    )
    y = graph.epilogue(y, layer, None if layer.residual is None else nchw_input(layer.residual))
    y = graph.transposed(y, "nchw", layout)
    to_our_layout = partial(viewed_as, source=layout, target=problem.layout)
    return graph.build(f"Conv, {layout}", y, stored(ready_output(problem.output())), to_our_layout)


@graphs.register
def _function(problem: Function, arrays: Arrays) -> Iterator[Graph]:
    graph = _Builder()
    y = graph.function(problem.op, *map(graph.input, arrays.values()))
    yield graph.build("one node", y, ready_output(problem.output()))
