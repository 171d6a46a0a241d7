"""Fully connected layers, whose weights are packed once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autotune.core.attributes import Count, DType, Flag, OptionalDType
from autotune.core.dtypes import PRECISIONS
from autotune.core.fields import Shape, times, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call
from autotune.core.schema import Algorithm, Default, Schema
from autotune.core.space import Space, Variant, choices
from autotune.ops.activation import ActivationField
from autotune.ops.gemm import integers, narrow
from autotune.ops.gemm.layer import Layer
from autotune.ops.gemm.precision import PrecisionField
from autotune.ops.gemm.space import GEMM, GEMM_KNOBS, PREFETCH_ROWS, default_variant, favourites, gemm_groups
from autotune.ops.gemm.whole import is_small_layer, is_whole, whole_layer, with_whole
from autotune.ops.layers import LAYER_CALL
from autotune.ops.window import Window

_POINTWISE = Window((1, 1), (1, 1), (0, 0, 0, 0), (1, 1))


@dataclass(frozen=True)
class Linear(Layer):
    op = "linear"

    m: Count
    n: Count
    k: Count
    activation: ActivationField = None
    residual: Flag = False
    dtype: DType = "float32"
    other_dtype: OptionalDType = None
    out_dtype: OptionalDType = None
    precision: PrecisionField = None

    schema = Schema(
        ops=(op,),
        planner="linear",
        files=("gemm/linear.c", "gemm/whole_layer.c"),
        descriptor=LAYER_CALL,
        kind=("dtype", "out_dtype", "precision"),
        sizes=("m", "n", "k"),
        knobs=GEMM_KNOBS,
        input_strides="rows",
        output_strides="rows",
        has_quantized_form=True,
    )

    def shapes(self) -> tuple[Shape, Shape, Shape, Shape]:
        return (self.m, self.k), (self.n, self.k), (self.n,), (self.m, self.n)

    def product(self, x: Array, weight: Array) -> Array:
        return np.asarray(x @ weight.T)

    def sum_length(self) -> int:
        return self.k

    def space(self, target: Target) -> Space:
        default = self.default(target)
        if self.precision:
            return narrow.named(narrow.matrix_space(target, default, self.m, self.n, self.k), self.precision)
        if self.is_quantized:
            groups = integers.integer_groups(target, default, integers.kgroups(target.isa), self.m, self.n)
            return Space(default, [groups], integers.integer_favourites(target.isa))
        groups = gemm_groups(target, default, self.m, self.n, self.k)
        space = Space(default, [[*groups, *choices(pack_a=[False, True])]], favourites(target))
        sizes = self.m, self.n, self.k
        return with_whole(space, target.isa, *sizes) if is_small_layer(*sizes) else space

    def algorithm(self, variant: Variant) -> Algorithm:
        if is_whole(variant):
            return whole_layer((1, self.m), self.k, self.n, _POINTWISE, self.residual, self.activation)
        if self.precision:
            return narrow.algorithm_of(self.precision)
        return integers.GEMM_I8 if self.is_quantized else GEMM

    def serves(self, variant: Variant, isa: Isa) -> str:
        return "False" if is_whole(variant) else super().serves(variant, isa)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for name in [*PRECISIONS][1:]:
            for variant, when in narrow.defaults_by_rows(target, name):
                yield Default(cls.op, narrow.algorithm_of(name), variant, f"precision == '{name}' and {when}")
        wide = integers.integer_default(target, True, nv=integers.MAX_VECTORS)
        yield Default(cls.op, integers.GEMM_I8, wide, "dtype != 'float32' and m <= 2")
        yield Default(cls.op, integers.GEMM_I8, integers.integer_default(target, True), "dtype != 'float32'")
        # With few rows, the weights are read once from end to end.
        by_panel: Variant = {"pack_a": False, "kc": 4096, "nc": 32, "mc": 64}
        # Wide tiles give few rows enough sums to keep the multipliers busy, and prefetch the weights.
        few_rows: Variant = {"nv": 3, "prefetch": PREFETCH_ROWS} if target.isa.registers < 32 else {}
        for variant, when in (
            (default_variant(target, nv=4, **by_panel), "m <= 2"),
            (default_variant(target, **few_rows, **by_panel), "m <= 8" if few_rows else "m <= 6"),
            (default_variant(target, nv=3, **by_panel), "m <= 32"),
            (default_variant(target, pack_a=False, mc=64), "m <= 256"),
            (default_variant(target, pack_a=False), "True"),
        ):
            yield Default(cls.op, GEMM, variant, f"dtype == 'float32' and precision == 'float32' and {when}")

    def call(self) -> Call:
        return self.layer_call({})

    def label(self) -> str:
        return words(self.op, times((self.m, self.n, self.k)), self.epilogue_label())
