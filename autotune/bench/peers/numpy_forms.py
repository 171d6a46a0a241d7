"""NumPy: its BLAS and its ufuncs, always into a ready output."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import methodcaller

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from autotune import ops
from autotune.bench.case import Arrays, Form, aligned, output_for
from autotune.bench.peers.eager import Eager, in_sequence
from autotune.bench.peers.operands import Layer, factors, is_linear, viewed_as
from autotune.bench.peers.programs import COMPARISONS, Program
from autotune.ops import Array, Problem

VERSION = np.__version__

_SAME_NAME = """abs negative square reciprocal sqrt floor ceil trunc exp expm1 log log2 log10 log1p sin cos
tan asin acos atan sinh cosh tanh add subtract multiply divide minimum maximum pow atan2"""


def _where(condition: Array, a: Array, b: Array, out: Array | None = None) -> Array:
    chosen = np.where(condition, a, b)
    if out is None:
        return chosen
    out[...] = chosen
    return out


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    **{name: getattr(np, name) for name in (*_SAME_NAME.split(), *COMPARISONS)},
    "round": np.rint,
    "clip": lambda x, low, high, out=None: x.clip(low, high, out=out),
    "where": _where,
}
_EAGER = Eager(_FUNCTIONS, np.asarray)


def _mean(problem: ops.Mean, out: Array, x: Array) -> Callable[[], Array]:
    terms = np.array(x.size // out.size, np.float32)
    total = partial(np.add.reduce, x, problem.axes, out=out)
    return in_sequence(total, partial(np.divide, out, terms, out=out))


def _softmax(problem: ops.Softmax, out: Array, x: Array) -> Callable[[], Array]:
    reduced = x.max(problem.axis, keepdims=True)

    def call() -> Array:
        np.maximum.reduce(x, problem.axis, out=reduced, keepdims=True)
        np.exp(np.subtract(x, reduced, out=out), out=out)
        np.add.reduce(out, problem.axis, out=reduced, keepdims=True)
        np.divide(out, reduced, out=out)
        return out

    return call


# The built-in ops that have one form. A row takes the problem, an output and the operands, and
# returns the call to time.
OPS: dict[str, Callable[..., Callable[[], Array]]] = {
    "mean": _mean,
    "softmax": _softmax,
    "sum": lambda p, out, x: partial(np.add.reduce, x, p.axes, out=out),
    "max": lambda p, out, x: partial(np.maximum.reduce, x, p.axes, out=out),
    "min": lambda p, out, x: partial(np.minimum.reduce, x, p.axes, out=out),
    "max_abs": lambda p, out, x: lambda: np.maximum.reduce(np.abs(x), p.axes, out=out),
}


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    match problem:
        case ops.Custom():  # its author's reference, on copies because it may write to them
            yield Form("reference", partial(problem.instance.reference, *map(aligned, arrays.values())))
        case ops.Matmul():
            a, b = factors(problem, arrays)
            yield Form("matmul", partial(np.matmul, a, b, output_for(problem)))
            if problem.batch == 1:  # the same BLAS routine, behind a cheaper call
                yield Form("dot", partial(a.dot, b, output_for(problem)))
        case ops.Linear():
            yield from _linear_forms(Layer.of(problem, arrays), problem)
        case ops.Conv2d() if is_linear(problem):
            yield from _linear_forms(Layer.of(problem, arrays).over_pixels(), problem)
        case ops.Conv2d(groups=1):
            yield _im2col(Layer.of(problem, arrays), problem)
        case ops.Function() | ops.Expression() | ops.BatchNorm():
            program = Program.of(problem, arrays, _FUNCTIONS)
            yield Form("ufuncs", _EAGER.in_buffers(program, output_for(problem)))
            if isinstance(problem, ops.Expression):  # `where` then needs no copy into a buffer
                function, inputs = _EAGER.allocating(program)
                yield Form("ufuncs, allocating", partial(function, *inputs))
        case _ if problem.op in OPS:
            yield Form("ufuncs", OPS[problem.op](problem, output_for(problem), *arrays.values()))


def _linear_forms(layer: Layer, problem: Problem) -> Iterator[Form]:
    for name, weight in (("dot, n×k weights", layer.weight.T), ("dot, k×n weights", aligned(layer.weight.T))):
        out = output_for(problem)
        rows = out.reshape(len(layer.x), -1)
        call = in_sequence(partial(layer.x.dot, weight, rows), _epilogue(layer, rows, layer.bias))
        yield Form(name, call, methodcaller("reshape", out.shape))


def _im2col(layer: Layer, problem: ops.Conv2d) -> Form:
    x = viewed_as(layer.x, problem.layout, "nhwc")
    top, left, bottom, right = problem.window.padding
    padded = np.pad(x, ((0, 0), (top, bottom), (left, right), (0, 0)))
    interior = padded[:, top : top + x.shape[1], left : left + x.shape[2]]

    (stride_h, stride_w), (dilation_h, dilation_w) = problem.window.stride, problem.window.dilation
    span = problem.window.span(0), problem.window.span(1)
    windows = sliding_window_view(padded, span, axis=(1, 2))
    patches = np.moveaxis(windows[:, ::stride_h, ::stride_w, :, ::dilation_h, ::dilation_w], 3, -1)
    columns = aligned(patches)
    weight = aligned(layer.weight.transpose(2, 3, 1, 0).reshape(-1, problem.out_channels))

    out = output_for(problem)
    if problem.layout == "nhwc":
        rows = columns.reshape(-1, len(weight))
        multiply = partial(np.matmul, rows, weight, out.reshape(len(rows), -1))
        bias = layer.bias
    else:
        images = columns.reshape(len(x), -1, len(weight))
        multiply = partial(np.matmul, weight.T, images.mT, out.reshape(len(x), problem.out_channels, -1))
        bias = layer.bias.reshape(-1, 1, 1)

    gather = partial(np.copyto, interior, x), partial(np.copyto, columns, patches)
    return Form("im2col", in_sequence(*gather, multiply, _epilogue(layer, out, bias)))


def _epilogue(layer: Layer, out: Array, bias: Array) -> Callable[[], Array]:
    program = Program(_FUNCTIONS)
    y = program.apply("add", [out, bias])
    if layer.residual is not None:
        y = program.apply("add", [y, layer.residual])
    return _EAGER.in_buffers(program.activate(y, layer.activation, layer.parameters), out)
