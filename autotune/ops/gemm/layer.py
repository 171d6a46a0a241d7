"""What the ops with constant weights share: activation(product(x, weight) + bias + residual)."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autotune.core.fields import Shape, words
from autotune.core.problem import Array, Call, Constant, Operand
from autotune.core.space import Variant
from autotune.ops import activation
from autotune.ops.activation import Activation
from autotune.ops.gemm.space import Gemm


class Layer(Gemm):
    activation: Activation
    residual: bool

    @abstractmethod
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        """Those of x, the weight and the bias, which broadcasts against the output."""

    @abstractmethod
    def product(self, x: Array, weight: Array) -> Array: ...

    def operands(self) -> Sequence[Operand]:
        x, weight, bias = self.shapes()
        return [
            Operand("x", x),
            *([Operand("residual", self.output().shape)] if self.residual else []),
            Operand("weight", weight, constant=True),
            Operand("bias", bias[:1], constant=True),
        ]

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        x, *addends = super().test_inputs(generator)
        if self.activation is None:
            return [x, *addends]
        # A power of two keeps the sums exact, and brings them to where activations do not saturate.
        return [x, *(array * np.float32(2 ** -(2 + self.terms().bit_length() // 2)) for array in addends)]

    def reference(self, *arrays: Array) -> Array:
        return activation.apply(self.activation, self._total(arrays))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        error = self.product_error(variant, arrays)
        if activation.is_clamp(self.activation):
            return error
        return activation.allowed_error(self.activation, self._total(arrays), error)

    def product_error(self, variant: Variant, arrays: Sequence[Array]) -> Array | float:
        """The bound before the activation, on the arrays of `test_inputs`."""
        return 0.0

    def _total(self, arrays: Sequence[Array]) -> Array:
        x, *residual, weight, bias = (array.astype(np.float64) for array in arrays)
        return self.product(x, weight) + bias.reshape(self.shapes()[2]) + sum(residual)

    def layer_call(self, options: Mapping[str, Any]) -> Call:
        x, weight, bias = (
            next(each for each in self.operands() if each.name == name) for name in ("x", "weight", "bias")
        )
        layer = {"kind": Constant(self.op.upper()), "weight": weight, "bias": bias, **options}
        layer["activation"] = activation.descriptor(self.activation)
        return Call(self.op, {"input": x.shape, "residual": self.residual}, layer)

    def epilogue_signature(self) -> str:
        """As epilogue_text() in C."""
        return f"{activation.signature(self.activation)} {self.operands()[1].dtype if self.residual else '-'}"

    def epilogue_label(self) -> str:
        return words(self.residual and "+res", activation.label(self.activation))
