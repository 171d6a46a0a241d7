"""What the ops with constant weights share: a product of x and the weight, and then an epilogue."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from autotune.core.dtypes import BYTE_TYPES, PRECISIONS
from autotune.core.fields import Shape, require_one_of, settle, words
from autotune.core.problem import Array, Call, Operand
from autotune.core.space import Variant
from autotune.ops import activation, epilogue
from autotune.ops.activation import Activation
from autotune.ops.gemm.floats import exact_inputs
from autotune.ops.gemm.precision import rounded_input, rounded_weights
from autotune.ops.quant import ANY_TYPE, Quant, Quantizable, random_bytes, require_short_sum
from autotune.util.errors import InputError

_ROUNDINGS = 8 * 2.0**-24  # from an exact integer sum to a float32


class Layer(Quantizable):
    """With a quantized input, its weights are int8, and have a scale for each output channel."""

    activation: Activation
    residual: bool  # its type is other_dtype
    precision: str | None = None

    @abstractmethod
    def shapes(self) -> tuple[Shape, Shape, Shape, Shape]:
        """Those of x, the weight, the bias and the output. The bias broadcasts against the output."""

    @abstractmethod
    def product(self, x: Array, weight: Array) -> Array: ...

    @abstractmethod
    def sum_length(self) -> int:
        """K, the number of products in each output."""

    def product_error(self, variant: Variant, arrays: Sequence[Array]) -> Array | float:
        """The bound before the epilogue, in float32 and on the arrays of `test_inputs`."""
        return 0.0

    def rounded(self, x: Array, weight: Array, precision: str) -> tuple[Array, Array]:
        """As they are multiplied."""
        return rounded_input(x, precision), rounded_weights(weight, precision)

    @property
    def arithmetic(self) -> str:
        return PRECISIONS[self.precision].arithmetic if self.precision else super().arithmetic

    def moved_bytes(self) -> int:
        saved_bits = 32 - PRECISIONS[self.precision or "float32"].stored_bits
        return self.bytes() - int(math.prod(self.shapes()[1]) * saved_bits / 8)

    def check(self) -> None:
        self.settle_dtypes(BYTE_TYPES, ANY_TYPE)
        if self.precision and self.is_quantized:
            raise InputError(f'precision = "{self.precision}" is for a float32 input and output')
        if self.precision == "dynamic_uint8":
            require_short_sum(self.sum_length(), 255 * 255)
        if not self.is_quantized:
            return
        if self.other_dtype and not self.residual:
            raise InputError("other_dtype is that of the residual, but residual is not true")
        if self.residual:
            settle(self, other_dtype=self.other_dtype or self.dtype)
            require_one_of("other_dtype", str(self.other_dtype), BYTE_TYPES)
        require_short_sum(self.sum_length(), 128 * 128)

    def operands(self) -> Sequence[Operand]:
        x, weight, bias, output = self.shapes()
        return [
            Operand("x", x, self.dtype),
            *[Operand("residual", output, self.other_dtype or "float32")] * self.residual,
            Operand("weight", weight, "int8" if self.is_quantized else "float32", constant=True),
            *[Operand("weight_scale", bias[:1], constant=True)] * self.is_quantized,
            Operand("bias", bias[:1], constant=True),
        ]

    def output(self) -> Operand:
        return Operand("out", self.shapes()[3], self.output_dtype)

    def flops(self) -> int:
        return 2 * math.prod(self.output().shape) * self.sum_length()

    def input_quants(self) -> Sequence[Quant]:
        x = Quant.spanning(self.dtype, -3.3, 4.5)
        # Only a central zero point allows the longest sums.
        if self.is_quantized and self.sum_length() * x.reach * 128 >= 2**31:
            x = Quant(self.dtype, x.scale, int(np.iinfo(self.dtype).min) + 128)
        return [x, *[Quant.spanning(self.other_dtype or "float32", -1.4, 1.1)] * self.residual]

    def output_quant(self) -> Quant:
        return Quant.spanning(self.output_dtype, -4.4, 7.1)

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        if self.is_quantized:
            return self._quantized_inputs(generator)
        if self.precision:
            *inputs, weight, bias = (generator.standard_normal(x.shape, np.float32) for x in self.operands())
            return [*inputs, weight / np.float32(math.sqrt(self.sum_length())), bias]
        x, *others = exact_inputs(generator, self.operands(), self.sum_length())
        # A power of two keeps the sums exact, and brings them to where activations do not saturate.
        scale = 2 ** -(2 + self.sum_length().bit_length() // 2) if self.activation else 1
        return [x, *(array * np.float32(scale) for array in others)]

    def _quantized_inputs(self, generator: np.random.Generator) -> list[Array]:
        # Weights are as per-channel quantization leaves them, since how many are large bears on speed.
        *inputs, weight, _, bias = self.operands()
        filters = generator.standard_normal((weight.shape[0], self.sum_length()), np.float32)
        scale = np.abs(filters).max(axis=1) / np.float32(127)
        return [
            *(random_bytes(generator, operand) for operand in inputs),
            np.rint(filters / scale[:, None]).astype(np.int8).reshape(weight.shape),
            scale * np.float32(0.7 / math.sqrt(self.sum_length())),
            generator.uniform(-1, 1, bias.shape).astype(np.float32),
        ]

    def real(self, *arrays: Array) -> Array:
        sums, steps = self._sums_and_epilogue(arrays)
        return epilogue.apply([*steps, *activation.steps(self.activation)], sums)

    def real_error(self, variant: Variant, arrays: Sequence[Array], real: Array) -> Array | float:
        is_plain = not self.is_quantized and not self.precision
        if is_plain and activation.is_clamp(self.activation):
            return self.product_error(variant, arrays)
        sums, steps = self._sums_and_epilogue(arrays)
        # Only an integer sum with one scale for all its terms is exact.
        adds_floats = self.precision and PRECISIONS[self.precision].weight_scales != "rows"
        sizes = self._sums_and_epilogue([*map(np.abs, arrays)])[0] if adds_floats else sums
        error = (
            self.product_error(variant, arrays) if is_plain else _ROUNDINGS * epilogue.magnitude(steps, sizes)
        )
        return activation.allowed_error(self.activation, epilogue.apply(steps, sums), error)

    def _sums_and_epilogue(self, arrays: Sequence[Array]) -> tuple[Array, list[epilogue.Step]]:
        """The epilogue up to the activation."""
        x, *residual = (quant.dequantize(a) for quant, a in zip(self.input_quants(), arrays, strict=False))
        weight, *per_channel = (array.astype(np.float64) for array in arrays[1 + self.residual :])
        if self.precision:
            x, weight = self.rounded(x, weight, self.precision)
        *scale, bias = (array.reshape(self.shapes()[2]) for array in per_channel)
        steps = [("multiply", scale), ("add", [bias]), ("add", residual)]
        return self.product(x, weight), [epilogue.Step(*step) for step in steps if step[1]]

    def accepts_row_strides(self, side: Literal["input", "output"]) -> bool:
        """A residual would need the output's strides."""
        return super().accepts_row_strides(side) and not self.residual

    def layer_call(self, options: Mapping[str, Any]) -> Call:
        arrays = {operand.name: operand for operand in self.operands()}
        layer = {"kind": self.op, "weight": arrays["weight"], "bias": arrays["bias"], **options}
        if self.is_quantized:
            quants = map(vars, (self.output_quant(), *self.input_quants()))
            layer |= zip(("output_quant", "input_quant", "residual_quant"), quants, strict=False)
            layer["weight_scale"] = arrays["weight_scale"]
        if self.precision:
            layer["precision"] = self.precision
        layer["activation"] = activation.descriptor(self.activation)
        return Call(self.op, {"input": self.shapes()[0], "residual": self.residual}, layer)

    def epilogue_label(self) -> str:
        return words(
            self.residual and "+res", activation.label(self.activation), self.types_label(), self.precision
        )
