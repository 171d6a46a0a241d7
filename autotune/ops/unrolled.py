"""Ops on one array whose kernels vary in vector width and unrolling alone."""

from dataclasses import dataclass

import numpy as np

from autotune.core.fields import words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Problem
from autotune.core.space import Space, Variant, choices
from autotune.core.threads import all_threads, describe_threads, thread_group
from autotune.core.unit import Unit

_SHORT_NAMES = {"float32": "f32", "int8": "i8", "uint8": "u8"}


@dataclass(frozen=True)
class UnrolledKernel:
    unroll: int
    reads_bytes: bool
    is_signed: bool


class Unrolled(Problem):
    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        return [generator.uniform(-3, 5, x.shape).astype(np.float32) for x in self.operands()]

    def space(self, target: Target) -> Space:
        groups = choices(bits=[width.bits for width in target.isa.widths], unroll=[1, 2, 4])
        return Space(self.default(target), [[*groups, thread_group(target)]], [{"threads": 1}])

    def describe(self, variant: Variant) -> str:
        return words(f"{variant['bits']}b u{variant['unroll']}", describe_threads(variant))

    def flops(self) -> int:
        return 0


def unrolled_default(target: Target) -> Variant:
    return {"bits": target.isa.bits, "unroll": 4, **all_threads(target)}


def unrolled_unit(template: str, op: str, dtype: str, record: str, variant: Variant, isa: Isa) -> Unit:
    width, unroll = isa.width(int(variant["bits"])), int(variant["unroll"])
    symbol = f"{op}_{_SHORT_NAMES[dtype]}_{width.header}_unroll{unroll}"
    kernel = UnrolledKernel(unroll, reads_bytes=dtype != "float32", is_signed=dtype == "int8")
    return Unit(template, symbol, record, width, kernel)
