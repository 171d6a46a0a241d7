"""All the ops that a library has, in the form in which the templates under package/ read them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from autotune.codegen import c_syntax
from autotune.codegen.formulas import Translator
from autotune.core.attributes import Attribute
from autotune.core.c_types import SHAPE, TEXT, CType, Enum, Items, Member, Scalar, Struct
from autotune.core.formula import Rule
from autotune.core.problem import KEY_SIZES, Problem
from autotune.core.schema import Descriptor, Schema, Wrapper

_VARIANT_MEMBERS = (
    Member("kernel", Scalar("const void *"), "the record of its unit"),
    Member("json", TEXT, "all its parameters"),
    Member("packing", Scalar("uint32_t"), "names the layout in which it wants a layer's weights, or is 0"),
)


@dataclass(frozen=True)
class BuiltinOp:
    """One op of the C API."""

    name: str
    family: type[Problem]

    @property
    def schema(self) -> Schema:
        return self.family.schema

    @property
    def attributes(self) -> Mapping[str, Attribute]:
        return self.family.attributes(self.name)

    @property
    def wrapper(self) -> Wrapper | None:
        return self.family.wrapper(self.name)

    @property
    def key(self) -> Struct:
        members = tuple(Member(name, each.c_type) for name, each in self.attributes.items())
        return Struct(f"struct {self.schema.planner}_key", members)

    def formula(self, text: str, owner: str = "key") -> str:
        """As a C expression on the key that `owner` points at."""
        return Translator({x.name: x.type for x in self.key.members}, self.schema.derived, owner)(text)

    def same_kind(self) -> list[str]:
        return [*map(self._same, self.schema.kind)]

    def same_options(self) -> list[str]:
        return [*map(self._same, self.family.options(self.name))]

    def sizes(self) -> list[str]:
        return [*map(self.formula, self.schema.sizes), *["1"] * (KEY_SIZES - len(self.schema.sizes))]

    def set_shapes(self) -> list[str]:
        """The statements that put a reshape's shapes into the descriptor."""
        members = self.schema.descriptor.members
        single = [member.name for member in members if member.type == SHAPE]
        return [
            *(f"desc->{name} = shapes[{index}]" for index, name in enumerate(single)),
            *(f"desc->{member.name} = shapes" for member in members if member.type == Items(SHAPE)),
        ]

    def _same(self, part: str) -> str:
        ctype = self.attributes[part].c_type if part in self.attributes else Scalar("int64_t")
        return c_syntax.equal(ctype, self.formula(part, "a"), self.formula(part, "b"))


@dataclass(frozen=True, eq=False)
class Catalog:
    families: Sequence[type[Problem]]
    rules: Sequence[Rule]
    layer: Descriptor
    layer_kind: Enum
    support: Mapping[str, str | list[str]]  # members of `struct isa`, each with the record that it points at
    reserved: frozenset[str]  # the names that no user's function can have

    @cached_property
    def ops(self) -> dict[str, BuiltinOp]:
        return {name: BuiltinOp(name, family) for family in self.families for name in family.schema.ops}

    @cached_property
    def keys(self) -> list[Struct]:
        """Ops that share a planner share a struct, with the members of them all."""
        merged: dict[str, dict[Member, None]] = {}
        for op in self.ops.values():
            merged.setdefault(op.key.name, {}).update(dict.fromkeys(op.key.members))
        return [Struct(name, tuple(members)) for name, members in merged.items()]

    @cached_property
    def variant(self) -> Struct:
        knobs: dict[str, CType] = {k: v for family in self.families for k, v in family.schema.knobs.items()}
        return Struct("struct variant", (*_VARIANT_MEMBERS, *(Member(*knob) for knob in knobs.items())))

    @property
    def variant_types(self) -> list[Enum | Struct]:
        return [*(x.type for x in self.variant.members if isinstance(x.type, Enum)), self.variant]
