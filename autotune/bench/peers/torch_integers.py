"""PyTorch's quantized tensors, and the activations that it has for them."""

from collections.abc import Callable

import torch

from autotune.bench.peers.integer_operands import Tensor, as_ours
from autotune.bench.peers.operands import viewed_as
from autotune.ops import Array, Problem
from autotune.ops.quant import Quant

Unary = Callable[[torch.Tensor], torch.Tensor]

TYPES = {"uint8": torch.quint8, "int8": torch.qint8}


def quantized(x: Tensor) -> torch.Tensor:
    plain = torch.from_numpy(x.array)
    if x.quant.dtype == "float32":
        return plain
    return torch._make_per_tensor_quantized_tensor(plain, x.quant.scale, x.quant.zero_point)


def as_nchw(x: Tensor, layout: str) -> torch.Tensor:
    return quantized(x).permute(0, 3, 1, 2) if layout == "nhwc" else quantized(x)


def reader(
    problem: Problem, target: str = "nchw", raw: Quant | None = None
) -> Callable[[torch.Tensor], Array]:
    """Converts an output to ours, and an NCHW image to the layout `target`.

    `raw` says what the elements stand for if the output is a plain tensor.
    """

    def read(y: torch.Tensor) -> Array:
        quant = Quant("uint8", y.q_scale(), y.q_zero_point()) if y.is_quantized else raw or Quant()
        real = quant.dequantize((y.int_repr() if y.is_quantized else y).numpy())
        return as_ours(problem, real if target == "nchw" else viewed_as(real, "nchw", target))

    return read


def rounding(quant: Quant) -> Unary:
    if quant.dtype == "float32":
        return lambda y: y
    scale, zero_point, dtype = quant.scale, quant.zero_point, TYPES[quant.dtype]
    return lambda y: torch.quantize_per_tensor(y, scale, zero_point, dtype)


def activation_on_bytes(name: str | None, output: Quant) -> Unary | None:
    """PyTorch's own op on quantized tensors, if it has one. Most of these choose their output's scale."""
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
