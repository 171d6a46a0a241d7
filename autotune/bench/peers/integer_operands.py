"""An 8-bit problem's operands as a peer likes them best, and its output back in our terms."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from autotune.bench.case import Arrays, aligned
from autotune.bench.peers.operands import viewed_as
from autotune.ops import Array, activation
from autotune.ops.activation import Activation
from autotune.ops.quantized import QConv2d, QLinear, Quant, Quantized

SIGNS = ("uint8", "int8")
SIGMOID = Quant("uint8", 1 / 256, 0)  # what quantizers give its output

_SUMS = Quant.spanning("uint8", -9, 9)  # holds a layer's sums, where a peer must round them on the way


def resigned(quant: Quant, dtype: str) -> Quant:
    """The same real values, in the other byte type."""
    if quant.dtype in (dtype, "float32"):
        return quant
    return Quant(dtype, quant.scale, quant.zero_point + (128 if dtype == "uint8" else -128))


@dataclass(frozen=True)
class Tensor:
    array: Array
    quant: Quant

    def resigned(self, dtype: str) -> "Tensor":
        quant = resigned(self.quant, dtype)
        if quant == self.quant:
            return self
        return Tensor(aligned(np.asarray(self.array.view(np.uint8) ^ np.uint8(0x80)).view(dtype)), quant)

    def stored_as(self, source: str, target: str) -> "Tensor":
        return replace(self, array=aligned(viewed_as(self.array, source, target)))

    def reshaped(self, *shape: int) -> "Tensor":
        return replace(self, array=self.array.reshape(shape))

    def real(self) -> Array:
        return np.asarray(self.quant.dequantize(self.array), np.float32)


def tensors(problem: Quantized, arrays: Arrays, dtype: str) -> list[Tensor]:
    """The operands that are given with a run."""
    pairs = zip(arrays.values(), problem.input_quants(), strict=False)
    return [Tensor(array, quant).resigned(dtype) for array, quant in pairs]


def as_ours(problem: Quantized, real: Array) -> Array:
    """A clamp is applied here, untimed: quantizers fold it into the output's range, so it costs nothing."""
    if isinstance(problem, QLinear | QConv2d) and activation.is_clamp(problem.activation):
        real = activation.apply(problem.activation, real)
    return problem.output_quant().quantize(real)


@dataclass(frozen=True)
class IntegerLayer:
    x: Tensor
    residual: Tensor | None
    weight: Array
    weight_scale: Array
    bias: Array
    activation: Activation  # never a clamp
    output: Quant

    @classmethod
    def of(cls, problem: QLinear | QConv2d, arrays: Arrays, dtype: str) -> "IntegerLayer":
        x, residual, *_ = *tensors(problem, arrays, dtype), None
        assert x is not None
        function = None if activation.is_clamp(problem.activation) else problem.activation
        constants = arrays["weight"], arrays["weight_scale"], arrays["bias"]
        return cls(x, residual, *constants, function, resigned(problem.output_quant(), dtype))

    @property
    def is_one_op(self) -> bool:
        return self.residual is None and self.activation is None

    @property
    def sums(self) -> Quant:
        """The bytes that the product is rounded to."""
        is_last = self.is_one_op and self.output.dtype != "float32"
        return self.output if is_last else resigned(_SUMS, self.x.quant.dtype)

    @property
    def added(self) -> Quant:
        """Those that the sum with the residual is rounded to."""
        return self.sums if self.activation or self.output.dtype == "float32" else self.output

    def integer_bias(self) -> Array:
        return np.asarray(np.rint(self.bias / (self.x.quant.scale * self.weight_scale)), np.int32)

    def reshaped(self, x: tuple[int, ...], weight: tuple[int, ...]) -> "IntegerLayer":
        """A linear layer as a 1×1 convolution, or the reverse. Both shapes lack their channels."""
        outputs, channels = self.weight.shape[:2]
        return replace(
            self,
            x=self.x.reshaped(*x, channels),
            residual=self.residual and self.residual.reshaped(*x, outputs),
            weight=self.weight.reshape(outputs, channels, *weight),
        )


def elementwise_layouts(operands: list[Tensor]) -> Iterator[tuple[str, list[Tensor]]]:
    """Images that broadcast are also offered in NCHW, where a channel's gate is one number for a plane."""
    yield "nhwc", operands
    shapes = {x.array.shape for x in operands}
    if len(shapes) > 1 and all(len(shape) == 4 for shape in shapes):
        yield "nchw", [x.stored_as("nhwc", "nchw") for x in operands]
