"""PyTorch's quantized tensors, and the activations that it has for them."""

from collections.abc import Callable

import numpy as np
import torch

from autotune.bench.peers.integer_operands import Tensor
from autotune.ops import Array
from autotune.ops.quantized import Quant

Unary = Callable[[torch.Tensor], torch.Tensor]

TYPES = {"uint8": torch.quint8, "int8": torch.qint8}


def quantized(x: Tensor) -> torch.Tensor:
    plain = torch.from_numpy(x.array)
    if x.quant.dtype == "float32":
        return plain
    return torch._make_per_tensor_quantized_tensor(plain, x.quant.scale, x.quant.zero_point)


def real(y: torch.Tensor) -> Array:
    if not y.is_quantized:
        return np.asarray(y.numpy(), np.float64)
    return np.asarray(Quant("uint8", y.q_scale(), y.q_zero_point()).dequantize(y.int_repr().numpy()))


def rounding(quant: Quant) -> Unary:
    if quant.dtype == "float32":
        return lambda y: y
    scale, zero_point, dtype = quant.scale, quant.zero_point, TYPES[quant.dtype]
    return lambda y: torch.quantize_per_tensor(y, scale, zero_point, dtype)


def activation_on_bytes(name: str | None, output: Quant) -> Unary | None:
    """Most of them choose their output's scale themselves."""
    ops, scale, zero_point = torch.ops.quantized, output.scale, output.zero_point
    multiply, hardswish = ops.mul.default, ops.hardswish.default
    functions: dict[str | None, Unary] = {
        "relu": torch.relu,
        "relu6": ops.relu6.default,
        "tanh": torch.tanh,
        "sigmoid": torch.sigmoid,
        "hardsigmoid": torch._C._nn.hardsigmoid,
        "gelu": torch._C._nn.gelu,
        "hardswish": lambda x: hardswish(x, scale, zero_point),
        "silu": lambda x: multiply(x, torch.sigmoid(x), scale, zero_point),
    }
    return None if output.dtype == "float32" else functions.get(name)
