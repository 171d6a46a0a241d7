"""Batch normalization for inference, alone or with an activation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.attributes import Dims, DType, Layout
from autotune.core.fields import times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Operand, Problem
from autotune.core.schema import Algorithm, Default, Schema
from autotune.core.space import Space, Variant
from autotune.ops import activation
from autotune.ops.activation import ActivationField
from autotune.ops.elementwise.functions import ScalarFunction
from autotune.ops.elementwise.map import MAP_KNOBS, map_algorithm, map_defaults, map_space
from autotune.ops.layers import LAYER_CALL
from autotune.util.errors import InputError

EPS = 1e-5

_FUNCTION = ScalarFunction(
    "batchnorm",
    ("x", "mean", "scale", "bias", "low", "high"),
    lambda x, mean, scale, bias, low, high: np.clip((x - mean) * scale + bias, low, high),
    cost=6,
)
# Along a row, only the bounds are constant in NHWC; in NCHW, all but x are.
_ALGORITHM = map_algorithm(_FUNCTION, (0b110000, 0b111110))


@dataclass(frozen=True)
class BatchNorm(Problem):
    op = "batchnorm"

    shape: Dims
    layout: Layout = "nhwc"
    activation: ActivationField = None
    dtype: DType = "float32"

    schema = Schema(
        ops=(op,),
        planner="batchnorm",
        files=("elementwise/batchnorm.c",),
        descriptor=LAYER_CALL,
        kind=("layout",),
        sizes="shape",
        more_options=("len(shape)",),
        knobs=MAP_KNOBS,
        input_strides="any",
        output_strides="any",
    )

    def check(self) -> None:
        super().check()
        if len(self.shape) < 2:
            raise InputError(f"shape = {list(self.shape)}, but it must have a batch and channels at least")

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
        scaled, bias = self._addends(arrays)
        return activation.apply(self.activation, scaled + bias)

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        scaled, bias = self._addends(arrays)
        error = 5 * 2.0**-24 * (np.abs(scaled) + np.abs(bias))
        return activation.allowed_error(self.activation, scaled + bias, error)

    def space(self, target: Target) -> Space:
        return map_space(self, _FUNCTION, target)

    def algorithm(self, variant: Variant) -> Algorithm:
        return _ALGORITHM

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        return map_defaults(cls.op, _ALGORITHM, _FUNCTION, target, "True", "shape")

    def call(self) -> Call:
        layer = {
            "kind": self.op,
            "layout": self.layout,
            "activation": activation.descriptor(self.activation),
            "eps": EPS,
            **{operand.name: operand for operand in self.operands()[1:]},
        }
        return Call(self.op, {"input": self.shape}, layer)

    def label(self) -> str:
        layout = self.layout == "nchw" and self.layout
        return words(self.op, times(self.shape), layout, activation.label(self.activation))

    def _addends(self, arrays: Sequence[Array]) -> tuple[Array, Array]:
        inner_axes = (1,) * (len(self.shape) - 2) if self.layout == "nchw" else ()
        mean, var, weight, bias = (array.astype(np.float64).reshape(-1, *inner_axes) for array in arrays[1:])
        return (arrays[0] - mean) * (weight / np.sqrt(var + EPS)), bias
