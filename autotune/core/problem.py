"""What the tuner knows of an op. Nothing outside this package knows a particular one."""

import dataclasses
import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from autotune.core.fields import require_one_of
from autotune.core.machine import Isa, Target, host
from autotune.core.op import Op
from autotune.core.space import Space, Variant
from autotune.core.unit import Unit

if TYPE_CHECKING:
    from autotune.ops.elementwise.functions import ScalarFunction

Array = NDArray[Any]

SIGNATURE_DIMS = 8  # as in templates/runtime/core/tables.h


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
class Signature:
    """A problem as dispatch sees it. The op's plan function in C builds the same record."""

    kind: str  # op, dtypes and layout: a winner never serves another kind
    dims: tuple[int, ...]  # a winner serves problems whose dims are near its own
    options: str = ""  # the rest, which only an exact match needs

    def distance(self, other: "Signature") -> float:
        """How unlike the two are, in doublings; infinite for different kinds."""
        if self.kind != other.kind:
            return math.inf
        doublings = sum(abs(math.log2(a / b)) for a, b in zip(self.dims, other.dims, strict=True))
        return doublings + (self.options != other.options)


@dataclass(frozen=True)
class Default:
    """A row of the table of defaults. The first that admits a problem, and applies to it, is used."""

    kind: str  # a prefix of the kinds that it serves
    variant: Variant
    unit: Unit
    at_least: Mapping[int, int] = dataclasses.field(default_factory=dict)  # by index into dims
    at_most: Mapping[int, int] = dataclasses.field(default_factory=dict)  # 0 sets no bound
    min_volume: int = 0  # of the dims' product

    @property
    def lower_bounds(self) -> list[int]:
        return [self.at_least.get(index, 0) for index in range(SIGNATURE_DIMS)]

    @property
    def upper_bounds(self) -> list[int]:
        return [self.at_most.get(index, 0) for index in range(SIGNATURE_DIMS)]

    def admits(self, signature: Signature) -> bool:
        return (
            signature.kind.startswith(self.kind)
            and all(signature.dims[index] >= low for index, low in self.at_least.items())
            and all(signature.dims[index] <= high for index, high in self.at_most.items() if high)
            and math.prod(signature.dims) >= self.min_volume
        )


class Constant(str):
    """The name of a constant of the C API, without the library's prefix."""


@dataclass(frozen=True)
class Call:
    """How a C program plans a problem: the op family, and the fields of its descriptors.

    An Operand stands for a tensor of that array's data, and a Constant for an enum's member.
    """

    family: str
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

    Subclasses are frozen dataclasses whose fields are a workload entry's. They put the fields in
    canonical form, so equal problems compare equal, and raise InputError for an impossible one.
    """

    op: str
    dtype: str
    is_proven: ClassVar[bool] = True  # by our tests, so that its default may ship without a trial
    __dataclass_fields__: ClassVar[dict[str, Any]]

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
    def unit(self, variant: Variant, isa: Isa) -> Unit:
        """The code that the variant needs. Its other parameters are run-time arguments."""

    @classmethod
    @abstractmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        """The variants that serve every shape for which nothing was tuned."""

    @abstractmethod
    def signature(self) -> Signature: ...

    @abstractmethod
    def call(self) -> Call: ...

    @abstractmethod
    def label(self) -> str:
        """A short name for tables, such as "linear 128×768×768 relu"."""

    @abstractmethod
    def describe(self, variant: Variant) -> str:
        """A short name for a variant, such as "6×64 512b kc256"."""

    @abstractmethod
    def flops(self) -> int:
        """Arithmetic operations in one call; 0 where speed is better told in bytes."""

    def inputs(self) -> Sequence[Operand]:
        return self.operands()

    def variants(self, isa: Isa) -> Iterator[Variant]:
        """On one thread of this machine."""
        space = self.space(Target(isa, host().caches, 1))
        return itertools.chain([space.default], (variant for variant in space if variant != space.default))

    def arguments(self, variant: Variant) -> Variant:
        """The parameters among which `struct variant` finds its fields."""
        return variant

    def bound_key(self, variant: Variant) -> object:
        """Variants with equal keys have the same `allowed_error`."""
        return variant.get("algorithm")

    def fingerprint(self) -> str:
        """Changes with whatever decides the problem's code or its answer, beyond autotune's own files."""
        return ""

    def plan_files(self) -> Sequence[str]:
        """The plain C, under templates/, that plans the problem and loops around its kernels."""
        return ()

    def packing(self, variant: Variant, isa: Isa) -> str:
        """Names the layout in which the variant wants a layer's weights. Empty if it packs none."""
        return ""

    def tile(self, variant: Variant) -> str:
        """How much of the work a variant holds in registers, apart from the width of those."""
        return f"unroll {variant['unroll']}" if "unroll" in variant else "any"

    @property
    def is_integer(self) -> bool:
        return any(operand.dtype != "float32" for operand in (*self.operands(), self.output()))

    def check_dtypes(self) -> None:
        require_one_of("dtype", self.dtype, ["float32"])

    def kind(self, rest: str) -> str:
        """As name_kind() in C."""
        first, out = self.operands()[0].dtype, self.output().dtype
        return (
            f"{self.op} float32 {rest}"
            if first == out == "float32"
            else f"8-bit {self.op} {first}>{out} {rest}"
        )

    def defines(self) -> "ScalarFunction | None":
        """A function that a library has only because this problem is in its workload."""
        return None

    def claim(self) -> Claim | None:
        function = self.defines()
        return Claim((function.name,), function.arguments, "expression", function) if function else None

    def own_defaults(self, target: Target) -> Iterator[Default]:
        """The defaults of that function."""
        return iter(())

    def applies(self, variant: Variant) -> bool:
        """Whether a variant of this problem's kind can run it."""
        return True

    def default(self, target: Target) -> Variant:
        """What a library runs for this problem when nothing near it was tuned."""
        signature = self.signature()
        rows = itertools.chain(self.own_defaults(target), self.defaults(target))
        return next(row.variant for row in rows if row.admits(signature) and self.applies(row.variant))

    def bytes(self) -> int:
        """What one call must read and write at the least."""
        return sum(operand.bytes for operand in (*self.operands(), self.output()))

    def entry(self) -> dict[str, Any]:
        """The problem as a workload entry of plain JSON and TOML values, without `count`."""
        fields = {field.name: _plain(getattr(self, field.name)) for field in dataclasses.fields(self)}
        return {"op": self.op} | {name: value for name, value in fields.items() if value is not None}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, float) and math.isinf(value):
        return str(value)  # JSON has no such number
    return [_plain(item) for item in value] if isinstance(value, tuple) else value
