"""A problem as one-layer ONNX models, for the peers that run those."""

from collections.abc import Iterator, Mapping
from functools import partial, singledispatch

import numpy as np

from autotune.bench.case import Arrays, aligned, ready_output
from autotune.bench.peers.onnx_builder import OPS, Builder, Graph
from autotune.bench.peers.operands import Layer, Windowed, layouts_for, viewed_as
from autotune.bench.peers.programs import Program
from autotune.ops import (
    Array,
    BatchNorm,
    ConvTranspose2d,
    Expression,
    Function,
    Linear,
    Matmul,
    Mean,
    Pool,
    Problem,
    Softmax,
)
from autotune.ops.elementwise.batchnorm import EPS
from autotune.util.units import plural


@singledispatch
def graphs(problem: Problem, arrays: Arrays) -> Iterator[Graph]:
    yield from ()


@graphs.register
def _matmul(problem: Matmul, arrays: Arrays) -> Iterator[Graph]:
    graph = Builder()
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
    layer, graph = Layer.of(problem, arrays), Builder()
    weight, bias = graph.constant(layer.weight), graph.constant(layer.bias)
    y = graph.node("Gemm", graph.input(layer.x), weight, bias, transB=1)
    y = graph.epilogue(y, layer, None if layer.residual is None else graph.input(layer.residual))
    yield graph.build("Gemm", y, ready_output(problem.output()))


@graphs.register
def _windowed(problem: Windowed, arrays: Arrays) -> Iterator[Graph]:
    for layout in layouts_for(problem):
        yield _windowed_in(layout, problem, arrays)


def _windowed_in(layout: str, problem: Windowed, arrays: Arrays) -> Graph:
    """ONNX has only NCHW. A runtime merges the transposes around an op into its own changes of layout."""
    graph = Builder()

    def stored(image: Array) -> Array:
        return aligned(viewed_as(image, problem.layout, layout))

    def nchw_input(image: Array) -> str:
        return graph.transposed(graph.input(stored(image)), layout, "nchw")

    op, attributes = windowed_op(problem)
    x = nchw_input(arrays["x"])
    if isinstance(problem, Pool):
        y = graph.node(op, x, **attributes)
    else:
        layer = Layer.of(problem, arrays)
        y = graph.node(op, x, graph.constant(layer.weight), graph.constant(layer.bias), **attributes)
        y = graph.epilogue(y, layer, None if layer.residual is None else nchw_input(layer.residual))
    y = graph.transposed(y, "nchw", layout)
    to_our_layout = partial(viewed_as, source=layout, target=problem.layout)
    return graph.build(f"{op}, {layout}", y, stored(ready_output(problem.output())), to_our_layout)


def windowed_op(problem: Windowed) -> tuple[str, Mapping[str, object]]:
    window = {"kernel_shape": problem.kernel, "strides": problem.stride, "pads": problem.padding}
    if isinstance(problem, Pool):
        pool = {**window, "ceil_mode": int(problem.ceil_mode)}
        if problem.op == "max_pool2d":
            return "MaxPool", pool
        return "AveragePool", {**pool, "count_include_pad": int(bool(problem.count_include_pad))}
    convolution = {**window, "dilations": problem.dilation, "group": problem.groups}
    if isinstance(problem, ConvTranspose2d):
        return "ConvTranspose", {**convolution, "output_padding": problem.output_padding}
    return "Conv", convolution


@graphs.register
def _elementwise(problem: Function | Expression, arrays: Arrays) -> Iterator[Graph]:
    program, graph = Program.of(problem, arrays, OPS), Builder()
    y = graph.program(program, {id(array): graph.input(array) for array in program.arrays})
    yield graph.build(plural(len(program.steps), "node"), y, ready_output(problem.output()))


@graphs.register
def _batchnorm(problem: BatchNorm, arrays: Arrays) -> Iterator[Graph]:
    x, graph = arrays["x"], Builder()
    y = graph.program(Program.of(problem, arrays, OPS), {id(x): graph.input(x)})
    yield graph.build("Mul and Add, folded", y, ready_output(problem.output()))

    graph, out = Builder(), ready_output(problem.output())
    shape = x.shape if problem.layout == "nchw" else (-1, x.shape[-1])
    statistics = [graph.constant(arrays[name]) for name in ("weight", "bias", "mean", "var")]
    y = graph.node("BatchNormalization", graph.input(x.reshape(shape)), *statistics, epsilon=EPS)
    y = graph.epilogue(y, Layer.of(problem, arrays))
    yield graph.build("BatchNormalization", y, out.reshape(shape), lambda _: out)


@graphs.register
def _mean(problem: Mean, arrays: Arrays) -> Iterator[Graph]:
    graph = Builder()
    axes = graph.constant(np.array(problem.axes, np.int64))
    y = graph.node("ReduceMean", graph.input(arrays["x"]), axes, keepdims=0, noop_with_empty_axes=1)
    yield graph.build("ReduceMean", y, ready_output(problem.output()))

    # What a model has for the mean over an image, here with the layout of the peer's choice.
    if len(problem.shape) == 4 and problem.axes in ((1, 2), (2, 3)):
        graph, out = Builder(), ready_output(problem.output())
        x = aligned(viewed_as(arrays["x"], "nhwc" if problem.axes == (1, 2) else "nchw", "nchw"))
        y = graph.node("GlobalAveragePool", graph.input(x))
        yield graph.build("GlobalAveragePool, nchw", y, out[..., None, None], lambda _: out)


@graphs.register
def _softmax(problem: Softmax, arrays: Arrays) -> Iterator[Graph]:
    graph = Builder()
    y = graph.node("Softmax", graph.input(arrays["x"]), axis=problem.axis)
    yield graph.build("Softmax", y, ready_output(problem.output()))
