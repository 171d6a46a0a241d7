"""Converts an 8-bit problem's operands to the form that a peer prefers, and its output back to ours."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autotune.bench.case import Arrays, aligned
from autotune.bench.peers.operands import split_activation, viewed_as
from autotune.bench.peers.programs import Program
from autotune.ops import Array, Conv2d, Expression, Function, Linear, Problem, activation
from autotune.ops.quant import Quant

SIGNS = ("uint8", "int8")
SIGMOID = Quant("uint8", 1 / 256, 0)  # the scale that quantizers give a sigmoid's output

_SUMS = Quant.spanning("uint8", -9, 9)  # for a layer's sums, where a peer must round them between ops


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

    def reshaped(self, *shape: int) -> "Tensor":
        return replace(self, array=self.array.reshape(shape))


def tensors(problem: Any, arrays: Arrays, dtype: str) -> list[Tensor]:
    """The operands that are not weights, with their bytes converted to `dtype`."""
    pairs = zip(arrays.values(), problem.input_quants(), strict=False)
    return [Tensor(array, quant).resigned(dtype) for array, quant in pairs]


def output_quant(problem: Any, dtype: str) -> Quant:
    return resigned(problem.output_quant(), dtype)


def as_ours(problem: Problem, real: Array) -> Array:
    """Quantizes a peer's result as ours is.

    A layer's clamp is applied here, untimed, because quantizers fold it into the output's range.
    """
    if isinstance(problem, Linear | Conv2d) and activation.is_clamp(problem.activation):
        real = activation.apply(problem.activation, real)
    return output_quant(problem, problem.output().dtype).quantize(real).reshape(problem.output().shape)


def function_on_bytes(problem: Problem) -> str | None:
    """The name of a built-in function whose operands and output are all 8-bit."""
    dtypes = {x.dtype for x in (*problem.operands(), problem.output())}
    return problem.op if isinstance(problem, Function) and "float32" not in dtypes else None


def float32_program(
    problem: Function | Expression, arrays: Arrays, dtype: str, known: Collection[str]
) -> tuple[Program, list[Tensor]]:
    """The work on dequantized operands, and the tensor behind each of the program's arrays."""
    operands = tensors(problem, arrays, dtype)
    reals = [np.asarray(x.quant.dequantize(x.array), np.float32) for x in operands]
    program = Program.of(problem, dict(zip(arrays, reals, strict=True)), known)
    sources = dict(zip(map(id, reals), operands, strict=True))
    return program, [sources[id(x)] for x in program.arrays]


@dataclass(frozen=True)
class IntegerLayer:
    x: Tensor
    residual: Tensor | None
    weight: Array
    weight_scale: Array
    bias: Array
    activation: str | None  # never a clamp
    parameters: tuple[float, ...]  # of the activation
    output: Quant

    @classmethod
    def of(cls, problem: Linear | Conv2d, arrays: Arrays, dtype: str) -> "IntegerLayer":
        x, *residual = tensors(problem, arrays, dtype)
        function = split_activation(None if activation.is_clamp(problem.activation) else problem.activation)
        constants = arrays["weight"], arrays["weight_scale"], arrays["bias"]
        return cls(x, residual[0] if residual else None, *constants, *function, output_quant(problem, dtype))

    @property
    def is_one_op(self) -> bool:
        return self.residual is None and self.activation is None

    @property
    def sums(self) -> Quant:
        """How the product is quantized."""
        is_last = self.is_one_op and self.output.dtype != "float32"
        return self.output if is_last else resigned(_SUMS, self.x.quant.dtype)

    @property
    def added(self) -> Quant:
        """How the sum with the residual is quantized."""
        return self.sums if self.activation or self.output.dtype == "float32" else self.output

    def integer_bias(self) -> Array:
        return np.asarray(np.rint(self.bias / (self.x.quant.scale * self.weight_scale)), np.int32)

    def reshaped(self, x: tuple[int, ...], weight: tuple[int, ...]) -> "IntegerLayer":
        """A linear layer as a 1×1 convolution, or the reverse. Both shapes omit their channels."""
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
        yield "nchw", [Tensor(aligned(viewed_as(x.array, "nhwc", "nchw")), x.quant) for x in operands]
