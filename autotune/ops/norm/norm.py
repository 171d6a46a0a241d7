"""layer_norm and rms_norm. They differ in one step: whether a row's mean is taken off first."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from autotune.core.attributes import Dims, DType
from autotune.core.c_types import DOUBLE, SHAPE, Member
from autotune.core.fields import times, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call, Operand, Problem
from autotune.core.schema import Algorithm, Default, Descriptor, Parameter, Schema, Wrapper
from autotune.core.space import Space, Variant, choices
from autotune.core.threads import THREAD_KNOBS, all_threads, describe_threads, thread_group
from autotune.core.unit import Unit
from autotune.util.errors import InputError


class _Form(NamedTuple):
    formula: str
    centers: bool
    parameters: tuple[str, ...]
    eps: float
    onnx_op: str
    onnx_opset: int


NORMS = {
    "layer_norm": _Form(
        "(x - mean) / sqrt(var + eps) * weight + bias",
        True,
        ("weight", "bias"),
        1e-5,
        "LayerNormalization",
        17,
    ),
    "rms_norm": _Form(
        "x / sqrt(mean(x * x) + eps) * weight", False, ("weight",), 1e-6, "RMSNormalization", 23
    ),
}

_ROUNDINGS = 64 * 2.0**-24


@dataclass(frozen=True)
class NormKernel:
    centers: bool
    unroll: int
    group: int  # rows whose moments are found together
    prefetches: bool


@dataclass(frozen=True)
class Norm(Problem):
    op: str
    shape: Dims
    dtype: DType = "float32"

    schema = Schema(
        ops=tuple(NORMS),
        planner="norm",
        files=("norm/norm.c",),
        descriptor=Descriptor(
            "norm(x + residual) * weight + bias, over the last axis. Inputs: x, then those of weight, bias "
            "and residual that are present. One is absent if its shape has rank 0.",
            (
                Member("input", SHAPE),
                Member("weight", SHAPE, "as long as the last axis"),
                Member("bias", SHAPE),
                Member("residual", SHAPE, "as the input"),
                Member("eps", DOUBLE, "it has no default: zero means zero"),
            ),
        ),
        kind=(),
        sizes="shape",
        knobs=THREAD_KNOBS,
        input_strides="rows",
        output_strides="rows",
    )

    @classmethod
    def wrapper(cls, op: str) -> Wrapper:
        form = NORMS[op]
        optional = (Parameter.array(name, name, default="None") for name in form.parameters)
        eps = Parameter("eps", "float", {"eps": 'real("eps", eps)'}, repr(form.eps))
        return Wrapper(
            f"{form.formula}, over the last axis.", (Parameter.array("x", "input"), *optional, eps)
        )

    def check(self) -> None:
        super().check()
        if not self.shape:
            raise InputError("shape = [], but it must have at least one dimension")

    def operands(self) -> Sequence[Operand]:
        return [Operand("x", self.shape), *(Operand(x, self.shape[-1:]) for x in NORMS[self.op].parameters)]

    def output(self) -> Operand:
        return Operand("out", self.shape)

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        x, *parameters = (generator.standard_normal(each.shape, np.float32) for each in self.operands())
        # One row has a large mean, so that a variance that cancels shows. More would distort the timing.
        x.reshape(-1, self.shape[-1])[1:2] += 1000
        return [np.asarray(array, np.float32) for array in (x, *parameters)]

    def reference(self, *arrays: Array) -> Array:
        x, weight, *bias = arrays
        return np.asarray(normalized(self.op, x, NORMS[self.op].eps) * weight + sum(bias))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        size = np.abs(normalized(self.op, arrays[0], NORMS[self.op].eps)) + NORMS[self.op].centers
        return np.asarray(_ROUNDINGS * size * np.abs(arrays[1]) + 2.0**-23 * np.abs(expected) + 1e-37)

    def space(self, target: Target) -> Space:
        groups = choices(
            bits=[width.bits for width in target.isa.widths if 2 * width.bits >= target.isa.bits],
            unroll=[2, 4],
            group=[1, 2, 4, 8],
            prefetch=[False, True],
        )
        hints: list[Variant] = [{"prefetch": False}, {"group": 1}, {"group": 4}, {"threads": 1}]
        return Space(self.default(target), [[*groups, thread_group(target)]], hints)

    def algorithm(self, variant: Variant) -> Algorithm:
        return _algorithm(self.op)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        variant = {"bits": target.isa.bits, "unroll": 4, "group": 2, "prefetch": True, **all_threads(target)}
        return (Default(op, _algorithm(op), variant) for op in NORMS)

    def call(self) -> Call:
        parameters = dict.fromkeys(NORMS[self.op].parameters, self.shape[-1:])
        return Call(self.op, {"input": self.shape, **parameters, "eps": NORMS[self.op].eps})

    def onnx_node(self) -> tuple[str, Mapping[str, Any], int]:
        form = NORMS[self.op]
        return form.onnx_op, {"epsilon": form.eps}, form.onnx_opset

    def label(self) -> str:
        return words(self.op, times(self.shape))


def normalized(op: str, x: Array, eps: float) -> Array:
    """In float64, before the weight and the bias."""
    x = x.astype(np.float64)
    x = x - x.mean(-1, keepdims=True) if NORMS[op].centers else x
    return np.asarray(x / np.sqrt(np.mean(x * x, -1, keepdims=True) + eps))


def _algorithm(op: str) -> Algorithm:
    return Algorithm(partial(_unit, op), _describe)


def _unit(op: str, variant: Variant, isa: Isa) -> Unit:
    width = isa.width(int(variant["bits"]))
    unroll, group, prefetches = (int(variant[name]) for name in ("unroll", "group", "prefetch"))
    symbol = f"{op}_f32_{width.header}_unroll{unroll}_group{group}{'_prefetch' * prefetches}"
    kernel = NormKernel(NORMS[op].centers, unroll, group, bool(prefetches))
    return Unit("kernels/norm/norm.c.j2", symbol, "norm_kernel", width, kernel)


def _describe(variant: Variant) -> str:
    size = f"{variant['bits']}b u{variant['unroll']} g{variant['group']}"
    return words(size, variant["prefetch"] and "prefetch", describe_threads(variant))
