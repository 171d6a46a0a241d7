"""A user's own elementwise function, fused into one loop."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from autotune.core.c_types import MAX_INPUTS
from autotune.core.fields import Shape, broadcast, require_shape, settle, times, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Claim
from autotune.core.schema import Default
from autotune.core.unit import Unit
from autotune.ops.elementwise.function import Elementwise, function_defaults, function_unit
from autotune.ops.elementwise.functions import ScalarFunction
from autotune.ops.elementwise.fusion import fuse
from autotune.ops.elementwise.syntax import Node, parse
from autotune.ops.names import function_name_fault
from autotune.util.errors import InputError


@dataclass(frozen=True)
class Expression(Elementwise):
    op = "elementwise"

    name: str
    expr: str
    shape: Shape
    inputs: tuple[str, ...] | None = None  # type: ignore[assignment]  # the entry's word; see operands()
    shapes: Mapping[str, Shape] | None = field(default=None, hash=False)
    dtype: str = "float32"
    other_dtype: str | None = None
    out_dtype: str | None = None
    dtypes: Mapping[str, str] | None = field(default=None, hash=False)

    def check(self) -> None:
        if fault := function_name_fault(self.name):
            raise InputError(f"name = {self.name!a} {fault}")
        used = self.tree.input_names()
        inputs = tuple(
            sorted(used, key=lambda name: (name.lower(), name)) if self.inputs is None else self.inputs
        )
        if sorted(inputs) != sorted(used):
            raise InputError(f"inputs = {list(inputs)!a} must list those of expr once each: {sorted(used)}")
        if not 1 <= len(inputs) <= MAX_INPUTS:
            raise InputError(f"expr has {len(inputs)} inputs, but it must have 1 to {MAX_INPUTS}")

        shape = require_shape("shape", self.shape)
        shapes = {}
        for name, own in sorted((self.shapes or {}).items()):
            if name not in used:
                raise InputError(f"shapes has {name!a}, which is no input of expr: {sorted(used)}")
            if require_shape(f"shapes.{name}", own) != shape:
                shapes[name] = tuple(own)
        settle(self, expr=" ".join(self.expr.split()), inputs=inputs, shape=shape, shapes=shapes or None)
        super().check()
        broadcast(self.input_shapes())

    @cached_property
    def tree(self) -> Node:
        return parse(self.expr)

    @property
    def function(self) -> ScalarFunction:
        return fuse(self.name, self.inputs or (), self.tree, self.expr)

    def input_shapes(self) -> dict[str, Shape]:
        return {name: (self.shapes or {}).get(name, self.shape) for name in self.inputs or ()}

    def test_range(self) -> tuple[float, float]:
        # Mostly within the domain of every function, with some negative values for the other branches.
        return super().test_range() if self.is_quantized else (-0.4, 1)

    def claim(self) -> Claim:
        return Claim((self.name,), self.function.arguments, "expression", self.function)

    def own_defaults(self, target: Target) -> Iterator[Default]:
        return function_defaults(self.function, target)

    def own_kernels(self, isa: Isa) -> Mapping[str, Unit]:
        return {self.name: function_unit(self.function, isa)}

    def label(self) -> str:
        others = ", ".join(f"{name} {times(shape)}" for name, shape in (self.shapes or {}).items())
        return words(self.name, times(self.shape), others and f"with {others}", self.types_label())
