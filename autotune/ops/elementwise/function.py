"""Elementwise functions of arrays that broadcast."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from autotune.core.fields import (
    Shape,
    broadcast,
    first_second_and_rest,
    folded,
    require_inputs,
    require_shape,
    settle,
    times,
    words,
)
from autotune.core.machine import Isa, Target
from autotune.core.problem import SIGNATURE_DIMS, Array, Call, Default, Operand, Signature
from autotune.core.space import Variant
from autotune.core.unit import Unit
from autotune.ops.elementwise.functions import FUNCTIONS, ScalarFunction
from autotune.ops.elementwise.map import Map, map_defaults, map_unit
from autotune.util.errors import InputError


class Elementwise(Map):
    """A function of the library, built in or a user's own."""

    def output(self) -> Operand:
        return Operand("out", broadcast({operand.name: operand.shape for operand in self.operands()}))

    def reference(self, *arrays: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.function.reference(*(array.astype(np.float64) for array in arrays)))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        return self.function.allowed_error([array.astype(np.float64) for array in arrays], expected)

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return map_unit(self.function, _fast_patterns(self.function), variant, isa)

    def signature(self) -> Signature:
        output = self.output().shape
        options = " ".join(f"{_repeating_axes(operand.shape, output):x}" for operand in self.operands())
        return Signature(_kind(self.function), folded(output, SIGNATURE_DIMS), options)

    def call(self) -> Call:
        shapes = [operand.shape for operand in self.operands()]
        fields = {"function": self.function.name, "input_count": len(shapes), "inputs": shapes}
        return Call("elementwise", fields)


@dataclass(frozen=True)
class Function(Elementwise):
    """A built-in function. Operands after the first have `other_shape`, unless `shapes` names them."""

    op: str
    shape: Shape
    other_shape: Shape | None = None
    dtype: str = "float32"
    shapes: Mapping[str, Shape] | None = field(default=None, hash=False, kw_only=True)

    def __post_init__(self) -> None:
        self.check_dtypes()
        first, *others = self.function.arguments
        if self.other_shape is not None and not others:
            raise InputError(f"other_shape is given, but {self.op} has one operand")
        shape = require_shape("shape", self.shape)
        usual = () if self.op in ("clip", "leaky_relu") else shape
        other = usual if self.other_shape is None else require_shape("other_shape", self.other_shape)
        require_inputs("shapes", self.shapes or {}, self.function.arguments)
        own = {name: require_shape(f"shapes.{name}", value) for name, value in (self.shapes or {}).items()}
        shapes = {first: shape, **dict.fromkeys(others, other)} | own
        fields = {first: "shape", **dict.fromkeys(others, "other_shape")} | {x: f"shapes.{x}" for x in own}
        broadcast({fields[name]: value for name, value in shapes.items()})
        shape, other_shape, exceptions = first_second_and_rest(shapes)
        settle(self, shape=shape, other_shape=other_shape, shapes=exceptions)

    @property
    def function(self) -> ScalarFunction:
        return FUNCTIONS[self.op]

    def operands(self) -> Sequence[Operand]:
        first, *others = self.function.arguments
        shapes = {first: self.shape, **dict.fromkeys(others, self.other_shape or ()), **(self.shapes or {})}
        return [Operand(name, shape) for name, shape in shapes.items()]

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        domain = self.function.domain
        arrays = [np.asarray(generator.uniform(*domain, x.shape), np.float32) for x in self.operands()]
        if self.op == "clip":  # crossed bounds would make the output constant
            arrays[1:] = np.asarray(-np.abs(arrays[1])), np.asarray(np.abs(arrays[2]))
        return arrays

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for function in FUNCTIONS.values():
            yield from function_defaults(function, target)

    def label(self) -> str:
        other = self.other_shape not in (None, self.shape) and f"with {times(self.other_shape or ())}"
        own = (f"{name} {times(shape)}" for name, shape in (self.shapes or {}).items())
        return words(self.op, times(self.shape), other, *own)


def function_defaults(function: ScalarFunction, target: Target) -> Iterator[Default]:
    return map_defaults(_kind(function), function, _fast_patterns(function), target)


def _kind(function: ScalarFunction) -> str:
    return f"{function.name} float32 map"


def _fast_patterns(function: ScalarFunction) -> tuple[int, ...]:
    """No input is a scalar, or all but the first are; and for two inputs, the first is."""
    count = len(function.arguments)
    return tuple(sorted({0, 2**count - 2, *([1] if count == 2 else [])}))


def _repeating_axes(shape: Shape, output: Shape) -> int:
    """A bit for each, counted from the last."""
    aligned = (1,) * (len(output) - len(shape)) + shape
    return sum(1 << back for back in range(len(output)) if aligned[-1 - back] != output[-1 - back])
