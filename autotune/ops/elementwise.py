"""Elementwise functions of arrays that broadcast."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autotune.codegen.unit import Unit
from autotune.errors import InputError
from autotune.machine import Isa, Target
from autotune.ops.base import SIGNATURE_DIMS, Array, Call, Default, Operand, Problem, Signature
from autotune.ops.fields import Shape, folded, require_one_of, require_shape, settle, times, words
from autotune.ops.functions import FUNCTIONS, ScalarFunction
from autotune.ops.space import Space, Variant, choices
from autotune.ops.threads import all_threads, describe_threads, thread_group


@dataclass(frozen=True)
class MapKernel:
    function: ScalarFunction
    unroll: int

    @property
    def fast_patterns(self) -> list[int]:
        """The sets of inputs, as bit masks, that get a loop of their own for being constant along a row."""
        count = len(self.function.arguments)
        return sorted({0, 2**count - 2, *([1] if count == 2 else [])})

    @property
    def has_other_patterns(self) -> bool:
        return len(self.fast_patterns) < 2 ** len(self.function.arguments) - 1


def map_unit(function: ScalarFunction, variant: Variant, isa: Isa) -> Unit:
    width, unroll = isa.width(int(variant["bits"])), int(variant["unroll"])
    symbol = f"map_f32_{function.name}_{width.header}_unroll{unroll}"
    return Unit("elementwise/map.c.j2", symbol, "map_kernel", width, MapKernel(function, unroll))


@dataclass(frozen=True)
class Function(Problem):
    """A built-in function. Operands after the first have `other_shape`."""

    op: str
    shape: Shape
    other_shape: Shape | None = None
    dtype: str = "float32"

    def __post_init__(self) -> None:
        require_one_of("dtype", self.dtype, ["float32"])
        settle(self, shape=require_shape("shape", self.shape))
        if len(self.function.arguments) == 1:
            if self.other_shape is not None:
                raise InputError(f"other_shape is given, but {self.op} has one operand")
            return
        usual = self.shape if self.function.arguments == ("a", "b") else ()
        other = usual if self.other_shape is None else require_shape("other_shape", self.other_shape)
        if any(a != b and 1 not in (a, b) for a, b in zip(self.shape[::-1], other[::-1], strict=False)):
            raise InputError(
                f"other_shape = {list(other)} does not broadcast with shape = {list(self.shape)}"
            )
        settle(self, other_shape=other)

    @property
    def function(self) -> ScalarFunction:
        return FUNCTIONS[self.op]

    def inputs(self) -> Sequence[Operand]:
        first, *others = self.function.arguments
        return [Operand(first, self.shape), *(Operand(name, self.other_shape or ()) for name in others)]

    def output(self) -> Operand:
        shapes = [operand.shape for operand in self.inputs()]
        rank = max(map(len, shapes))
        aligned = [(1,) * (rank - len(shape)) + shape for shape in shapes]
        return Operand("out", tuple(map(max, zip(*aligned, strict=True))))

    def reference(self, *arrays: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.function.reference(*(array.astype(np.float64) for array in arrays)))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        return 0.0

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        return [np.asarray(4 * generator.standard_normal(x.shape, np.float32)) for x in self.inputs()]

    def space(self, target: Target) -> Space:
        # Streaming only pays for arrays that the nearer caches cannot hold.
        streams = [False, True] if self.output().bytes > target.caches.l2 else [False]
        groups = choices(
            bits=[width.bits for width in target.isa.widths], unroll=[1, 2, 4, 8], stream=streams
        )
        hints: list[Variant] = [{"stream": True}, {"threads": 1}, {"bits": target.isa.bits // 2}]
        return Space(self.default(target), [[*groups, thread_group(target)]], hints)

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return map_unit(self.function, variant, isa)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for function in FUNCTIONS.values():
            variant = {"bits": target.isa.bits, "unroll": 4, "stream": False, **all_threads(target)}
            yield Default(f"{function.name} float32 map", variant, map_unit(function, variant, target.isa))

    def signature(self) -> Signature:
        output = self.output().shape
        repeats = [
            sum(
                1 << back
                for back, size in enumerate(output[::-1])
                if size != (*x.shape[::-1], *[1] * 64)[back]
            )
            for x in self.inputs()
        ]
        options = " ".join(f"{axes:x}" for axes in repeats)
        return Signature(f"{self.function.name} float32 map", folded(output, SIGNATURE_DIMS), options)

    def call(self) -> Call:
        shapes = [operand.shape for operand in self.inputs()]
        return Call(
            "elementwise", {"function": self.function.name, "input_count": len(shapes), "inputs": shapes}
        )

    def label(self) -> str:
        other = self.other_shape
        return words(
            self.op, times(self.shape), other not in (None, self.shape) and f"with {times(other or ())}"
        )

    def describe(self, variant: Variant) -> str:
        return words(
            f"{variant['bits']}b u{variant['unroll']}",
            variant["stream"] and "stream",
            describe_threads(variant),
        )

    def flops(self) -> int:
        return 0
