"""PyTorch's quantized ops, under one of its engines."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial, singledispatch

import numpy as np
import torch

from autotune.bench.case import Arrays, Form, ready_output
from autotune.bench.peers.integer_operands import (
    SIGNS,
    Tensor,
    as_ours,
    elementwise_layouts,
    resigned,
    tensors,
)
from autotune.bench.peers.operands import viewed_as
from autotune.bench.peers.programs import Program, UnsupportedError
from autotune.bench.peers.torch_functions import EAGER
from autotune.bench.peers.torch_integer_layers import layer_forms
from autotune.bench.peers.torch_integers import TYPES, activation_on_bytes, quantized, real, rounding
from autotune.bench.peers.torch_windows import pool_function
from autotune.ops import Array, Operand, Problem
from autotune.ops.quantized import (
    Conversion,
    QConv2d,
    QExpression,
    QFunction,
    QLinear,
    QMatmul,
    QMean,
    QPool,
    Quantized,
)

VERSION = str(torch.__version__)

_BINARY = {"add": torch.ops.quantized.add, "multiply": torch.ops.quantized.mul}


def forms(problem: Problem, arrays: Arrays, threads: int, *, engine: str) -> Iterator[Form]:
    if engine not in torch.backends.quantized.supported_engines:
        raise UnsupportedError(engine)
    warnings.filterwarnings("ignore", "torch.quantize_per_tensor", UserWarning)  # of their deprecation
    torch.set_num_threads(threads)
    # The engine is global, and the ops without weights look at it in every call.
    select = partial(setattr, torch.backends.quantized, "engine", engine)
    select()
    for dtype in SIGNS:
        for form in _forms(problem, arrays, dtype):
            yield Form(f"{form.name}, {dtype}", form.call, form.read, select)
            select()


@singledispatch
def _forms(problem: Problem, arrays: Arrays, dtype: str) -> Iterator[Form]:
    yield from ()


_forms.register(QLinear | QConv2d, layer_forms)


@_forms.register
def _conversion(problem: Conversion, arrays: Arrays, dtype: str) -> Iterator[Form]:
    if problem.op == "dequantize":
        yield Form("dequantize", quantized(Tensor(arrays["x"], problem.quant).resigned(dtype)).dequantize)
        return
    x, quant = torch.from_numpy(arrays["x"]), resigned(problem.quant, dtype)

    def read(y: torch.Tensor) -> Array:
        return Tensor(y.int_repr().numpy(), quant).resigned(problem.dtype).array

    call = partial(torch.quantize_per_tensor, x, quant.scale, quant.zero_point, TYPES[dtype])
    yield Form("quantize_per_tensor", call, read)
    out = quantized(Tensor(ready_output(Operand("out", problem.shape, dtype)), quant))
    yield Form("copy_", partial(out.copy_, x), read)


@_forms.register
def _matmul(problem: QMatmul, arrays: Arrays, dtype: str) -> Iterator[Form]:
    # Its one product with int32 results belongs to no engine; it races with that of the CPU's own kind.
    is_native = torch.backends.quantized.engine == "x86"
    if is_native and problem.batch == 1 and dtype == problem.dtype == problem.other_dtype == "int8":
        a = torch.from_numpy(arrays["a"].mT if problem.transpose_a else arrays["a"])
        b = torch.from_numpy(arrays["b"].mT if problem.transpose_b else arrays["b"])
        yield Form(
            "_int_mm", partial(torch._int_mm, a, b, out=torch.from_numpy(ready_output(problem.output())))
        )


@_forms.register
def _elementwise(problem: QFunction | QExpression, arrays: Arrays, dtype: str) -> Iterator[Form]:
    operands, output = tensors(problem, arrays, dtype), resigned(problem.output_quant(), dtype)
    if problem.kernel and problem.op in _BINARY:
        op = _BINARY[problem.op]
        for layout, stored in elementwise_layouts(operands):
            a, b = map(quantized, stored)
            name, read = problem.op + (layout == "nchw") * ", nchw", _reader(problem, layout, "nhwc")
            yield Form(name, partial(op.default, a, b, output.scale, output.zero_point), read)
            if a.shape == b.shape:
                out = quantized(Tensor(ready_output(Operand("out", problem.output().shape, dtype)), output))
                yield Form(f"{name}, out=", partial(op.out, a, b, out), read)
    elif problem.kernel and (function := activation_on_bytes(problem.op, output)):
        yield Form(problem.op, partial(function, quantized(operands[0])), _reader(problem))

    reals = [x.real() for x in operands]
    program = Program.of(problem, dict(zip(arrays, reals, strict=True)), EAGER.functions)
    sources = dict(zip(map(id, reals), operands, strict=True))
    inputs = [quantized(sources[id(x)]) for x in program.arrays]
    (compute, _), finish = EAGER.allocating(program), rounding(output)
    yield Form(
        "through float32", lambda: finish(compute(*[x.dequantize() for x in inputs])), _reader(problem)
    )


@_forms.register
def _pool(problem: QPool, arrays: Arrays, dtype: str) -> Iterator[Form]:
    if not (found := pool_function(problem)):
        return
    (function, options), (x,) = found, tensors(problem, arrays, dtype)
    images = quantized(x).permute(0, 3, 1, 2) if problem.layout == "nhwc" else quantized(x)
    pool = partial(function, images, *options)
    call = pool if problem.layout == "nhwc" else lambda: pool().contiguous()
    yield Form(problem.op, call, _reader(problem, "nchw", problem.layout))


@_forms.register
def _mean(problem: QMean, arrays: Arrays, dtype: str) -> Iterator[Form]:
    x, read = quantized(*tensors(problem, arrays, dtype)), _reader(problem)
    if len(problem.shape) == 4 and problem.axes in ((1, 2), (2, 3)):
        images = x.permute(0, 3, 1, 2) if problem.axes == (1, 2) else x
        yield Form("adaptive_avg_pool2d", partial(torch._C._nn.adaptive_avg_pool2d, images, (1, 1)), read)
        yield Form("mean", partial(torch.mean, images, (2, 3), True), read)
    elif problem.axes:  # to PyTorch, no axes means all
        yield Form("mean", partial(torch.mean, x, problem.axes), read)


def _reader(problem: Quantized, layout: str = "", ours: str = "") -> Callable[[torch.Tensor], Array]:
    def read(y: torch.Tensor) -> Array:
        values = real(y) if layout == ours else viewed_as(real(y), layout, ours)
        return as_ours(problem, np.reshape(values, problem.output().shape))

    return read
