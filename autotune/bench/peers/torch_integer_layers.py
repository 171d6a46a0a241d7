"""PyTorch's quantized linear layers and convolutions, with weights packed by the current engine."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from autotune.bench.case import Arrays, Form, aligned
from autotune.bench.peers.integer_operands import IntegerLayer
from autotune.bench.peers.operands import is_linear
from autotune.bench.peers.programs import Program
from autotune.bench.peers.torch_functions import EAGER, NO_POST_OP, Call
from autotune.bench.peers.torch_integers import (
    Unary,
    activation_on_bytes,
    as_nchw,
    quantized,
    reader,
    rounding,
)
from autotune.ops import Conv2d, Linear

_QUANTIZED = torch.ops.quantized


def layer_forms(problem: Linear | Conv2d, arrays: Arrays) -> Iterator[Form]:
    layer, is_x86 = IntegerLayer.of(problem, arrays, "uint8"), torch.backends.quantized.engine == "x86"
    # Inductor emits oneDNN's ops for models that were quantized for the x86 engine.
    has_onednn = is_x86 and layer.is_one_op and torch.backends.mkldnn.is_available()
    if isinstance(problem, Conv2d):
        read = reader(problem, problem.layout, layer.output)
        for name, call in _conv2d_calls(layer, problem, has_onednn):
            yield Form(name, call if problem.layout == "nhwc" else _then(call, torch.Tensor.contiguous), read)
    if isinstance(problem, Linear) or is_linear(problem):
        for name, call in _linear_calls(layer.reshaped((-1,), ()), has_onednn):
            yield Form(name, call, reader(problem, raw=layer.output))


def _linear_calls(layer: IntegerLayer, has_onednn: bool) -> Iterator[tuple[str, Call]]:
    packed = _QUANTIZED.linear_prepack(_weight(layer), torch.from_numpy(layer.bias))
    x, sums = quantized(layer.x), layer.sums
    product = partial(_QUANTIZED.linear.default, x, packed, sums.scale, sums.zero_point)
    yield "linear", _completed(product, layer, layer.residual and quantized(layer.residual))
    if has_onednn:
        packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(layer.weight), x.shape)
        operands = *_onednn_operands(x, packed, layer), *_onednn_output(layer)
        yield "oneDNN qlinear", partial(torch.ops.onednn.qlinear_pointwise.default, *operands)


def _conv2d_calls(layer: IntegerLayer, problem: Conv2d, has_onednn: bool) -> Iterator[tuple[str, Call]]:
    top, left, bottom, right = problem.window.padding
    padding, padded = (top, left), layer.x
    if padding != (bottom, right):  # PyTorch can only pad both sides equally, so pad here, untimed
        sides = [{"h": (top, bottom), "w": (left, right)}.get(axis, (0, 0)) for axis in problem.layout]
        array = np.pad(padded.array, sides, constant_values=padded.quant.zero_point)
        padding, padded = (0, 0), replace(padded, array=aligned(array))
    x, sums = as_nchw(padded, problem.layout), layer.sums
    geometry = (problem.stride, padding, problem.dilation, problem.groups)
    packed = _QUANTIZED.conv2d_prepack(_weight(layer), torch.from_numpy(layer.bias), *geometry)
    product = partial(_QUANTIZED.conv2d.new, x, packed, sums.scale, sums.zero_point)
    yield "conv2d", _completed(product, layer, layer.residual and as_nchw(layer.residual, problem.layout))
    if has_onednn:
        weight, scales = torch.from_numpy(layer.weight), torch.from_numpy(layer.weight_scale)
        packed = torch.ops.onednn.qconv_prepack(
            weight, scales, x.q_scale(), x.q_zero_point(), *geometry, x.shape
        )
        operands = *_onednn_operands(x, packed, layer), *geometry, *_onednn_output(layer)
        yield "oneDNN qconv", partial(torch.ops.onednn.qconv_pointwise.default, *operands)


def _weight(layer: IntegerLayer) -> torch.Tensor:
    weight, scales = torch.from_numpy(layer.weight), torch.from_numpy(layer.weight_scale).double()
    return torch._make_per_channel_quantized_tensor(weight, scales, _zero_points(layer), 0)


def _zero_points(layer: IntegerLayer) -> torch.Tensor:
    return torch.zeros(len(layer.weight), dtype=torch.int64)


def _onednn_operands(x: torch.Tensor, packed: torch.Tensor, layer: IntegerLayer) -> tuple[object, ...]:
    scales, bias = torch.from_numpy(layer.weight_scale), torch.from_numpy(layer.bias)
    return x.int_repr(), x.q_scale(), x.q_zero_point(), packed, scales, _zero_points(layer), bias


def _onednn_output(layer: IntegerLayer) -> tuple[object, ...]:
    quant = layer.output
    return quant.scale, quant.zero_point, torch.float32 if quant.dtype == "float32" else None, *NO_POST_OP


def _completed(call: Call, layer: IntegerLayer, residual: torch.Tensor | None) -> Call:
    """The product, then the residual and the activation, as ops of their own."""
    if residual is not None:
        add, scale, zero_point = _QUANTIZED.add.default, layer.added.scale, layer.added.zero_point
        call = _then(call, lambda y: add(y, residual, scale, zero_point))
    name = layer.activation
    if function := activation_on_bytes(name, layer.output):
        return _then(call, function)
    if name or layer.output.dtype == "float32":
        call = _then(call, torch.Tensor.dequantize)
    if name:
        program = Program.of_activation(name, layer.parameters, EAGER.functions)
        call = _then(_then(call, EAGER.allocating(program)[0]), rounding(layer.output))
    return call


def _then(call: Call, function: Unary) -> Call:
    return lambda: function(call())
