"""Linear layers and convolutions with int8 weights."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.core.fields import require_one_of, settle, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call, Default, Operand
from autotune.core.space import Group, Space, Variant
from autotune.core.unit import Unit
from autotune.ops import activation
from autotune.ops.conv import depthwise_i8 as depthwise
from autotune.ops.conv.common import CHANNELS, GROUPS, HEIGHT, OUT_CHANNELS, WIDTH
from autotune.ops.conv.conv2d import FEW_GROUPS, Conv2d
from autotune.ops.gemm import integers as tiles
from autotune.ops.gemm.layer import Layer
from autotune.ops.gemm.linear import Linear
from autotune.ops.quant import (
    ANY_TYPE,
    BYTE_TYPES,
    Quant,
    Quantized,
    random_bytes,
    require_short_sum,
)
from autotune.util.errors import InputError

_ROUNDINGS = 8 * 2.0**-24  # from the exact sum to a float32
_WINOGRAD_CHANNELS = range(
    16, 1828
)  # as in templates/runtime/ops/conv/winograd_i8.c, on the ISAs that use it


class QuantizedLayer(Quantized, Layer):
    other_dtype: str | None  # the residual's

    def check_dtypes(self) -> None:
        require_one_of("dtype", self.dtype, BYTE_TYPES)
        self.settle_out_dtype(ANY_TYPE)
        if self.other_dtype and not self.residual:
            raise InputError("other_dtype is that of the residual, but residual is not true")
        if self.residual:
            settle(self, other_dtype=self.other_dtype or self.dtype)
            require_one_of("other_dtype", str(self.other_dtype), BYTE_TYPES)

    def check_sum_length(self) -> None:
        require_short_sum(self.terms(), 128 * 128)

    def input_quants(self) -> Sequence[Quant]:
        x = Quant.spanning(self.dtype, -3.3, 4.5)
        if self.terms() * x.reach * 128 >= 2**31:  # only a central zero point allows so long a sum
            x = Quant(self.dtype, x.scale, int(np.iinfo(self.dtype).min) + 128)
        return [x, *([Quant.spanning(str(self.other_dtype), -1.4, 1.1)] if self.residual else [])]

    def output_quant(self) -> Quant:
        return Quant.spanning(str(self.out_dtype), -4.4, 7.1)

    def output(self) -> Operand:
        return dataclasses.replace(super().output(), dtype=str(self.out_dtype))  # type: ignore[safe-super]

    def operands(self) -> Sequence[Operand]:
        *inputs, weight, bias = super().operands()
        return [
            *(
                dataclasses.replace(x, dtype=q.dtype)
                for x, q in zip(inputs, self.input_quants(), strict=True)
            ),
            dataclasses.replace(weight, dtype="int8"),
            dataclasses.replace(bias, name="weight_scale"),
            bias,
        ]

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        # Weights are as per-channel quantization leaves them, since how many are large bears on speed.
        *inputs, weight, _, bias = self.operands()
        filters = generator.standard_normal((weight.shape[0], self.terms()), np.float32)
        scale = np.abs(filters).max(axis=1) / np.float32(127)
        return [
            *(random_bytes(generator, operand) for operand in inputs),
            np.rint(filters / scale[:, None]).astype(np.int8).reshape(weight.shape),
            scale * np.float32(0.7 / math.sqrt(self.terms())),
            generator.uniform(-1, 1, bias.shape).astype(np.float32),
        ]

    def real(self, *arrays: Array) -> Array:
        return activation.apply(self.activation, np.asarray(sum(self._addends(arrays))))

    def real_error(self, arrays: Sequence[Array], real: Array) -> Array | float:
        addends = self._addends(arrays)
        error = _ROUNDINGS * sum(map(np.abs, addends))
        return activation.allowed_error(self.activation, np.asarray(sum(addends)), error)

    def _addends(self, arrays: Sequence[Array]) -> list[Array]:
        *inputs, weight, scale, bias = arrays
        x, *residual = (q.dequantize(array) for q, array in zip(self.input_quants(), inputs, strict=True))
        scale, bias = (array.astype(np.float64).reshape(self.shapes()[2]) for array in (scale, bias))
        return [self.product(x, weight.astype(np.float64)) * scale, bias, *residual]

    def layer_call(self, options: Mapping[str, Any]) -> Call:
        names = "output_quant", "input_quant", "residual_quant"
        quants = zip(names, (self.output_quant(), *self.input_quants()), strict=False)
        fields = {name: quant.descriptor() for name, quant in quants}
        return super().layer_call({**options, **fields, "weight_scale": self.operands()[-2]})

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return _unit(variant, isa)

    def describe(self, variant: Variant) -> str:
        is_depthwise = variant.get("algorithm") == "depthwise"
        return depthwise.describe_depthwise(variant) if is_depthwise else tiles.describe_integer(variant)

    def epilogue_label(self) -> str:
        return words(super().epilogue_label(), self.types_label())


@dataclass(frozen=True)
class QLinear(QuantizedLayer, Linear):
    dtype: str = "int8"
    other_dtype: str | None = None
    out_dtype: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_sum_length()

    def space(self, target: Target) -> Space:
        default = self.default(target)
        groups = tiles.integer_groups(target, default, tiles.cells(target.isa), self.m, self.n)
        return Space(default, [groups], tiles.integer_favourites(target.isa))

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for variant, at_most in (
            (tiles.integer_default(target, True, nv=tiles.MAX_VECTORS), {0: 2}),
            (tiles.integer_default(target, True), {}),
        ):
            yield Default("8-bit linear ", variant, _unit(variant, target.isa), at_most=at_most)


@dataclass(frozen=True)
class QConv2d(QuantizedLayer, Conv2d):
    dtype: str = "int8"
    other_dtype: str | None = None
    out_dtype: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        settle(self, winograd=True)  # it is exact here, so there is nothing to forbid
        self.check_sum_length()

    def applies(self, variant: Variant) -> bool:
        if variant["algorithm"] == "winograd2":
            plain = self.window.kernel == (3, 3) and self.window.stride == self.window.dilation == (1, 1)
            fills_a_vector = 16 * self.nhwc[3] >= int(variant["bits"])  # as int16, in the input's transform
            return plain and self.groups == 1 and self.nhwc[3] in _WINOGRAD_CHANNELS and fills_a_vector
        return variant["algorithm"] != "depthwise" or 1 < self.groups == self.nhwc[3]

    def space(self, target: Target) -> Space:
        default, (height, width) = self.default(target), self.output_size()
        products: list[Sequence[Group]] = []
        if self.applies({"algorithm": "depthwise"}):
            products += [depthwise.depthwise_groups(target, default, self.out_channels, height, width)]
        if default["algorithm"] == "depthwise":
            return Space(default, products, [{"nv": 2, "pixels": 5}, {"mc": 128}, {"nv": 4}, {"nv": 1}])
        rows, columns = self.nhwc[0] * height * width, self.out_channels // self.groups
        hints = tiles.integer_favourites(target.isa)
        if _has_winograd(target.isa) and self.applies({"algorithm": "winograd2", "bits": target.isa.bits}):
            own = _winograd_default(target)
            shapes, *others = tiles.integer_groups(
                target, own, [tiles.WIDE_PAIRS], math.ceil(rows / 4), columns
            )
            widest = [tile for tile in shapes if tile["bits"] == target.isa.bits]  # as the transforms are
            products += [[[{"algorithm": "winograd2"}], widest, *others]]
            hints = [
                own,
                _gemm_default(target),
                {**own, "mc": 16},
                {**own, "mc": 4},
                {"nv": 3},
                {"unroll": 4},
            ]
        groups = tiles.integer_groups(target, _gemm_default(target), tiles.cells(target.isa), rows, columns)
        return Space(default, [*products, [[{"algorithm": "gemm"}], *groups]], hints)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        def row(variant: Variant, at_least: Mapping[int, int], at_most: Mapping[int, int]) -> Default:
            return Default("8-bit conv2d ", variant, _unit(variant, target.isa), at_least, at_most)

        for nv, groups in ((4, 20 * target.isa.lanes), (2, 6 * target.isa.lanes), (1, FEW_GROUPS)):
            yield row(depthwise.depthwise_default(target, nv), {GROUPS: groups}, {})
        if _has_winograd(target.isa):
            least = {HEIGHT: 6, WIDTH: 6, CHANNELS: 32, OUT_CHANNELS: 16}
            yield row(_winograd_default(target), least, {CHANNELS: _WINOGRAD_CHANNELS[-1]})
        yield row(_gemm_default(target), {}, {})


def _has_winograd(isa: Isa) -> bool:
    """It multiplies pairs, and an exact dot step on quads is twice as fast as that anyway."""
    return tiles.WIDE_PAIRS in tiles.cells(isa)


def _winograd_default(target: Target) -> Variant:
    return tiles.integer_default(target, True, algorithm="winograd2", cell=tiles.WIDE_PAIRS, nv=4, mc=8)


def _gemm_default(target: Target) -> Variant:
    return tiles.integer_default(target, True, algorithm="gemm")


def _unit(variant: Variant, isa: Isa) -> Unit:
    is_depthwise = variant.get("algorithm") == "depthwise"
    return depthwise.depthwise_unit(variant, isa) if is_depthwise else tiles.integer_unit(variant, isa)
