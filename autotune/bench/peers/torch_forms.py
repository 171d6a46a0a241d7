"""PyTorch: its eager ops, and the packed and fused oneDNN and MKL ops that its compiler emits."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch

from autotune import ops
from autotune.bench.case import Arrays, Form, aligned, output_for
from autotune.bench.peers.operands import Layer, attention_bias, factors, folded_statistics, is_linear
from autotune.bench.peers.programs import Program
from autotune.bench.peers.torch_functions import EAGER, NO_POST_OP, Call, finished, post_op
from autotune.bench.peers.torch_windows import window_forms
from autotune.ops import Array, Problem
from autotune.ops.elementwise.batchnorm import EPS

VERSION = str(torch.__version__)

# The built-in ops that have one form. A row takes the problem, an output and the operands as tensors.
# It returns the call to time, or None if PyTorch cannot compute this problem.
OPS: dict[str, Callable[..., Call | None]] = {
    # To PyTorch, no axes means all of them.
    "mean": lambda p, out, x: partial(torch.mean, x, p.axes, out=out) if p.axes else None,
    "sum": lambda p, out, x: partial(torch.sum, x, p.axes, out=out) if p.axes else None,
    "max": lambda p, out, x: partial(torch.amax, x, p.axes, out=out) if p.axes else None,
    "min": lambda p, out, x: partial(torch.amin, x, p.axes, out=out) if p.axes else None,
    "max_abs": lambda p, out, x: (
        partial(torch.linalg.vector_norm, x, np.inf, p.axes, out=out) if p.axes else None
    ),
    "softmax": lambda p, out, x: partial(torch._softmax, x, p.axis, False, out=out),
    "layer_norm": lambda p, out, x, *rest: partial(torch.layer_norm, x, x.shape[-1:], *rest, **p.keywords()),
    "rms_norm": lambda p, out, x, *rest: partial(
        torch.rms_norm, x, x.shape[-1:], *rest, **{"eps": 1e-6} | p.keywords()
    ),
}


def forms(problem: Problem, arrays: Arrays, threads: int) -> Iterator[Form]:
    torch.set_num_threads(threads)
    match problem:
        case ops.Matmul():
            a, b = map(torch.from_numpy, factors(problem, arrays))
            multiply = torch.mm if problem.batch == 1 else torch.bmm
            yield Form(multiply.__name__, partial(multiply, a, b, out=_output(problem)))
        case ops.Linear():
            yield from _linear_forms(Layer.of(problem, arrays), problem)
        case ops.Conv2d() | ops.ConvTranspose2d() | ops.Pool():
            if isinstance(problem, ops.Conv2d) and is_linear(problem):
                yield from _linear_forms(Layer.of(problem, arrays).over_pixels(), problem)
            yield from window_forms(problem, arrays)
        case ops.Function() | ops.Expression():
            program = Program.of(problem, arrays, EAGER.functions)
            yield Form("eager", EAGER.in_buffers(program, output_for(problem)))
        case ops.BatchNorm():
            yield from _batchnorm_forms(problem, arrays)
        case ops.Attention():
            bias, causal = attention_bias(problem, arrays)
            q, k, v = (torch.from_numpy(arrays[name]) for name in "qkv")
            mask = None if bias is None else torch.from_numpy(bias.reshape((1, 1, 1, *bias.shape)[-4:]))
            attend = torch.nn.functional.scaled_dot_product_attention
            yield Form(
                "sdpa", partial(attend, q, k, v, mask, is_causal=causal, enable_gqa=q.shape[1] != k.shape[1])
            )
        case ops.GroupNorm() | ops.Resize():
            yield _image_form(problem, *map(torch.from_numpy, arrays.values()))
        case _ if problem.op in OPS:
            if call := OPS[problem.op](problem, _output(problem), *map(torch.from_numpy, arrays.values())):
                yield Form(problem.op, call)


def _image_form(problem: ops.GroupNorm | ops.Resize, x: torch.Tensor, *parameters: torch.Tensor) -> Form:
    """NHWC is a view with PyTorch's order of axes, which it knows as `channels_last`."""
    axis = -1 if problem.layout == "nhwc" else 1
    images = x.movedim(axis, 1)
    if isinstance(problem, ops.GroupNorm):
        call = partial(torch.group_norm, images, problem.groups, *parameters)
    else:
        corners = problem.align_corners if problem.mode == "bilinear" else None
        call = partial(torch.nn.functional.interpolate, images, problem.size, None, problem.mode, corners)
    return Form(problem.op, call, lambda y: y.movedim(1, axis).numpy())


def _batchnorm_forms(problem: ops.BatchNorm, arrays: Arrays) -> Iterator[Form]:
    layer, out = Layer.of(problem, arrays), _output(problem)
    x, mean, var, weight, bias = map(torch.from_numpy, arrays.values())
    scale, shift = map(torch.from_numpy, folded_statistics(problem, arrays))
    yield Form("addcmul, folded", finished(partial(torch.addcmul, shift, x, scale, out=out), layer))

    rows = x if problem.layout == "nchw" else x.view(-1, len(mean))
    normalize = partial(torch.batch_norm, rows, weight, bias, mean, var, False, 0.0, EPS, False)
    yield Form("batch_norm", finished(normalize, layer), partial(_reshaped, problem))


def _linear_forms(layer: Layer, problem: Problem) -> Iterator[Form]:
    x, weight, bias = map(torch.from_numpy, (layer.x, layer.weight, layer.bias))
    residual = None if layer.residual is None else torch.from_numpy(layer.residual)
    rows, read = len(x), partial(_reshaped, problem)

    for name, matrix in (("n×k", weight.T), ("k×n", torch.from_numpy(aligned(layer.weight.T)))):
        addmm = partial(torch.addmm, bias, x, matrix, out=_output(problem).view(rows, -1))
        yield Form(f"addmm, {name} weights", finished(addmm, layer, residual), read)

    if torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available():
        packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, rows)
        product = partial(torch.ops.mkl._mkl_linear.default, x, packed, weight, bias, rows)
        yield Form("MKL packed", finished(product, layer, residual), read)

    if torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
        linear = torch.ops.mkldnn._linear_pointwise
        if residual is not None:
            call = finished(partial(linear.binary, x, residual, packed, bias, "add"), layer)
        elif fused := post_op(layer):
            call = partial(linear.default, x, packed, bias, *fused)
        else:
            call = finished(partial(linear.default, x, packed, bias, *NO_POST_OP), layer)
        yield Form("oneDNN packed", call, read)


def _reshaped(problem: Problem, y: torch.Tensor) -> Array:
    return np.reshape(y.numpy(), problem.output().shape)


def _output(problem: Problem) -> torch.Tensor:
    return torch.from_numpy(output_for(problem))
