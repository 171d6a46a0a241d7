"""An 8-bit problem as the integer ops that ONNX Runtime turns a quantized model into."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from autotune import ops
from autotune.bench.case import Arrays, blank
from autotune.bench.peers import integer_operands as integers
from autotune.bench.peers.integer_operands import IntegerLayer, Tensor, output_quant, resigned, tensors
from autotune.bench.peers.onnx_builder import MICROSOFT, OPS, Builder, Graph
from autotune.bench.peers.onnx_graphs import windowed_op
from autotune.bench.peers.operands import factors, is_linear, permutation, viewed_as
from autotune.ops import Array, Problem
from autotune.ops.elementwise.conversions import Conversion
from autotune.ops.quant import Quant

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

    def activated(self, x: Value, output: Quant, name: str | None, parameters: Sequence[float] = ()) -> Value:
        if _REAL not in (x[1], output):
            if name == "sigmoid":
                return self.qlinear("QLinearSigmoid", [x], output)
            if name == "silu":
                gate = self.qlinear("QLinearSigmoid", [x], resigned(integers.SIGMOID, output.dtype))
                return self.qlinear("QLinearMul", [x, gate], output)
            if name == "leaky_relu":
                return self.qlinear("QLinearLeakyRelu", [x], output, alpha=parameters[0])
        if name is None:
            return x if x[1] == output else self.rounded(self.real(x), output)
        return self.rounded(self.activation(self.real(x), name, parameters), output)

    def factors(self, layer: IntegerLayer) -> list[str]:
        weight = layer.weight, layer.weight_scale, np.zeros(len(layer.weight), np.int8)
        return [*self.spelled(self.given(layer.x)), *map(self.constant, weight)]

    def completed(self, y: Value, layer: IntegerLayer) -> Value:
        if layer.residual:
            y = self.qlinear("QLinearAdd", [y, self.given(layer.residual)], layer.added)
        return self.activated(y, layer.output, layer.activation, layer.parameters)

    def finish(self, name: str, y: Value, shape: Sequence[int] | None = None, *, nchw: bool = False) -> Graph:
        """`shape` is the graph's own shape for the output, and `nchw` says that ours is its transpose."""

        def read(out: Array) -> Array:
            return integers.as_ours(
                self.problem, y[1].dequantize(viewed_as(out, "nchw", "nhwc") if nchw else out)
            )

        return self.build(name, y[0], blank(shape or self.problem.output().shape, y[1].dtype), read)


def integer_graphs(problem: Problem, arrays: Arrays) -> Iterator[Graph]:
    for dtype in integers.SIGNS:
        match problem:
            case Conversion():
                yield _conversion(problem, arrays["x"], dtype)
            case ops.Matmul():
                yield from (
                    _matmul(problem, arrays, dtype, other) for other in dict.fromkeys(("int8", dtype))
                )
            case ops.Linear():
                layer = IntegerLayer.of(problem, arrays, dtype)
                yield _gemm(problem, layer)
                # QLinearConv has kernels of its own for symmetric weights, so it may be faster.
                layer, shape = layer.reshaped((1, 1, problem.m), (1, 1)), (1, 1, problem.m, problem.n)
                yield _convolution(problem, layer, shape, domain=MICROSOFT, channels_last=1)
            case ops.Conv2d():
                layer = IntegerLayer.of(problem, arrays, dtype)
                layout = {"domain": MICROSOFT, "channels_last": 1} if problem.layout == "nhwc" else {}
                yield _convolution(problem, layer, None, **windowed_op(problem)[1], **layout)
                if is_linear(problem):
                    yield _gemm(problem, layer.reshaped((-1,), ()))
            case ops.Function() | ops.Expression():
                yield from _elementwise(problem, arrays, dtype)
            case ops.Pool():
                yield _pool(problem, arrays, dtype)
            case ops.Mean():
                yield _mean(problem, arrays, dtype)


def _conversion(problem: Conversion, x: Array, dtype: str) -> Graph:
    graph, ours = _Builder(problem), problem.quant
    if problem.op == "dequantize":
        return graph.build(
            f"DequantizeLinear, {dtype}", graph.real(graph.given(Tensor(x, ours).resigned(dtype)))
        )
    y, quant = graph.rounded(graph.input(x), resigned(ours, dtype))
    out = blank(problem.shape, dtype)
    return graph.build(
        f"QuantizeLinear, {dtype}", y, out, lambda y: Tensor(y, quant).resigned(ours.dtype).array
    )


def _matmul(problem: ops.Matmul, arrays: Arrays, *dtypes: str) -> Graph:
    # MatMulInteger takes no transposed operand, so the copy is made here, untimed.
    graph, plain = _Builder(problem), map(np.ascontiguousarray, factors(problem, arrays))
    pair = [Tensor(x, Quant(str(x.dtype))).resigned(dtype) for x, dtype in zip(plain, dtypes, strict=True)]
    zero_points = [graph.constant(np.array(x.quant.zero_point, x.quant.dtype)) for x in pair]
    y = graph.node("MatMulInteger", *(graph.input(x.array) for x in pair), *zero_points)
    return graph.build(f"MatMulInteger, {'×'.join(dtypes)}", y)


def _convolution(
    problem: Problem, layer: IntegerLayer, shape: Sequence[int] | None, **attributes: object
) -> Graph:
    graph = _Builder(problem)
    operands = *graph.factors(layer), *graph.parameters(layer.sums), graph.constant(layer.integer_bias())
    y = graph.completed((graph.node("QLinearConv", *operands, **attributes), layer.sums), layer)
    return graph.finish(f"QLinearConv, {layer.x.quant.dtype}", y, shape)


def _gemm(problem: Problem, layer: IntegerLayer) -> Graph:
    graph = _Builder(problem)
    sums = _REAL if layer.output == _REAL and not layer.residual else layer.sums
    operands = [*graph.factors(layer), graph.constant(layer.integer_bias())]
    operands += graph.parameters(sums) if sums != _REAL else ()
    y = graph.completed((graph.node("QGemm", *operands, domain=MICROSOFT, transB=1), sums), layer)
    return graph.finish(f"QGemm, {layer.x.quant.dtype}", y, (len(layer.x.array), len(layer.weight)))


def _elementwise(problem: ops.Function | ops.Expression, arrays: Arrays, dtype: str) -> Iterator[Graph]:
    operands, output = tensors(problem, arrays, dtype), output_quant(problem, dtype)
    name = integers.function_on_bytes(problem)
    if name in _BINARY:
        for layout, stored in integers.elementwise_layouts(operands):
            graph, ours, nchw = _Builder(problem), problem.output().shape, layout == "nchw"
            y = graph.qlinear(_BINARY[name], [graph.given(x) for x in stored], output)
            shape = [ours[axis] for axis in permutation("nhwc", layout)] if nchw else ours
            yield graph.finish(f"{_BINARY[name]}, {dtype}{', nchw' * nchw}", y, shape, nchw=nchw)
        return
    if name in ("sigmoid", "silu"):
        graph = _Builder(problem)
        y = graph.activated(graph.given(operands[0]), output, name)
        yield graph.finish(f"QLinearSigmoid{' and Mul' * (name == 'silu')}, {dtype}", y)
    graph, (program, inputs) = _Builder(problem), integers.float32_program(problem, arrays, dtype, OPS)
    reals = {id(array): graph.real(graph.given(x)) for array, x in zip(program.arrays, inputs, strict=True)}
    yield graph.finish(f"through float32, {dtype}", graph.rounded(graph.program(program, reals), output))


def _pool(problem: ops.Pool, arrays: Arrays, dtype: str) -> Graph:
    graph, (op, attributes), is_nhwc = _Builder(problem), windowed_op(problem), problem.layout == "nhwc"
    x = graph.given(*tensors(problem, arrays, dtype))
    if problem.op == "avg_pool2d":
        op = "QLinearAveragePool"
        y = graph.qlinear(op, [x], output_quant(problem, dtype), **attributes, channels_last=int(is_nhwc))
    else:
        op, domain = ("NhwcMaxPool", MICROSOFT) if is_nhwc else (op, "")
        y = graph.node(op, x[0], domain=domain, **attributes), x[1]
    return graph.finish(f"{op}, {dtype}", y)


def _mean(problem: ops.Mean, arrays: Arrays, dtype: str) -> Graph:
    graph, (x,), output = _Builder(problem), tensors(problem, arrays, dtype), output_quant(problem, dtype)
    axes, shape = problem.axes, problem.shape
    if not axes or axes != tuple(range(axes[0], axes[-1] + 1)):
        real = graph.mean(graph.real(graph.given(x)), axes)
        return graph.finish(f"through float32, {dtype}", graph.rounded(real, output))
    # Adjacent axes can be viewed as the pixels of an image, for which there is an integer op.
    outer, inner = math.prod(shape[: axes[0]]), math.prod(shape[axes[-1] + 1 :])
    op, is_nhwc = "QLinearGlobalAveragePool", inner > 1
    image = x.reshaped(outer, 1, -1, inner) if is_nhwc else x.reshaped(1, outer, 1, -1)
    y = graph.qlinear(op, [graph.given(image)], output, channels_last=int(is_nhwc))
    return graph.finish(f"{op}, {dtype}", y, (outer, 1, 1, inner) if is_nhwc else (1, outer, 1, 1))
