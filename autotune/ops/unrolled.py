"""Ops such as reductions and pools, whose kernels vary in vector width and unrolling alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.core.c_types import QUANT, Member
from autotune.core.dtypes import BYTE_TYPES, DTYPES
from autotune.core.fields import Shape, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Operand
from autotune.core.schema import Algorithm, Default
from autotune.core.space import Space, Variant, choices
from autotune.core.threads import all_threads, describe_threads, thread_group
from autotune.core.unit import Unit
from autotune.ops.quant import Quant, Quantizable, random_bytes

QUANT_MEMBERS = Member("input_quant", QUANT), Member("output_quant", QUANT, "with input_quant, or neither")


@dataclass(frozen=True)
class UnrolledKernel:
    op: str
    unroll: int
    reads_bytes: bool
    is_signed: bool


class Unrolled(Quantizable):
    shape: Shape

    def check(self) -> None:
        self.settle_dtypes(BYTE_TYPES, BYTE_TYPES)

    def operands(self) -> Sequence[Operand]:
        return [Operand("x", self.shape, self.dtype)]

    def input_quants(self) -> Sequence[Quant]:
        return [Quant.spanning(self.dtype, -3.3, 4.5)]

    def output_quant(self) -> Quant:
        # Quantizers give a maximum the range of its input, and an average a narrower one.
        low, high = (-3.3, 4.5) if self.op == "max_pool2d" else (-0.9, 2.2)
        return Quant.spanning(self.output_dtype, low, high)

    def quant_members(self) -> dict[str, Any]:
        return {"input_quant": vars(self.input_quants()[0]), "output_quant": vars(self.output_quant())}

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        if self.is_quantized:
            return [random_bytes(generator, self.operands()[0])]
        return [generator.uniform(-3, 5, self.shape).astype(np.float32)]

    def space(self, target: Target) -> Space:
        return unrolled_space(self.default(target), target)


def unrolled_space(default: Variant, target: Target) -> Space:
    groups = choices(bits=[width.bits for width in target.isa.widths], unroll=[1, 2, 4])
    return Space(default, [[*groups, thread_group(target)]], [{"threads": 1}])


def unrolled_default(op: str, dtype: str, algorithm: Algorithm, target: Target) -> Default:
    variant = {"bits": target.isa.bits, "unroll": 4, **all_threads(target)}
    return Default(op, algorithm, variant, f"dtype == {dtype!r}")


def unrolled_algorithm(template: str, op: str, dtype: str, record: str) -> Algorithm:
    def unit(variant: Variant, isa: Isa) -> Unit:
        width, unroll = isa.width(int(variant["bits"])), int(variant["unroll"])
        symbol = f"{op}_{DTYPES[dtype].short_name}_{width.header}_unroll{unroll}"
        kernel = UnrolledKernel(op, unroll, DTYPES[dtype].is_quantized, DTYPES[dtype].minimum < 0)
        return Unit(template, symbol, record, width, kernel)

    return Algorithm(unit, lambda v: words(f"{v['bits']}b u{v['unroll']}", describe_threads(v)))
