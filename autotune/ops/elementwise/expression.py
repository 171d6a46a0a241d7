"""A user's own elementwise function, fused into one loop."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from autotune.codegen.api import api_names
from autotune.core.fields import Shape, broadcast, require_shape, settle, times, words
from autotune.core.machine import Target
from autotune.core.problem import Array, Default, Operand
from autotune.ops.elementwise.function import Elementwise, function_defaults
from autotune.ops.elementwise.functions import ScalarFunction
from autotune.ops.elementwise.fusion import fuse
from autotune.ops.elementwise.syntax import Node, name_fault, parse
from autotune.util.errors import InputError

MAX_INPUTS = 16  # as in the C API

# The names of a library's Python side, present and planned, in lower case.
_RESERVED = frozenset(
    """avg_pool2d batchnorm bound conv2d convtranspose2d dequantize include lib linear load_layer matmul
    max_pool2d mean model qconv2d qlinear quant quantize quantized softmax src""".split()  # noqa: SIM905
)


def function_name_fault(name: str, *suffixes: str) -> str | None:
    """Why a library cannot have that function, whose other C names end in `suffixes`."""
    taken = {name.lower() + suffix for suffix in ("", *suffixes)} & (_RESERVED | api_names())
    return name_fault(name) or ("is one of the library's own names" if taken else None)


@dataclass(frozen=True)
class Expression(Elementwise):
    op = "elementwise"

    name: str
    expr: str
    shape: Shape
    inputs: tuple[str, ...] | None = None  # type: ignore[assignment]  # the entry's word; see operands()
    shapes: Mapping[str, Shape] | None = field(default=None, hash=False)
    dtype: str = "float32"

    def __post_init__(self) -> None:
        self.check_dtypes()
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
        self.check_operands()

    def check_operands(self) -> None:
        broadcast({operand.name: operand.shape for operand in self.operands()})

    @cached_property
    def tree(self) -> Node:
        return parse(self.expr)

    @property
    def function(self) -> ScalarFunction:
        return fuse(self.name, self.inputs or (), self.tree, self.expr)

    def operands(self) -> Sequence[Operand]:
        return [Operand(name, (self.shapes or {}).get(name, self.shape)) for name in self.inputs or ()]

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        # Mostly within the domain of every function, with some negative values for the other branches.
        return [np.asarray(generator.uniform(-0.4, 1, x.shape), np.float32) for x in self.operands()]

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        return iter(())

    def defines(self) -> ScalarFunction:
        return self.function

    def own_defaults(self, target: Target) -> Iterator[Default]:
        return function_defaults(self.function, target)

    def label(self) -> str:
        others = ", ".join(f"{name} {times(shape)}" for name, shape in (self.shapes or {}).items())
        return words(self.name, times(self.shape), others and f"with {others}")
