"""What the tuner knows of an op. Only the package `ops` and those above it know a particular one."""

import dataclasses
import itertools
import math
import typing
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from autotune.core.attributes import Attribute
from autotune.core.fields import folded, require_one_of, settle
from autotune.core.formula import Scope, names_in
from autotune.core.machine import Isa, Target, host
from autotune.core.op import Op
from autotune.core.schema import Algorithm, Default, Schema, Wrapper
from autotune.core.space import Space, Variant
from autotune.core.unit import Unit

Array = NDArray[Any]

KEY_SIZES = 8  # the most sizes that dispatch compares


@dataclass(frozen=True)
class Operand:
    name: str
    shape: tuple[int, ...]
    dtype: str = "float32"
    constant: bool = False  # weights: given once when planning, not with every run

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Call:
    """How a C program plans a problem: the members of the op's descriptor, and of its layer's.

    An Operand stands for a tensor of that array's data.
    """

    op: str
    descriptor: Mapping[str, Any]
    layer: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Claim:
    """The names that a problem adds to a library. Problems that share one must have equal claims."""

    names: tuple[str, ...]
    arguments: tuple[str, ...]
    noun: str  # for what `meaning` is
    meaning: object


class Problem(Op, ABC):
    """An op with its shape and options.

    Subclasses are frozen dataclasses whose fields are a workload entry's, annotated with the types in
    core/attributes.py. Fields are put in canonical form, so equal problems compare equal, and an impossible
    problem raises InputError.
    """

    op: str
    dtype: str
    schema: ClassVar[Schema]
    is_proven: ClassVar[bool] = True  # by our tests, so that its default may ship without a trial
    __dataclass_fields__: ClassVar[dict[str, Any]]

    # ---- What each op defines ----

    @abstractmethod
    def operands(self) -> Sequence[Operand]: ...

    @abstractmethod
    def output(self) -> Operand: ...

    @abstractmethod
    def reference(self, *arrays: Array) -> Array:
        """The right answer for `operands()`, worked in float64."""

    @abstractmethod
    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        """How far from `expected` the variant may be on the arrays of `test_inputs`."""

    @abstractmethod
    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        """Arrays for `operands()` on which a mistake shows."""

    @abstractmethod
    def space(self, target: Target) -> Space: ...

    @abstractmethod
    def algorithm(self, variant: Variant) -> Algorithm: ...

    @classmethod
    @abstractmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        """The variants that serve every shape for which nothing was tuned."""

    @abstractmethod
    def call(self) -> Call: ...

    @abstractmethod
    def label(self) -> str:
        """A short name for tables, such as "linear 128×768×768 relu"."""

    # ---- What an op may define ----

    def check(self) -> None:
        """Checks the fields against each other, after each has been checked by itself."""
        require_one_of("dtype", self.dtype, ["float32"])

    @classmethod
    def attributes(cls, op: str) -> Mapping[str, Attribute]:
        """The members of the op's dispatch key."""
        return _annotated_fields(cls)

    @classmethod
    def wrapper(cls, op: str) -> Wrapper | None:
        """None for an op whose Python side is written in runtime/, as the layers' is."""
        return None

    def flops(self) -> int:
        """Arithmetic operations in one call; 0 where speed is better told in bytes."""
        return 0

    def keywords(self) -> dict[str, Any]:
        """What the library's function takes after the arrays. The bench calls it so."""
        return {}

    def onnx_node(self) -> tuple[str, Mapping[str, Any], int] | None:
        """The ONNX op that does the same on `operands()`, with its attributes and opset, for the bench."""
        return None

    def bound_key(self, variant: Variant) -> object:
        """Variants with equal keys have the same `allowed_error`."""
        return None

    def serves(self, variant: Variant, isa: Isa) -> str:
        """A formula: for which other keys of its kind this problem's winner may be used."""
        return self.algorithm(variant).applies.format(**variant)

    def accepts_row_strides(self, side: typing.Literal["input", "output"]) -> bool:
        return (self.schema.input_strides if side == "input" else self.schema.output_strides) != "dense"

    def knobs(self, variant: Variant) -> Variant:
        """The parameters that go into `struct variant`. The others are compiled into the kernel."""
        return {name: value for name, value in variant.items() if name in self.schema.knobs}

    # ---- For the ops that users define ----

    def claim(self) -> Claim | None:
        return None

    def own_defaults(self, target: Target) -> Iterator[Default]:
        """Those of a function that a library has only because this problem is in its workload."""
        return iter(())

    def own_kernels(self, isa: Isa) -> Mapping[str, Unit]:
        """That function's kernel, by the name under which plans look for it."""
        return {}

    def partitions(self, variant: Variant) -> list[list[range]]:
        """Ways to cut the work into the ranges that its kernel is called on, each to be verified alone."""
        return []

    def fingerprint(self) -> str:
        """Changes with whatever decides the problem's code or its answer, beyond autotune's own files."""
        return ""

    # ---- What follows from all that ----

    def __post_init__(self) -> None:
        for name, attribute in _annotated_fields(type(self)).items():
            if (value := getattr(self, name)) is not None:
                settle(self, **{name: attribute.canonical(name, value)})
        self.check()

    def entry(self) -> dict[str, Any]:
        """The problem as a workload entry of plain JSON and TOML values, without `count`."""
        fields = {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}
        return {"op": self.op} | {name: value for name, value in fields.items() if value is not None}

    @property
    def c_op(self) -> str:
        """The op whose plan function takes the problem. All elementwise functions share one."""
        return self.op if self.op in self.schema.ops else self.schema.ops[0]

    @cached_property
    def key(self) -> dict[str, Any]:
        """The problem as dispatch sees it. The plan function in C fills in the same struct."""
        attributes = self.attributes(self.c_op)
        return {name: attribute.key(getattr(self, name), self) for name, attribute in attributes.items()}

    def evaluate(self, formula: str) -> Any:
        return Scope(self.key, self.schema.derived).evaluate(formula)

    @classmethod
    def options(cls, op: str) -> list[str]:
        """The members and formulas that only an exact match needs to be equal."""
        schema = cls.schema
        sizes = [schema.sizes] if isinstance(schema.sizes, str) else schema.sizes
        covered = set(schema.kind).union(*(names_in(size, schema.derived) for size in sizes))
        return [*(name for name in cls.attributes(op) if name not in covered), *schema.more_options]

    def distance(self, other: "Problem") -> float:
        """How unlike the two are, in doublings; infinite for different kinds."""
        (kind, sizes, options), (other_kind, other_sizes, other_options) = self._parts, other._parts
        if kind != other_kind:
            return math.inf
        doublings = sum(abs(math.log2(a / b)) for a, b in zip(sizes, other_sizes, strict=True))
        return doublings + (options != other_options)

    @cached_property
    def _parts(self) -> tuple[Sequence[Any], Sequence[int], Sequence[Any]]:
        sizes = self.schema.sizes
        return (
            [self.c_op, *map(self.evaluate, self.schema.kind)],
            folded(self.key[sizes], KEY_SIZES) if isinstance(sizes, str) else [*map(self.evaluate, sizes)],
            [*map(self.evaluate, self.options(self.c_op))],
        )

    def default(self, target: Target) -> Variant:
        """What a library runs for this problem when nothing near it was tuned."""
        rows = itertools.chain(self.defaults(target), self.own_defaults(target))
        return next(row.variant for row in rows if row.op == self.c_op and self.evaluate(row.condition))

    def applies(self, variant: Variant) -> bool:
        return bool(self.evaluate(self.algorithm(variant).applies.format(**variant)))

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return self.algorithm(variant).unit(variant, isa)

    def describe(self, variant: Variant) -> str:
        return self.algorithm(variant).describe(variant)

    def tile(self, variant: Variant) -> str:
        return self.algorithm(variant).tile(variant)

    def packing(self, variant: Variant) -> str:
        return self.algorithm(variant).packing.format(**variant)

    def plan_files(self, variant: Variant) -> list[str]:
        """The plain C, under templates/, that plans the problem and loops around the variant's kernel."""
        return [f"runtime/ops/{path}" for path in (*self.schema.files, *self.algorithm(variant).files)]

    @property
    def is_integer(self) -> bool:
        return any(operand.dtype != "float32" for operand in (*self.operands(), self.output()))

    @property
    def arithmetic(self) -> str:
        return "int8" if self.is_integer else "float32"

    def bytes(self) -> int:
        """Of all its arrays, as the caller gives them."""
        return sum(operand.bytes for operand in (*self.operands(), self.output()))

    def moved_bytes(self) -> int:
        """What one call must read and write at the least."""
        return self.bytes()

    def inputs(self) -> Sequence[Operand]:
        return self.operands()

    def variants(self, isa: Isa) -> Iterator[Variant]:
        """On one thread of this machine."""
        space = self.space(Target(isa, host().caches, 1))
        return itertools.chain([space.default], (variant for variant in space if variant != space.default))


@cache
def _annotated_fields(family: Any) -> dict[str, Attribute]:
    hints = typing.get_type_hints(family, include_extras=True)
    names = [field.name for field in dataclasses.fields(family)]
    return {name: each for name in names for each in getattr(hints[name], "__metadata__", ())}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, float) and math.isinf(value):
        return str(value)  # JSON has no such number
    return [_plain(item) for item in value] if isinstance(value, tuple) else value
