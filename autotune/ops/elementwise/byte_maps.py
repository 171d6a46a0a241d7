"""The map kernels that have bytes on at least one side, and their search space."""

from dataclasses import dataclass, replace
from functools import partial

from autotune.core.fields import words
from autotune.core.machine import Isa, Target
from autotune.core.schema import Algorithm, Default
from autotune.core.space import Space, Variant, choices
from autotune.core.threads import all_threads, describe_threads, thread_group
from autotune.core.unit import Unit


@dataclass(frozen=True)
class ByteKernel:
    arity: int
    modes: int  # as in templates/kernels/elementwise/map.h
    cost: int  # instructions for as many elements as a vector of floats has
    unroll: int = 2
    divided: int = 0  # of four vectors, when quantizing


KERNELS = {
    "quantize": ByteKernel(1, 2, 8, unroll=4),
    "dequantize": ByteKernel(1, 2, 5),
    "lookup": ByteKernel(1, 1, 9),
    "add": ByteKernel(2, 8, 9),
    "multiply": ByteKernel(2, 6, 10),
}


def byte_unit(name: str, variant: Variant, isa: Isa) -> Unit:
    width = isa.width(int(variant["bits"]))
    kernel = replace(KERNELS[name], unroll=int(variant["unroll"]), divided=int(variant.get("divided", 0)))
    symbol = f"map_i8_{name}_{width.header}_unroll{kernel.unroll}"
    symbol += f"_divided{kernel.divided}" if kernel.divided else ""
    return Unit(f"kernels/elementwise/{name}_i8.c.j2", symbol, "map_kernel", width, kernel)


def default_unit(name: str, isa: Isa) -> Unit:
    return byte_unit(name, {"bits": isa.bits, "unroll": KERNELS[name].unroll}, isa)


def byte_algorithm(name: str) -> Algorithm:
    return Algorithm(partial(byte_unit, name), _describe)


def byte_default(op: str, name: str, target: Target, when: str = "True") -> Default:
    return Default(op, byte_algorithm(name), _default_variant(name, target), when)


def _default_variant(name: str, target: Target) -> Variant:
    variant = {"bits": target.isa.bits, "unroll": KERNELS[name].unroll, **all_threads(target)}
    return variant | ({"divided": 0} if name == "quantize" else {})


def byte_space(name: str, target: Target) -> Space:
    isa = target.isa
    groups = choices(
        bits=[width.bits for width in isa.widths if width.bits >= min(isa.bits, 256)], unroll=[1, 2, 4]
    )
    if name == "quantize":
        groups += choices(divided=[0, 1, 2, 4] if isa.has_fma else [0])
    hints: list[Variant] = [{"divided": 2}, {"divided": 4}, {"threads": 1}]
    return Space(_default_variant(name, target), [[*groups, thread_group(target)]], hints)


def _describe(variant: Variant) -> str:
    divided = variant.get("divided") and f"div{variant['divided']}/4"
    return words(f"{variant['bits']}b u{variant['unroll']}", divided, describe_threads(variant))
