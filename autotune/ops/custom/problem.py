"""An instance of a user's op as a problem. It is held, not extended, so that its names are all its own."""

import copy
import dataclasses
import itertools
import json
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np

from autotune.codegen.render import digest
from autotune.codegen.user_template import Body, UserTemplate
from autotune.core.attributes import Attribute
from autotune.core.c_types import DIMS, SHAPE, SIZE, TEXT, Items, Member
from autotune.core.fields import Shape, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call, Claim, Operand, Problem
from autotune.core.schema import Algorithm, Default, Descriptor, Schema
from autotune.core.space import Space, Variant
from autotune.core.threads import THREAD_KNOBS, describe_threads
from autotune.core.unit import Unit
from autotune.ops.custom.definition import ContractError, Definition
from autotune.ops.custom.fields import default_of, spell, word
from autotune.ops.custom.kernel import Kernel
from autotune.ops.custom.operands import drawn, read_inputs, read_operand
from autotune.ops.custom.variants import Variants, ours, theirs
from autotune.ops.names import function_name_fault
from autotune.util.errors import InputError

DEFAULT_TOLERANCE = 1e-5
MAX_SCRATCH_BYTES = 1 << 30
_SHARED_FROM_BYTES = 1 << 19  # by default; the search decides for itself


@dataclass(frozen=True)
class Custom(Problem):
    definition: Definition
    spelled: str  # every field as JSON, defaults included
    given: Mapping[str, Any] = field(compare=False)

    dtype = "float32"  # only its operands have types of their own
    is_proven = False
    schema = Schema(
        ops=("custom",),
        planner="custom",
        files=("custom/custom.c",),
        descriptor=Descriptor(
            "One of the workload's own ops by name, on the shapes of one of its entries. Inputs: those of "
            "inputs().",
            (
                Member("function", TEXT),
                Member("input_count", SIZE),
                Member("inputs", Items(SHAPE)),
                Member("fields", TEXT, 'NULL, or words that choose among entries: "eps=1e-06 mode=wrap"'),
            ),
        ),
        kind=("function",),
        sizes="output_shape",
        knobs=THREAD_KNOBS,
    )

    @classmethod
    def attributes(cls, op: str) -> Mapping[str, Attribute]:
        return {
            "function": Attribute(TEXT),
            "output_shape": Attribute(DIMS),
            "fields_digest": Attribute(TEXT),
        }

    @property
    def function(self) -> str:
        return self.op

    @property
    def output_shape(self) -> Shape:
        return self.output().shape

    @property
    def fields_digest(self) -> str:
        return digest(self.spelled)

    @classmethod
    def of(cls, definition: Definition, given: Mapping[str, Any]) -> "Custom":
        """Checks all that can be checked without an ISA or an array."""
        with definition.calling():
            values = {x.name: given[x.name] if x.name in given else default_of(x) for x in definition.fields}
        try:
            problem = cls(definition, json.dumps(values), given)
        except TypeError:
            raise InputError("a field holds a date or a time; write it as a string") from None
        # Each of these calls the user's code, and checks what it gives.
        _ = problem.op, problem.bytes(), problem.flops(), problem.parallel_size
        _ = problem._tolerance, problem._template
        return problem

    def __reduce__(self) -> tuple[Any, ...]:
        """The measuring process runs the user's file itself, when it first needs it."""
        return Custom, (self.definition, self.spelled, self.given)

    @cached_property
    def instance(self) -> Any:
        with self.definition.calling():
            return self.definition.family(**copy.deepcopy(self.given))

    @cached_property
    def op(self) -> str:  # type: ignore[override]
        """The name of the library's function."""
        with self.definition.calling("name"):
            name = getattr(self.instance, "name", self.definition.class_name.lower())
            fault = function_name_fault(name, "_plan", "_desc") if isinstance(name, str) else "is no string"
            if fault:
                raise ContractError(f"= {name!a} {fault}")
            return str(name)

    @property
    def fields(self) -> dict[str, Any]:
        return dict(json.loads(self.spelled))

    def keywords(self) -> dict[str, Any]:
        """The fields as a Python caller names them: with a last underscore where an array has the name."""
        fields, taken = self.fields, {operand.name for operand in self._arrays}
        keywords = {}
        for name, value in fields.items():
            keyword = name
            while keyword in taken or (keyword != name and keyword in fields):
                keyword += "_"
            keywords[keyword] = value
            taken.add(keyword)
        return keywords

    @property
    def field_words(self) -> str:
        """The fields as a C caller names them, such as "rows=8 eps=1e-06"."""
        return " ".join(f"{name}={word(value)}" for name, value in self.fields.items())

    @cached_property
    def parallel_size(self) -> int:
        """0 for a kernel that does all of its work in one call."""
        return self._optional_count("parallel_size", least=1)

    def operands(self) -> Sequence[Operand]:
        return self._arrays[:-1]

    def output(self) -> Operand:
        return self._arrays[-1]

    def reference(self, *arrays: Array) -> Array:
        wide = [array.astype(np.float64 if array.dtype.kind == "f" else array.dtype) for array in arrays]
        output = self.output()
        with self.definition.calling("reference"), np.errstate(all="ignore"):
            result = self.instance.reference(*wide)
            if result is None:
                raise ContractError("returned nothing")
            expected = np.asarray(result, np.float64)
            if expected.shape != output.shape:
                raise ContractError(f"gave the shape {expected.shape}, but output() has {output.shape}")
            if not np.isfinite(expected).any():
                raise ContractError("gave no finite number; choose its inputs with test_inputs(generator)")
            if output.dtype == "float32":
                return expected
            expected, limits = np.asarray(np.rint(expected)), np.iinfo(output.dtype)
            if not limits.min <= expected.min() <= expected.max() <= limits.max:
                raise ContractError(f"gave {expected.min():g} to {expected.max():g}, beyond {output.dtype}")
            return expected

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        if self.output().dtype != "float32":
            return self._tolerance
        # The typical size allows for terms that cancel. One huge value would inflate a mean.
        sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 0.0
        return np.asarray(self._tolerance * (sizes + typical))

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        if not (draw := self._optional("test_inputs")):
            return [drawn(operand, generator) for operand in self.operands()]
        shapes = [operand.shape for operand in self.operands()]
        with self.definition.calling("test_inputs"):
            arrays = list(draw(generator))
            if (found := [*map(np.shape, arrays)]) != shapes:
                raise ContractError(f"gave the shapes {found}, but inputs() has {shapes}")
            return [np.array(a, x.dtype, order="C") for a, x in zip(arrays, self.operands(), strict=True)]

    def space(self, target: Target) -> Space:
        is_large = max(self.bytes(), self.flops()) >= _SHARED_FROM_BYTES
        return self._variants(target.isa).space(target, self.parallel_size > 1, is_large)

    def default(self, target: Target) -> Variant:
        return self.space(target).default

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        return iter(())

    def algorithm(self, variant: Variant) -> Algorithm:
        return Algorithm(self._unit, _describe, _tile)

    def _unit(self, variant: Variant, isa: Isa) -> Unit:
        settings = self._variants(isa).settings(variant)
        width = isa.width(settings.get("bits", isa.bits))
        values = {
            "lanes": width.lanes,
            "isa": isa,
            **{x.name: getattr(self.instance, x.name, None) for x in dataclasses.fields(self.instance)},
            "variant": SimpleNamespace(**settings),
            "op": self.instance,
            **settings,
        }
        scratch = self._scratch(settings)
        kernel = Kernel(
            self.op, self.field_words, self.operands(), self.output(), self.parallel_size, scratch
        )
        identity = digest(self.spelled, self._fingerprint, json.dumps(theirs(variant), sort_keys=True))
        symbol = f"{self.op}_{width.header}_{identity[:12]}"
        body = Body(self._template, values, kernel.prototype, self.definition.files)
        return Unit("kernels/custom/kernel.c.j2", symbol, "custom_kernel", width, kernel, body)

    def _scratch(self, settings: Mapping[str, Any]) -> Operand | None:
        if not self.definition.scratch_methods:
            return None
        [method] = self.definition.scratch_methods
        with self.definition.calling(method):
            scratch = read_operand("scratch", getattr(self.instance, method)(dict(settings)))
            if scratch.bytes > MAX_SCRATCH_BYTES:
                raise ContractError(
                    f"asks for {scratch.bytes:,} bytes, but the limit is {MAX_SCRATCH_BYTES >> 30} GiB"
                )
            return scratch

    def knobs(self, variant: Variant) -> Variant:
        """The number of calls is fixed, so that on any pool the kernel gets the ranges that were verified."""
        sharing = ours(variant)
        return {"threads": sharing["threads"], "chunks": sharing["threads"] * sharing["chunks"]}

    def partitions(self, variant: Variant) -> list[list[range]]:
        items = self.parallel_size or 1
        calls = min(int(self.knobs(variant)["chunks"]), items)
        each, longer = divmod(items, calls)  # as share_of() in C
        cuts = [[call * each + min(call, longer) for call in range(calls + 1)]]
        if calls == 1 < items:
            # One call cannot show that a kernel keeps to its range. A power of two suits any unrolled loop.
            cuts.append([0, 1 << (items - 1).bit_length() - 1, items])
        return [[range(*ends) for ends in itertools.pairwise(each_cut)] for each_cut in cuts]

    def call(self) -> Call:
        shapes = [operand.shape for operand in self.operands()]
        return Call("custom", {"function": self.op, "input_count": len(shapes), "inputs": shapes})

    def claim(self) -> Claim:
        names = self.op, f"{self.op}_plan", f"{self.op}_desc"
        return Claim(names, tuple(x.name for x in self.operands()), "definition", self.definition.op)

    def fingerprint(self) -> str:
        return self._fingerprint

    def entry(self) -> dict[str, Any]:
        """JSON has no infinity, so a default that holds one is left to the class."""
        endless = {name for name, x in self.fields.items() if re.search("Infinity|NaN", word(x))}
        unsaid = endless - self._unusual().keys()
        fields = {name: x for name, x in self.fields.items() if x is not None and name not in unsaid}
        return {"op": self.definition.op} | fields

    def label(self) -> str:
        return words(self.op, spell({name: x for name, x in self._unusual().items() if name != "name"}))

    def flops(self) -> int:
        return self._flops

    @cached_property
    def _flops(self) -> int:
        return self._optional_count("flops", least=0)

    @cached_property
    def _arrays(self) -> tuple[Operand, ...]:
        with self.definition.calling("inputs"):
            inputs = read_inputs(self.instance.inputs(), self.instance.reference)
        with self.definition.calling("output"):
            return *inputs, read_operand("out", self.instance.output())

    @cached_property
    def _tolerance(self) -> float:
        with self.definition.calling("tolerance"):
            value = getattr(self.instance, "tolerance", DEFAULT_TOLERANCE)
            value = value() if callable(value) else value
            if not (isinstance(value, int | float | np.number) and 0 <= float(value) < math.inf):
                raise ContractError(f"= {value!r}, expected a finite number from 0 up")
            return float(value)

    @cached_property
    def _template(self) -> UserTemplate:
        with self.definition.calling("template"):
            path = getattr(self.instance, "template", None)
            if not path or "\n" in str(path):
                raise ContractError('must be the path of a file, such as "kernel.c.j2"')
            return UserTemplate.read(self.definition.file_of("template").parent / path)

    @cached_property
    def _fingerprint(self) -> str:
        return digest(self.definition.class_name, self.definition.fingerprint, self._template.fingerprint)

    @cached_property
    def _by_isa(self) -> dict[Isa, Variants]:
        return {}

    def _unusual(self) -> dict[str, Any]:
        """The fields that differ from their defaults."""
        usual = {x.name: default_of(x) for x in self.definition.fields}
        return {name: x for name, x in self.fields.items() if word(x) != word(usual[name])}

    def _variants(self, isa: Isa) -> Variants:
        if isa not in self._by_isa:
            with self.definition.calling("variants"):
                self._by_isa[isa] = Variants(self.instance.variants(isa), isa)
        return self._by_isa[isa]

    def _optional(self, method: str) -> Callable[..., Any] | None:
        """A field of that name is no method."""
        found = getattr(self.definition.family, method, None)
        return getattr(self.instance, method) if callable(found) else None

    def _optional_count(self, method: str, least: int) -> int:
        if not (count := self._optional(method)):
            return 0
        with self.definition.calling(method):
            value = count()
            value = int(value) if isinstance(value, float) and value.is_integer() else value
            if not (hasattr(value, "__index__") and least <= value < 2**63):
                raise ContractError(f"gave {value!r}, expected a whole number from {least} up")
            return operator.index(value)


def _describe(variant: Variant) -> str:
    threads = describe_threads(ours(variant)) if variant != theirs(variant) else ""
    return words(spell(theirs(variant)), threads) or "as written"


def _tile(variant: Variant) -> str:
    return spell({name: value for name, value in theirs(variant).items() if name != "bits"}) or "any"
