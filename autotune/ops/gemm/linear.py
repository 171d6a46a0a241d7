"""Fully connected layers, whose weights are packed once."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from autotune.core.fields import Shape, require_positive, settle, times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Call, Default, Operand, Signature
from autotune.core.space import Space, Variant, choices
from autotune.ops import activation
from autotune.ops.activation import Activation
from autotune.ops.gemm.layer import Layer
from autotune.ops.gemm.space import (
    PREFETCH_ROWS,
    default_variant,
    favourites,
    gemm_groups,
    gemm_unit,
)

_M = 0


@dataclass(frozen=True)
class Linear(Layer):
    op = "linear"

    m: int
    n: int
    k: int
    activation: Activation = None
    residual: bool = False
    dtype: str = "float32"

    def __post_init__(self) -> None:
        require_positive(m=self.m, n=self.n, k=self.k)
        self.check_dtypes()
        settle(self, activation=activation.canonical(self.activation))

    def shapes(self) -> tuple[Shape, Shape, Shape]:
        return (self.m, self.k), (self.n, self.k), (self.n,)

    def output(self) -> Operand:
        return Operand("out", (self.m, self.n))

    def product(self, x: Array, weight: Array) -> Array:
        return np.asarray(x @ weight.T)

    def terms(self) -> int:
        return self.k

    def space(self, target: Target) -> Space:
        default = self.default(target)
        groups = gemm_groups(target, default, self.m, self.n, self.k)
        return Space(default, [[*groups, *choices(pack_a=[False, True])]], favourites(target))

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        # With few rows, the weights are read once from end to end.
        by_panel: Variant = {"pack_a": False, "kc": 4096, "nc": 32, "mc": 64}
        # Wide tiles give few rows enough sums to keep the multipliers busy, and ask ahead for the weights.
        few_rows: Variant = {"nv": 3, "prefetch": PREFETCH_ROWS} if target.isa.registers < 32 else {}
        for variant, at_most in (
            (default_variant(target, nv=4, **by_panel), {_M: 2}),
            (default_variant(target, **few_rows, **by_panel), {_M: 8 if few_rows else 6}),
            (default_variant(target, nv=3, **by_panel), {_M: 32}),
            (default_variant(target, pack_a=False, mc=64), {_M: 256}),
            (default_variant(target, pack_a=False), {}),
        ):
            yield Default("linear float32", variant, gemm_unit(variant, target.isa), at_most=at_most)

    def signature(self) -> Signature:
        return Signature(self.kind("rows"), (self.m, self.n, self.k), self.epilogue_signature())

    def call(self) -> Call:
        return self.layer_call({})

    def label(self) -> str:
        return words(self.op, times((self.m, self.n, self.k)), self.epilogue_label())
