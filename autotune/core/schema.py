"""What an op declares, beside the fields of its problem. codegen/ derives its C and its Python from this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from autotune.core.c_types import CType, Member
from autotune.core.formula import all_of
from autotune.core.machine import Isa
from autotune.core.space import Variant
from autotune.core.unit import Unit

# As `enum strides` in templates/runtime/core/op.h, which explains them.
Strides = Literal["dense", "rows", "any"]


@dataclass(frozen=True)
class Descriptor:
    """The struct from which a C program plans an op. The members follow its `size`.

    A member that is added to a released one must start at or after the released sizeof.
    """

    comment: str
    members: tuple[Member, ...]


@dataclass(frozen=True)
class Parameter:
    """One parameter of an op's Python function. Its texts are Python, and may use runtime/_options.py."""

    name: str
    annotation: str
    fills: Mapping[str, str]  # descriptor members, each with the expression for its value
    default: str = ""
    is_positional: bool = False
    dtype: str = ""  # only an array has one

    @classmethod
    def array(cls, name: str, member: str, dtype: str = "self._dtype", default: str = "") -> "Parameter":
        """An input, whose shape goes into that member. One with a default may be absent."""
        return cls(name, "Any", {member: f"shape_of({name})"}, default, True, dtype)


@dataclass(frozen=True)
class Wrapper:
    """An op's function in a library. It also gets `out=` and `bind`."""

    doc: str
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Schema:
    ops: tuple[str, ...]  # their names in C
    planner: str  # NAME_planner is the plan function, and `struct NAME_key` its key
    files: tuple[str, ...]  # the planner's C, under templates/runtime/ops/
    descriptor: Descriptor

    # Dispatch. A winner serves keys of its own kind whose sizes are near its own. All other members of the
    # key are options, which only an exact match needs.
    kind: tuple[str, ...]  # members
    sizes: tuple[str, ...] | str  # formulas, or the one member that is a shape
    more_options: tuple[str, ...] = ()  # formulas
    derived: Mapping[str, str] = field(default_factory=dict)  # names that the op's formulas may use

    knobs: Mapping[str, CType] = field(default_factory=dict)  # the variant's parameters that C reads
    input_strides: Strides = "dense"
    output_strides: Strides = "dense"
    has_quantized_form: bool = False


def _unroll(variant: Variant) -> str:
    return f"unroll {variant['unroll']}"


@dataclass(frozen=True)
class Algorithm:
    """One way to compute an op: a kernel template, and the problems that it can be used for."""

    unit: Callable[[Variant, Isa], Unit]  # the code of a variant; its other parameters are knobs
    describe: Callable[[Variant], str]  # a short name for a variant, such as "6×64 512b kc256"
    tile: Callable[[Variant], str] = _unroll  # what a variant holds in registers, whatever their width
    # These two texts may hold a variant's parameters in braces.
    applies: str = "True"  # a formula over the key
    packing: str = ""  # names the layout in which it wants a layer's weights, if it packs them
    files: tuple[str, ...] = ()  # its loops, under templates/runtime/ops/


@dataclass(frozen=True)
class Default:
    """A row of an op's table of defaults. The first whose condition holds for a problem is used."""

    op: str
    algorithm: Algorithm
    variant: Variant
    when: str = "True"

    @property
    def condition(self) -> str:
        return all_of(self.when, self.algorithm.applies.format(**self.variant))
