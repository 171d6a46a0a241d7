"""A float32 problem as one-layer ONNX models, for ONNX Runtime and OpenVINO."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np

from autotune import ops
from autotune.bench.case import Arrays, aligned, output_for
from autotune.bench.peers.onnx_builder import MICROSOFT, OPS, Builder, Graph
from autotune.bench.peers.operands import Layer, Windowed, attention_bias, layouts_for, viewed_as
from autotune.bench.peers.programs import Program
from autotune.ops import Array, Problem
from autotune.ops.elementwise.batchnorm import EPS
from autotune.util.units import plural


def graphs(problem: Problem, arrays: Arrays) -> Iterator[Graph]:
    graph = Builder(problem)
    match problem:
        case ops.Matmul():
            yield _matmul(problem, arrays)
        case ops.Linear():
            layer = Layer.of(problem, arrays)
            weight, bias = graph.constant(layer.weight), graph.constant(layer.bias)
            y = graph.node("Gemm", graph.input(layer.x), weight, bias, transB=1)
            residual = None if layer.residual is None else graph.input(layer.residual)
            yield graph.build("Gemm", graph.epilogue(y, layer, residual))
        case ops.Conv2d() | ops.ConvTranspose2d() | ops.Pool():
            yield from (_windowed(problem, arrays, layout) for layout in layouts_for(problem))
        case ops.Function() | ops.Expression():
            program = Program.of(problem, arrays, OPS)
            y = graph.program(program, {id(array): graph.input(array) for array in program.arrays})
            yield graph.build(plural(len(program.steps), "node"), y)
        case ops.BatchNorm():
            yield from _batchnorm(problem, arrays)
        case ops.Mean():
            yield from _mean(problem, arrays["x"])
        case ops.Softmax():
            yield graph.build("Softmax", graph.node("Softmax", graph.input(arrays["x"]), axis=problem.axis))
        case ops.Attention():
            yield from _attention(problem, arrays)
        case ops.Resize():
            yield _resize(problem, arrays["x"])
        case _ if node := problem.onnx_node():
            op, attributes, opset = node
            graph = Builder(problem, opset)
            # In a model these are constants, which lets a runtime prepare them.
            names = [(graph.constant if x in ("weight", "bias") else graph.input)(arrays[x]) for x in arrays]
            yield graph.build(op, graph.node(op, *names, **attributes))


def _attention(problem: ops.Attention, arrays: Arrays) -> Iterator[Graph]:
    """The standard's op, and ONNX Runtime's own, which takes each position's heads side by side."""
    (bias, causal), (batch, heads, length, depth) = attention_bias(problem, arrays), problem.shape
    if bias is not None:  # neither op broadcasts along the last two axes
        shape = (*(1, 1, 1, *bias.shape)[-4:-2], length, arrays["k"].shape[2])
        bias = aligned(np.broadcast_to(bias, shape))
    graph = Builder(problem, 23)
    inputs = [graph.input(x) for x in (arrays["q"], arrays["k"], arrays["v"], bias) if x is not None]
    yield graph.build("Attention", graph.node("Attention", *inputs, is_causal=int(causal)))
    if problem.kv_heads != heads:
        return
    graph, out = Builder(problem), output_for(problem).reshape(batch, length, -1)
    inputs = [
        graph.input(aligned(arrays[name].swapaxes(1, 2)).reshape(batch, -1, heads * depth)) for name in "qkv"
    ]
    inputs += [] if bias is None else ["", "", graph.input(bias)]
    y = graph.node(
        "MultiHeadAttention", *inputs, domain=MICROSOFT, num_heads=heads, unidirectional=int(causal)
    )
    yield graph.build(
        "MultiHeadAttention", y, out, lambda y: y.reshape(batch, length, heads, depth).swapaxes(1, 2)
    )


def _resize(problem: ops.Resize, x: Array) -> Graph:
    graph, is_linear = Builder(problem), problem.mode == "bilinear"
    coordinates = "align_corners" if problem.align_corners else "half_pixel" if is_linear else "asymmetric"
    y = graph.node(
        "Resize",
        *(graph.input(x), "", "", graph.constant(np.array(problem.output().shape, np.int64))),
        mode="linear" if is_linear else "nearest",
        coordinate_transformation_mode=coordinates,
        nearest_mode="floor",
    )
    return graph.build("Resize", y)


def _matmul(problem: ops.Matmul, arrays: Arrays) -> Graph:
    graph = Builder(problem)
    a, b = graph.input(arrays["a"]), graph.input(arrays["b"])
    if problem.batch == 1 and (problem.transpose_a or problem.transpose_b):
        y = graph.node("Gemm", a, b, transA=int(problem.transpose_a), transB=int(problem.transpose_b))
        return graph.build("Gemm", y)
    # Both runtimes fold these transposes into the product.
    a = graph.transposed(a, "bkm" if problem.transpose_a else "bmk", "bmk")
    b = graph.transposed(b, "bnk" if problem.transpose_b else "bkn", "bkn")
    return graph.build("MatMul", graph.node("MatMul", a, b))


def _windowed(problem: Windowed, arrays: Arrays, layout: str) -> Graph:
    """ONNX has only NCHW. A runtime merges the transposes around an op into its own changes of layout."""
    graph = Builder(problem)

    def stored(image: Array) -> Array:
        return aligned(viewed_as(image, problem.layout, layout))

    def nchw_input(image: Array) -> str:
        return graph.transposed(graph.input(stored(image)), layout, "nchw")

    op, attributes = windowed_op(problem)
    x = nchw_input(arrays["x"])
    if isinstance(problem, ops.Pool):
        y = graph.node(op, x, **attributes)
    else:
        layer = Layer.of(problem, arrays)
        y = graph.node(op, x, graph.constant(layer.weight), graph.constant(layer.bias), **attributes)
        y = graph.epilogue(y, layer, None if layer.residual is None else nchw_input(layer.residual))
    y = graph.transposed(y, "nchw", layout)
    to_our_layout = partial(viewed_as, source=layout, target=problem.layout)
    return graph.build(f"{op}, {layout}", y, stored(output_for(problem)), to_our_layout)


def windowed_op(problem: Windowed) -> tuple[str, Mapping[str, object]]:
    window = {"kernel_shape": problem.kernel, "strides": problem.stride, "pads": problem.padding}
    if isinstance(problem, ops.Pool):
        pool = {**window, "ceil_mode": int(problem.ceil_mode)}
        if problem.op == "max_pool2d":
            return "MaxPool", pool
        return "AveragePool", {**pool, "count_include_pad": int(bool(problem.count_include_pad))}
    convolution = {**window, "dilations": problem.dilation, "group": problem.groups}
    if isinstance(problem, ops.ConvTranspose2d):
        return "ConvTranspose", {**convolution, "output_padding": problem.output_padding}
    return "Conv", convolution


def _batchnorm(problem: ops.BatchNorm, arrays: Arrays) -> Iterator[Graph]:
    x, graph = arrays["x"], Builder(problem)
    y = graph.program(Program.of(problem, arrays, OPS), {id(x): graph.input(x)})
    yield graph.build("Mul and Add, folded", y)

    graph, out = Builder(problem), output_for(problem)
    shape = x.shape if problem.layout == "nchw" else (-1, x.shape[-1])
    statistics = [graph.constant(arrays[name]) for name in ("weight", "bias", "mean", "var")]
    y = graph.node("BatchNormalization", graph.input(x.reshape(shape)), *statistics, epsilon=EPS)
    y = graph.epilogue(y, Layer.of(problem, arrays))
    yield graph.build("BatchNormalization", y, out.reshape(shape), lambda _: out)


def _mean(problem: ops.Mean, x: Array) -> Iterator[Graph]:
    graph = Builder(problem)
    yield graph.build("ReduceMean", graph.mean(graph.input(x), problem.axes))

    # Models use this op for the mean over an image. It gets its input in the layout that it prefers.
    if len(problem.shape) == 4 and problem.axes in ((1, 2), (2, 3)):
        graph, out = Builder(problem), output_for(problem)
        images = aligned(viewed_as(x, "nhwc" if problem.axes == (1, 2) else "nchw", "nchw"))
        y = graph.node("GlobalAveragePool", graph.input(images))
        yield graph.build("GlobalAveragePool, nchw", y, out[..., None, None], lambda _: out)
