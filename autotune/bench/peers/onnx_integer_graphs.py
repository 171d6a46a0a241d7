"""An 8-bit problem as ONNX Runtime's own integer ops: those that it turns a quantized model into."""

from collections.abc import Iterator
from functools import singledispatch

import numpy as np

from autotune.bench.case import Arrays, ready_output
from autotune.bench.peers.integer_operands import (
    SIGMOID,
    SIGNS,
    IntegerLayer,
    Tensor,
    as_ours,
    elementwise_layouts,
    resigned,
    tensors,
)
from autotune.bench.peers.onnx_builder import MICROSOFT, OPS, Builder, Graph
from autotune.bench.peers.onnx_graphs import windowed_op
from autotune.bench.peers.operands import is_linear, permutation, split_activation, viewed_as
from autotune.bench.peers.programs import Program
from autotune.ops import Array, Operand, Problem
from autotune.ops.activation import Activation
from autotune.ops.quantized import (
    Conversion,
    QConv2d,
    QExpression,
    QFunction,
    QLinear,
    QMatmul,
    QMean,
    QPool,
    Quant,
    Quantized,
)

Value = tuple[str, Quant]  # its name in the graph, and what its integers stand for

_REAL = Quant()
_BINARY = {"add": "QLinearAdd", "multiply": "QLinearMul"}


class _Builder(Builder):
    def given(self, tensor: Tensor) -> Value:
        return self.input(tensor.array), tensor.quant

    def parameters(self, quant: Quant) -> tuple[str, str]:
        scale, zero_point = np.array(quant.scale, np.float32), np.array(quant.zero_point, quant.dtype)
        return self.constant(scale), self.constant(zero_point)

    def spelled(self, value: Value) -> tuple[str, str, str]:
        return value[0], *self.parameters(value[1])

    def qlinear(self, op: str, operands: list[Value], output: Quant, **attributes: object) -> Value:
        names = [name for operand in operands for name in self.spelled(operand)]
        return self.node(op, *names, *self.parameters(output), domain=MICROSOFT, **attributes), output

    def real(self, value: Value) -> str:
        return value[0] if value[1] == _REAL else self.node("DequantizeLinear", *self.spelled(value))

    def rounded(self, real: str, quant: Quant) -> Value:
        return real if quant == _REAL else self.node("QuantizeLinear", real, *self.parameters(quant)), quant

    def activated(self, x: Value, activation: Activation, output: Quant) -> Value:
        name, parameters = split_activation(activation)
        if _REAL not in (x[1], output):
            if name == "sigmoid":
                return self.qlinear("QLinearSigmoid", [x], output)
            if name == "silu":
                gate = self.qlinear("QLinearSigmoid", [x], resigned(SIGMOID, output.dtype))
                return self.qlinear("QLinearMul", [x, gate], output)
            if name == "leaky_relu":
                return self.qlinear("QLinearLeakyRelu", [x], output, alpha=parameters[0])
        if name is None:
            return x if x[1] == output else self.rounded(self.real(x), output)
        stand_in = np.empty(0)
        program = Program(OPS).activate(stand_in, name, parameters)
        return self.rounded(self.program(program, {id(stand_in): self.real(x)}), output)

    def completed(self, y: Value, layer: IntegerLayer) -> Value:
        if layer.residual:
            y = self.qlinear("QLinearAdd", [y, self.given(layer.residual)], layer.added)
        return self.activated(y, layer.activation, layer.output)

    def finish(self, name: str, y: Value, problem: Quantized, shape: tuple[int, ...] | None = None) -> Graph:
        """`shape` is the graph's own for the same bytes."""
        ours = problem.output().shape
        out = ready_output(Operand("out", ours if shape is None else shape, y[1].dtype))
        return self.build(name, y[0], out, lambda out: as_ours(problem, y[1].dequantize(out).reshape(ours)))


def integer_graphs(problem: Problem, arrays: Arrays) -> Iterator[Graph]:
    for dtype in SIGNS:
        yield from _graphs(problem, arrays, dtype)


@singledispatch
def _graphs(problem: Problem, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    yield from ()


@_graphs.register
def _conversion(problem: Conversion, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    graph, ours = _Builder(), problem.quant
    if problem.op == "dequantize":
        y = graph.real(graph.given(Tensor(arrays["x"], ours).resigned(dtype)))
        yield graph.build(f"DequantizeLinear, {dtype}", y, ready_output(problem.output()))
        return
    y, quant = graph.rounded(graph.input(arrays["x"]), resigned(ours, dtype))
    out = ready_output(Operand("out", problem.shape, dtype))
    yield graph.build(
        f"QuantizeLinear, {dtype}", y, out, lambda y: Tensor(y, quant).resigned(ours.dtype).array
    )


@_graphs.register
def _matmul(problem: QMatmul, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    def operand(array: Array, is_transposed: bool, dtype: str) -> Tensor:
        # MatMulInteger takes no transposed operand, so it gets that copy for nothing.
        plain = np.ascontiguousarray(array.mT) if is_transposed else array
        return Tensor(plain, Quant(str(array.dtype))).resigned(dtype)

    for other in dict.fromkeys(("int8", dtype)):
        graph = _Builder()
        pair = (
            operand(arrays["a"], problem.transpose_a, dtype),
            operand(arrays["b"], problem.transpose_b, other),
        )
        zero_points = [graph.constant(np.array(x.quant.zero_point, x.quant.dtype)) for x in pair]
        y = graph.node("MatMulInteger", *(graph.input(x.array) for x in pair), *zero_points)
        yield graph.build(f"MatMulInteger, {dtype}×{other}", y, ready_output(problem.output()))


@_graphs.register
def _linear(problem: QLinear, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    layer = IntegerLayer.of(problem, arrays, dtype)
    yield _gemm(layer, problem)
    # Its convolution has kernels of its own for symmetric weights.
    graph, layer = _Builder(), layer.reshaped((1, 1, problem.m), (1, 1))
    y = _convolved(graph, layer, domain=MICROSOFT, channels_last=1)
    yield graph.finish(f"QLinearConv, {dtype}", y, problem, (1, 1, problem.m, problem.n))


@_graphs.register
def _conv2d(problem: QConv2d, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    graph, layer = _Builder(), IntegerLayer.of(problem, arrays, dtype)
    layout = {"domain": MICROSOFT, "channels_last": 1} if problem.layout == "nhwc" else {}
    y = _convolved(graph, layer, **windowed_op(problem)[1], **layout)
    yield graph.finish(f"QLinearConv, {dtype}", y, problem)
    if is_linear(problem):
        yield _gemm(layer.reshaped((-1,), ()), problem)


def _factors(graph: _Builder, layer: IntegerLayer) -> list[str]:
    weight = layer.weight, layer.weight_scale, np.zeros(len(layer.weight), np.int8)
    return [*graph.spelled(graph.given(layer.x)), *map(graph.constant, weight)]


def _convolved(graph: _Builder, layer: IntegerLayer, **attributes: object) -> Value:
    operands = *_factors(graph, layer), *graph.parameters(layer.sums), graph.constant(layer.integer_bias())
    return graph.completed((graph.node("QLinearConv", *operands, **attributes), layer.sums), layer)


def _gemm(layer: IntegerLayer, problem: Quantized) -> Graph:
    graph = _Builder()
    sums = _REAL if layer.output == _REAL and not layer.residual else layer.sums
    operands = [*_factors(graph, layer), graph.constant(layer.integer_bias())]
    operands += graph.parameters(sums) if sums != _REAL else ()
    y = graph.completed((graph.node("QGemm", *operands, domain=MICROSOFT, transB=1), sums), layer)
    return graph.finish(f"QGemm, {layer.x.quant.dtype}", y, problem, (len(layer.x.array), len(layer.weight)))


@_graphs.register
def _elementwise(problem: QFunction | QExpression, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    operands, output = tensors(problem, arrays, dtype), resigned(problem.output_quant(), dtype)
    if problem.kernel and problem.op in _BINARY:
        for layout, stored in elementwise_layouts(operands):
            yield _binary(problem, stored, output, layout)
        return
    if problem.kernel and problem.op in ("sigmoid", "silu"):
        graph = _Builder()
        y = graph.activated(graph.given(operands[0]), problem.op, output)
        yield graph.finish(f"QLinearSigmoid{' and Mul' * (problem.op == 'silu')}, {dtype}", y, problem)
    graph, reals = _Builder(), [x.real() for x in operands]
    program = Program.of(problem, dict(zip(arrays, reals, strict=True)), OPS)
    sources = dict(zip(map(id, reals), operands, strict=True))
    real = graph.program(program, {id(x): graph.real(graph.given(sources[id(x)])) for x in program.arrays})
    yield graph.finish(f"through float32, {dtype}", graph.rounded(real, output), problem)


def _binary(problem: Quantized, operands: list[Tensor], output: Quant, layout: str) -> Graph:
    graph, op, shape = _Builder(), _BINARY[problem.op], problem.output().shape
    y = graph.qlinear(op, [graph.given(x) for x in operands], output)
    if layout == "nhwc":
        return graph.finish(f"{op}, {output.dtype}", y, problem)
    out = ready_output(Operand("out", tuple(shape[i] for i in permutation("nhwc", layout)), output.dtype))

    def read(out: Array) -> Array:
        return as_ours(problem, output.dequantize(viewed_as(out, layout, "nhwc")))

    return graph.build(f"{op}, {output.dtype}, {layout}", y[0], out, read)


@_graphs.register
def _pool(problem: QPool, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    graph, (op, attributes), is_nhwc = _Builder(), windowed_op(problem), problem.layout == "nhwc"
    x = graph.given(*tensors(problem, arrays, dtype))
    if problem.op == "avg_pool2d":
        op, output = "QLinearAveragePool", resigned(problem.output_quant(), dtype)
        y = graph.qlinear(op, [x], output, **attributes, channels_last=int(is_nhwc))
    else:
        op, domain = ("NhwcMaxPool", MICROSOFT) if is_nhwc else (op, "")
        y = graph.node(op, x[0], domain=domain, **attributes), x[1]
    yield graph.finish(f"{op}, {dtype}", y, problem)


@_graphs.register
def _mean(problem: QMean, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    graph, (x,), output = _Builder(), tensors(problem, arrays, dtype), resigned(problem.output_quant(), dtype)
    axes, shape = problem.axes, problem.shape
    if axes and axes == tuple(range(axes[0], axes[-1] + 1)):  # neighbours: an image's pixels, to that op
        outer, inner = (int(np.prod(part)) for part in (shape[: axes[0]], shape[axes[-1] + 1 :]))
        op, is_nhwc = "QLinearGlobalAveragePool", inner > 1
        image = x.reshaped(outer, 1, -1, inner) if is_nhwc else x.reshaped(1, outer, 1, -1)
        y = graph.qlinear(op, [graph.given(image)], output, channels_last=int(is_nhwc))
        yield graph.finish(
            f"{op}, {dtype}", y, problem, (outer, 1, 1, inner) if is_nhwc else (1, outer, 1, 1)
        )
    else:
        operands = graph.real(graph.given(x)), graph.constant(np.array(axes, np.int64))
        real = graph.node("ReduceMean", *operands, keepdims=0, noop_with_empty_axes=1)
        yield graph.finish(f"through float32, {dtype}", graph.rounded(real, output), problem)
