"""PyTorch's quantized ops, under one of its engines."""

import warnings
from collections.abc import Iterator
from functools import partial

import torch

from autotune import ops
from autotune.bench.case import Arrays, Form, blank, output_for
from autotune.bench.peers import integer_operands as integers
from autotune.bench.peers.integer_operands import Tensor, output_quant, resigned, tensors
from autotune.bench.peers.operands import factors
from autotune.bench.peers.torch_functions import EAGER
from autotune.bench.peers.torch_integer_layers import layer_forms
from autotune.bench.peers.torch_integers import (
    TYPES,
    activation_on_bytes,
    as_nchw,
    quantized,
    reader,
    rounding,
)
from autotune.bench.peers.torch_windows import pool_function
from autotune.ops import Array, Problem
from autotune.ops.elementwise.conversions import Conversion

VERSION = str(torch.__version__)

_BINARY = {"add": torch.ops.quantized.add, "multiply": torch.ops.quantized.mul}


def forms(problem: Problem, arrays: Arrays, threads: int, *, engine: str) -> Iterator[Form]:
    if engine not in torch.backends.quantized.supported_engines:
        return
    warnings.filterwarnings("ignore", "torch.quantize_per_tensor", UserWarning)  # that it is deprecated
    torch.set_num_threads(threads)
    # The engine is global, and the ops without weights look at it in every call.
    select = partial(setattr, torch.backends.quantized, "engine", engine)
    select()
    for dtype in integers.SIGNS:
        for form in _forms(problem, arrays, dtype):
            yield Form(f"{form.name}, {dtype}", form.call, form.read, select)
            select()


def _forms(problem: Problem, arrays: Arrays, dtype: str) -> Iterator[Form]:
    match problem:
        case ops.Linear() | ops.Conv2d() if dtype == "uint8":  # both engines take only unsigned activations
            yield from layer_forms(problem, arrays)
        case Conversion():
            yield from _conversion(problem, arrays["x"], dtype)
        # The only product with int32 results belongs to no engine, so it is listed under x86.
        case ops.Matmul(batch=1) if torch.backends.quantized.engine == "x86":
            if {dtype, *(x.dtype for x in problem.operands())} == {"int8"}:
                a, b, out = map(torch.from_numpy, (*factors(problem, arrays), output_for(problem)))
                yield Form("_int_mm", partial(torch._int_mm, a, b, out=out))
        case ops.Function() | ops.Expression():
            yield from _elementwise(problem, arrays, dtype)
        case ops.Pool() if found := pool_function(problem):
            (function, options), (x,) = found, tensors(problem, arrays, dtype)
            pool = partial(function, as_nchw(x, problem.layout), *options)
            call = pool if problem.layout == "nhwc" else lambda: pool().contiguous()
            yield Form(problem.op, call, reader(problem, problem.layout))
        case ops.Mean():
            yield from _mean(problem, tensors(problem, arrays, dtype)[0])


def _conversion(problem: Conversion, array: Array, dtype: str) -> Iterator[Form]:
    if problem.op == "dequantize":
        yield Form("dequantize", quantized(Tensor(array, problem.quant).resigned(dtype)).dequantize)
        return
    x, quant = torch.from_numpy(array), resigned(problem.quant, dtype)

    def read(y: torch.Tensor) -> Array:
        return Tensor(y.int_repr().numpy(), quant).resigned(problem.dtype).array

    call = partial(torch.quantize_per_tensor, x, quant.scale, quant.zero_point, TYPES[dtype])
    yield Form("quantize_per_tensor", call, read)
    out = quantized(Tensor(blank(problem.shape, dtype), quant))
    yield Form("copy_", partial(out.copy_, x), read)


def _elementwise(problem: ops.Function | ops.Expression, arrays: Arrays, dtype: str) -> Iterator[Form]:
    operands, output = tensors(problem, arrays, dtype), output_quant(problem, dtype)
    name = integers.function_on_bytes(problem)
    if name in _BINARY:
        for layout, stored in integers.elementwise_layouts(operands):
            a, b = map(quantized, stored)
            form, read = (
                (name, reader(problem)) if layout == "nhwc" else (f"{name}, nchw", reader(problem, "nhwc"))
            )
            yield Form(form, partial(_BINARY[name].default, a, b, output.scale, output.zero_point), read)
            if a.shape == b.shape:
                out = quantized(Tensor(blank(problem.output().shape, dtype), output))
                yield Form(f"{form}, out=", partial(_BINARY[name].out, a, b, out), read)
    elif function := activation_on_bytes(name, output):
        yield Form(problem.op, partial(function, quantized(operands[0])), reader(problem))

    program, sources = integers.float32_program(problem, arrays, dtype, EAGER.functions)
    inputs, (compute, _), finish = [*map(quantized, sources)], EAGER.allocating(program), rounding(output)
    yield Form("through float32", lambda: finish(compute(*[x.dequantize() for x in inputs])), reader(problem))


def _mean(problem: ops.Mean, x: Tensor) -> Iterator[Form]:
    read = reader(problem)
    if len(problem.shape) == 4 and problem.axes in ((1, 2), (2, 3)):
        images = as_nchw(x, "nhwc" if problem.axes == (1, 2) else "nchw")
        yield Form("adaptive_avg_pool2d", partial(torch._C._nn.adaptive_avg_pool2d, images, (1, 1)), read)
        yield Form("mean", partial(torch.mean, images, (2, 3), True), read)
    elif problem.axes:  # to PyTorch, no axes means all of them
        yield Form("mean", partial(torch.mean, quantized(x), problem.axes), read)
