"""What the ops with constant weights share: activation(product(x, weight) + bias + residual)."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from autotune.ops import activation
from autotune.ops.activation import Activation
from autotune.ops.base import Array, Call, Constant, Operand
from autotune.ops.contraction import Contraction
from autotune.ops.fields import Shape, words
from autotune.ops.space import Variant


class Layer(Contraction):
    activation: Activation
    residual: bool

    @abstractmethod
    def shapes(self) -> tuple[Shape, Shape, Shape]:
        """Those of x, the weight and the bias, which broadcasts against the output."""

    @abstractmethod
    def product(self, x: Array, weight: Array) -> Array: ...

    def inputs(self) -> Sequence[Operand]:
        x, weight, bias = self.shapes()
        return [
            Operand("x", x),
            *([Operand("residual", self.output().shape)] if self.residual else []),
            Operand("weight", weight, constant=True),
            Operand("bias", bias[:1], constant=True),
        ]

    def reference(self, *arrays: Array) -> Array:
        x, *residual, weight, bias = (array.astype(np.float64) for array in arrays)
        total = self.product(x, weight) + bias.reshape(self.shapes()[2]) + sum(residual)
        return activation.apply(self.activation, total)

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        return 0.0

    def layer_call(self, options: Mapping[str, Any]) -> Call:
        x, *_, weight, bias = self.inputs()
        layer = {"kind": Constant(self.op.upper()), "weight": weight, "bias": bias, **options}
        layer["activation"] = activation.descriptor(self.activation)
        return Call(self.op, {"input": x.shape, "residual": self.residual}, layer)

    def epilogue_signature(self) -> str:
        return f"{activation.signature(self.activation)} {self.residual:d}"

    def epilogue_label(self) -> str:
        return words(self.residual and "+res", activation.label(self.activation))
