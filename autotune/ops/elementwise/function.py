"""Elementwise functions of arrays that broadcast. Any operand, and the output, may be quantized."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from autotune.core import c_types as c
from autotune.core.attributes import DTYPE, Attribute
from autotune.core.c_types import Items, Member
from autotune.core.fields import (
    Shape,
    broadcast,
    first_second_and_rest,
    require_inputs,
    require_one_of,
    require_shape,
    settle,
    times,
    words,
)
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call, Operand
from autotune.core.schema import Algorithm, Default, Descriptor, Schema
from autotune.core.space import Space, Variant
from autotune.core.unit import Unit
from autotune.ops.elementwise import byte_maps
from autotune.ops.elementwise.functions import FUNCTIONS, ScalarFunction
from autotune.ops.elementwise.map import MAP_KNOBS, default_shape, map_algorithm, map_defaults, map_space
from autotune.ops.quant import ANY_TYPE, Quant, Quantizable, random_bytes
from autotune.util.errors import InputError

_BINARY_BYTE_KERNELS = {"add": "add", "subtract": "add", "multiply": "multiply"}
_WITH_PARAMETERS = ("clip", "leaky_relu")  # whose later operands are float32 scalars unless the entry differs

# An entry is written for people, so the key is worked out from it.
_KEY = {
    "function_name": Attribute(c.TEXT),
    "byte_kernel": Attribute(c.TEXT),
    "input_dtypes": Attribute(Items(c.DTYPE, c.MAX_INPUTS)),
    "out_dtype": DTYPE,
    "output_shape": Attribute(c.DIMS),
    "repeats": Attribute(Items(c.UINT64, c.MAX_INPUTS)),
}


class Elementwise(Quantizable):
    """The first operand has `dtype`, and the others `other_dtype`, unless `dtypes` names them."""

    dtypes: Mapping[str, str] | None

    schema = Schema(
        ops=("elementwise",),
        planner="elementwise",
        files=("elementwise/elementwise.c",),
        descriptor=Descriptor(
            "An elementwise function by name, with NumPy's broadcasting. Inputs: its arguments.",
            (
                Member("function", c.TEXT),
                Member("input_count", c.SIZE),
                Member("inputs", Items(c.SHAPE)),
                Member("input_quants", Items(c.QUANT), "one for each input, or NULL if all are float32"),
                Member("output_quant", c.QUANT),
                Member(
                    "table", Items(c.UINT8), "NULL, or 256 results that replace a unary function's on bytes"
                ),
            ),
        ),
        kind=("function_name", "byte_kernel", "input_dtypes", "out_dtype"),
        sizes="output_shape",
        knobs=MAP_KNOBS,
        input_strides="any",
        output_strides="any",
        has_quantized_form=True,
    )

    @property
    @abstractmethod
    def function(self) -> ScalarFunction: ...

    @abstractmethod
    def input_shapes(self) -> dict[str, Shape]: ...

    @classmethod
    def attributes(cls, op: str) -> Mapping[str, Attribute]:
        return _KEY

    @property
    def function_name(self) -> str:
        return self.function.name

    @property
    def byte_kernel(self) -> str | None:
        """None if the float32 kernel is used. The plan may choose that too, if the scales are far apart."""
        if "float32" in (*self.input_dtypes, self.output_dtype):
            return None
        return "lookup" if len(self.input_dtypes) == 1 else _BINARY_BYTE_KERNELS.get(self.function_name)

    @property
    def input_dtypes(self) -> tuple[str, ...]:
        first, *others = self.input_shapes()
        usual = {first: self.dtype, **dict.fromkeys(others, self.other_dtype or "float32")}
        return tuple({**usual, **(self.dtypes or {})}.values())

    @property
    def output_shape(self) -> Shape:
        return broadcast(self.input_shapes())

    @property
    def repeats(self) -> tuple[int, ...]:
        """For each input, a bit for each axis along which it repeats, counted from the last."""
        output = self.output_shape[::-1]
        inputs = [shape[::-1] + (1,) * len(output) for shape in self.input_shapes().values()]
        return tuple(sum(1 << i for i, size in enumerate(output) if shape[i] != size) for shape in inputs)

    def check(self) -> None:
        names = list(self.input_shapes())
        require_inputs("dtypes", self.dtypes or {}, names)
        for name, dtype in (self.dtypes or {}).items():
            require_one_of(f"dtypes.{name}", dtype, ANY_TYPE)
        if self.dtypes or {self.dtype, self.other_dtype, self.out_dtype} - {"float32", None}:
            if self.other_dtype is not None and len(names) == 1:
                raise InputError(f"other_dtype is given, but {self.function_name} has one operand")
            usual = "float32" if self.op in _WITH_PARAMETERS else self.dtype
            settle(self, other_dtype=self.other_dtype or usual, out_dtype=self.out_dtype or self.dtype)
            for name in ("dtype", "out_dtype", "other_dtype"):
                require_one_of(name, getattr(self, name), ANY_TYPE)
        dtype, other, exceptions = first_second_and_rest(dict(zip(names, self.input_dtypes, strict=True)))
        settle(self, dtype=dtype, other_dtype=other, dtypes=exceptions)
        if {*self.input_dtypes, self.output_dtype} == {"float32"}:
            settle(self, other_dtype=None, out_dtype=None)

    def operands(self) -> Sequence[Operand]:
        pairs = zip(self.input_shapes().items(), self.input_dtypes, strict=True)
        return [Operand(name, shape, dtype) for (name, shape), dtype in pairs]

    def output(self) -> Operand:
        return Operand("out", self.output_shape, self.output_dtype)

    def input_quants(self) -> Sequence[Quant]:
        (first, *others), (low, high) = self.input_dtypes, self.function.domain
        return [
            Quant.spanning(first, low * 0.7, high),
            *(Quant.spanning(x, low * 0.6, high * 0.45) for x in others),
        ]

    def output_quant(self) -> Quant:
        return Quant() if self.output_dtype == "float32" else self._calibrated

    @cached_property
    def _calibrated(self) -> Quant:
        """It leaves out the extremes, so that some results saturate."""
        generator = np.random.default_rng(0)
        values = self.real(*(self._sample(generator, Operand("x", (1024,), x)) for x in self.input_dtypes))
        finite = values[np.isfinite(values)]
        low, high = np.quantile(finite, [0.02, 0.98]) if finite.size else (0, 1)
        return Quant.spanning(self.output_dtype, max(float(low), -1e30), min(float(high), 1e30))

    def test_range(self) -> tuple[float, float]:
        return self.function.domain

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        arrays = [self._sample(generator, operand) for operand in self.operands()]
        # Crossed bounds would make the output constant.
        if self.op == "clip" and arrays[1].dtype == arrays[2].dtype == np.float32:
            arrays[1:] = np.asarray(-np.abs(arrays[1])), np.asarray(np.abs(arrays[2]))
        return arrays

    def _sample(self, generator: np.random.Generator, operand: Operand) -> Array:
        if operand.dtype == "float32":
            return np.asarray(generator.uniform(*self.test_range(), operand.shape), np.float32)
        return random_bytes(generator, operand)

    def real(self, *arrays: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.asarray(self.function.reference(*self._dequantized(arrays)))

    def real_error(self, variant: Variant, arrays: Sequence[Array], real: Array) -> Array | float:
        if not self.is_quantized:
            return self.function.allowed_error(self._dequantized(arrays), real)
        if self.byte_kernel and self.function_name == self.op:
            return 0.0
        # The float32 kernel sees rounded operands.
        rounded = [array.astype(np.float32).astype(np.float64) for array in self._dequantized(arrays)]
        with np.errstate(all="ignore"):
            seen = np.asarray(self.function.reference(*rounded))
            error = np.abs(seen - real) + self.function.allowed_error(rounded, seen)
        return np.where(np.isfinite(error), error, np.where(np.isfinite(real), np.inf, 0))

    def _dequantized(self, arrays: Sequence[Array]) -> list[Array]:
        return [np.asarray(q.dequantize(array)) for q, array in zip(self.input_quants(), arrays, strict=True)]

    def space(self, target: Target) -> Space:
        if self.byte_kernel:
            return byte_maps.byte_space(self.byte_kernel, target)
        return map_space(self, self.function, target)

    def algorithm(self, variant: Variant) -> Algorithm:
        if self.byte_kernel:
            return byte_maps.byte_algorithm(self.byte_kernel)
        return _algorithm(self.function, is_staged=self.is_quantized)

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        for name in ("lookup", "add", "multiply"):
            yield byte_maps.byte_default("elementwise", name, target, f"byte_kernel == {name!r}")
        for function in FUNCTIONS.values():
            yield from function_defaults(function, target)

    def call(self) -> Call:
        shapes = list(self.input_shapes().values())
        members = {"function": self.function_name, "input_count": len(shapes), "inputs": shapes}
        quants = {
            "input_quants": [*map(vars, self.input_quants())],
            "output_quant": vars(self.output_quant()),
        }
        return Call("elementwise", {**members, **quants} if self.is_quantized else members)


@dataclass(frozen=True)
class Function(Elementwise):
    """A built-in function. Operands after the first have `other_shape`, unless `shapes` names them."""

    op: str
    shape: Shape
    other_shape: Shape | None = None
    dtype: str = "float32"
    shapes: Mapping[str, Shape] | None = field(default=None, hash=False, kw_only=True)
    other_dtype: str | None = None
    out_dtype: str | None = None
    dtypes: Mapping[str, str] | None = field(default=None, hash=False)

    def check(self) -> None:
        first, *others = self.function.arguments
        if self.other_shape is not None and not others:
            raise InputError(f"other_shape is given, but {self.op} has one operand")
        shape = require_shape("shape", self.shape)
        usual = () if self.op in _WITH_PARAMETERS else shape
        other = usual if self.other_shape is None else require_shape("other_shape", self.other_shape)
        require_inputs("shapes", self.shapes or {}, self.function.arguments)
        own = {name: require_shape(f"shapes.{name}", value) for name, value in (self.shapes or {}).items()}
        shapes = {first: shape, **dict.fromkeys(others, other)} | own
        fields = {first: "shape", **dict.fromkeys(others, "other_shape")} | {x: f"shapes.{x}" for x in own}
        broadcast({fields[name]: value for name, value in shapes.items()})
        shape, other_shape, exceptions = first_second_and_rest(shapes)
        settle(self, shape=shape, other_shape=other_shape, shapes=exceptions)
        super().check()

    @property
    def function(self) -> ScalarFunction:
        return FUNCTIONS[self.op]

    def input_shapes(self) -> dict[str, Shape]:
        first, *others = self.function.arguments
        return {first: self.shape, **dict.fromkeys(others, self.other_shape or ()), **(self.shapes or {})}

    def label(self) -> str:
        other = self.other_shape not in (None, self.shape) and f"with {times(self.other_shape or ())}"
        own = (f"{name} {times(shape)}" for name, shape in (self.shapes or {}).items())
        return words(self.op, times(self.shape), other, *own, self.types_label())


def function_defaults(function: ScalarFunction, target: Target) -> Iterator[Default]:
    when = f"function_name == {function.name!r}"
    return map_defaults("elementwise", _algorithm(function), function, target, when, "output_shape")


def function_unit(function: ScalarFunction, isa: Isa) -> Unit:
    """The kernel that plans find by the function's name, for an activation or to fill a table."""
    return _algorithm(function).unit(default_shape(function, isa), isa)


def _algorithm(function: ScalarFunction, is_staged: bool = False) -> Algorithm:
    # These get loops of their own: no input is a scalar, all but the first are, and of two the first is.
    count = len(function.arguments)
    return map_algorithm(function, tuple(sorted({0, 2**count - 2, *([1] if count == 2 else [])})), is_staged)
