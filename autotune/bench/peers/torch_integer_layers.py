"""PyTorch's quantized linear layers and convolutions, with weights packed by the current engine."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from autotune.bench.case import Arrays, Form, aligned
from autotune.bench.peers.integer_operands import IntegerLayer, Tensor, as_ours
from autotune.bench.peers.operands import is_linear, split_activation, viewed_as
from autotune.bench.peers.programs import Program
from autotune.bench.peers.torch_functions import EAGER, NO_POST_OP
from autotune.bench.peers.torch_integers import Unary, activation_on_bytes, quantized, real, rounding
from autotune.ops import Array
from autotune.ops.quantized import QConv2d, QLinear

Call = Callable[[], torch.Tensor]

_QUANTIZED = torch.ops.quantized


def layer_forms(problem: QLinear | QConv2d, arrays: Arrays, dtype: str) -> Iterator[Form]:
    layer, is_x86 = IntegerLayer.of(problem, arrays, dtype), torch.backends.quantized.engine == "x86"
    if dtype == "int8":  # both engines take unsigned activations only
        return
    # What Inductor emits for the x86 engine's models.
    has_onednn = is_x86 and layer.is_one_op and torch.backends.mkldnn.is_available()

    def read(y: torch.Tensor) -> Array:
        values = real(y) if y.is_quantized else layer.output.dequantize(y.numpy())
        if isinstance(problem, QConv2d) and values.ndim == 4:
            values = viewed_as(values, "nchw", problem.layout)
        return as_ours(problem, values.reshape(problem.output().shape))

    if isinstance(problem, QConv2d):
        for name, call in _conv2d_calls(layer, problem, has_onednn):
            yield Form(name, call if problem.layout == "nhwc" else _then(call, torch.Tensor.contiguous), read)
    if isinstance(problem, QLinear) or is_linear(problem):
        for name, call in _linear_calls(layer.reshaped((-1,), ()), has_onednn):
            yield Form(name, call, read)


def _linear_calls(layer: IntegerLayer, has_onednn: bool) -> Iterator[tuple[str, Call]]:
    packed = _QUANTIZED.linear_prepack(_weight(layer), torch.from_numpy(layer.bias))
    x, sums = quantized(layer.x), layer.sums
    product = partial(_QUANTIZED.linear.default, x, packed, sums.scale, sums.zero_point)
    yield "linear", _completed(product, layer, layer.residual and quantized(layer.residual))
    if has_onednn:
        packed = torch.ops.onednn.qlinear_prepack(torch.from_numpy(layer.weight), x.shape)
        operands = *_onednn_operands(x, packed, layer), *_onednn_output(layer)
        yield "oneDNN qlinear", partial(torch.ops.onednn.qlinear_pointwise.default, *operands)


def _conv2d_calls(layer: IntegerLayer, problem: QConv2d, has_onednn: bool) -> Iterator[tuple[str, Call]]:
    def image(tensor: Tensor) -> torch.Tensor:
        return quantized(tensor).permute(0, 3, 1, 2) if problem.layout == "nhwc" else quantized(tensor)

    top, left, bottom, right = problem.window.padding
    padding, padded = (top, left), layer.x
    if padding != (bottom, right):  # PyTorch pads both sides alike; it gets the rest for nothing
        sides = [{"h": (top, bottom), "w": (left, right)}.get(axis, (0, 0)) for axis in problem.layout]
        array = np.pad(padded.array, sides, constant_values=padded.quant.zero_point)
        padding, padded = (0, 0), replace(padded, array=aligned(array))
    x, sums = image(padded), layer.sums
    geometry = (problem.stride, padding, problem.dilation, problem.groups)
    packed = _QUANTIZED.conv2d_prepack(_weight(layer), torch.from_numpy(layer.bias), *geometry)
    product = partial(_QUANTIZED.conv2d.new, x, packed, sums.scale, sums.zero_point)
    yield "conv2d", _completed(product, layer, layer.residual and image(layer.residual))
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
    name, parameters = split_activation(layer.activation)
    if function := activation_on_bytes(name, layer.output):
        return _then(call, function)
    if name or layer.output.dtype == "float32":
        call = _then(call, torch.Tensor.dequantize)
    if name:
        program = Program(EAGER.functions).activate(np.empty(1, np.float32), name, parameters)
        call = _then(_then(call, EAGER.allocating(program)[0]), rounding(layer.output))
    return call


def _then(call: Call, function: Unary) -> Call:
    return lambda: function(call())
