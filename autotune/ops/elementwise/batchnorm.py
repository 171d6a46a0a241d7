"""Batch normalization for inference, alone or with an activation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.fields import LAYOUTS, Shape, folded, require_one_of, require_shape, settle, times, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import SIGNATURE_DIMS, Array, Call, Constant, Default, Operand, Signature
from autotune.core.space import Variant
from autotune.core.unit import Unit
from autotune.ops import activation
from autotune.ops.activation import Activation
from autotune.ops.elementwise.functions import ScalarFunction
from autotune.ops.elementwise.map import Map, map_defaults, map_unit
from autotune.util.errors import InputError

EPS = 1e-5

_FUNCTION = ScalarFunction(
    "batchnorm",
    ("x", "mean", "scale", "bias", "low", "high"),
    lambda x, mean, scale, bias, low, high: np.clip((x - mean) * scale + bias, low, high),
    cost=6,
)
# Along a row, only the bounds are constant in NHWC; in NCHW, all but x are.
_PATTERNS = (0b110000, 0b111110)


@dataclass(frozen=True)
class BatchNorm(Map):
    op = "batchnorm"

    shape: Shape
    layout: str = "nhwc"
    activation: Activation = None
    dtype: str = "float32"

    def __post_init__(self) -> None:
        require_one_of("layout", self.layout, LAYOUTS)
        self.check_dtypes()
        if len(self.shape) < 2:
            raise InputError(f"shape = {list(self.shape)}, but it must have a batch and channels at least")
        settle(
            self, shape=require_shape("shape", self.shape), activation=activation.canonical(self.activation)
        )

    @property
    def function(self) -> ScalarFunction:
        return _FUNCTION

    def operands(self) -> Sequence[Operand]:
        channels = (self.shape[1 if self.layout == "nchw" else -1],)
        statistics = (Operand(name, channels, constant=True) for name in ("mean", "var", "weight", "bias"))
        return [Operand("x", self.shape), *statistics]

    def output(self) -> Operand:
        return Operand("out", self.shape)

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        ranges = {"x": (-3, 3), "var": (0.5, 2)}
        return [generator.uniform(*ranges.get(x.name, (-1, 1)), x.shape).astype("f") for x in self.operands()]

    def reference(self, *arrays: Array) -> Array:
        scaled, bias = self._terms(arrays)
        return activation.apply(self.activation, scaled + bias)

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        scaled, bias = self._terms(arrays)
        error = 5 * 2.0**-24 * (np.abs(scaled) + np.abs(bias))
        return activation.allowed_error(self.activation, scaled + bias, error)

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return map_unit(_FUNCTION, _PATTERNS, variant, isa)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        return map_defaults("batchnorm float32 n", _FUNCTION, _PATTERNS, target)

    def signature(self) -> Signature:
        options = f"{activation.signature(self.activation)} {len(self.shape)}"
        return Signature(f"batchnorm float32 {self.layout}", folded(self.shape, SIGNATURE_DIMS), options)

    def call(self) -> Call:
        layer = {
            "kind": Constant("BATCHNORM"),
            "layout": Constant(self.layout.upper()),
            "activation": activation.descriptor(self.activation),
            "eps": EPS,
            **{operand.name: operand for operand in self.operands()[1:]},
        }
        return Call(self.op, {"input": self.shape}, layer)

    def label(self) -> str:
        layout = self.layout == "nchw" and self.layout
        return words(self.op, times(self.shape), layout, activation.label(self.activation))

    def _terms(self, arrays: Sequence[Array]) -> tuple[Array, Array]:
        inner_axes = (1,) * (len(self.shape) - 2) if self.layout == "nchw" else ()
        mean, var, weight, bias = (array.astype(np.float64).reshape(-1, *inner_axes) for array in arrays[1:])
        return (arrays[0] - mean) * (weight / np.sqrt(var + EPS)), bias
