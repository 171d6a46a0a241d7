"""Elementwise functions with quantized operands."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from autotune.core.fields import first_second_and_rest, require_inputs, require_one_of, settle, words
from autotune.core.machine import Isa, Target
from autotune.core.problem import Array, Call, Default, Operand, Signature
from autotune.core.space import Space, Variant
from autotune.core.unit import Unit
from autotune.ops.elementwise import byte_maps
from autotune.ops.elementwise.expression import Expression
from autotune.ops.elementwise.function import Elementwise, Function
from autotune.ops.quant import ANY_TYPE, Quant, Quantized, random_bytes
from autotune.util.errors import InputError

_BINARY_KERNELS = {"add": "add", "subtract": "add", "multiply": "multiply"}


class QuantizedElementwise(Quantized, Elementwise):
    """The first operand has `dtype`, and the others `other_dtype`, unless `dtypes` names them."""

    other_dtype: str | None
    dtypes: Mapping[str, str] | None

    def check_dtypes(self) -> None:
        require_one_of("dtype", self.dtype, ANY_TYPE)
        self.settle_out_dtype(ANY_TYPE)

    def settle_input_dtypes(self, usual: str) -> None:
        if self.other_dtype is not None and len(self.function.arguments) == 1:
            raise InputError(f"other_dtype is given, but {self.function.name} has one operand")
        settle(self, other_dtype=self.other_dtype or usual)
        require_one_of("other_dtype", str(self.other_dtype), ANY_TYPE)
        require_inputs("dtypes", self.dtypes or {}, self.function.arguments)
        for name, dtype in (self.dtypes or {}).items():
            require_one_of(f"dtypes.{name}", dtype, ANY_TYPE)
        dtype, other_dtype, exceptions = first_second_and_rest(self._input_dtypes())
        settle(self, dtype=dtype, other_dtype=other_dtype, dtypes=exceptions)

    def _input_dtypes(self) -> dict[str, str]:
        first, *others = self.function.arguments
        return {first: self.dtype, **dict.fromkeys(others, str(self.other_dtype)), **(self.dtypes or {})}

    @property
    def kernel(self) -> str | None:
        """The kernel on bytes, as prepare_terms() in C finds it; or None, to stage the float32 kernel."""
        if "float32" in (self.dtype, self.other_dtype, self.out_dtype):
            return None
        return "lookup" if len(self.function.arguments) == 1 else _BINARY_KERNELS.get(self.function.name)

    def input_quants(self) -> Sequence[Quant]:
        low, high = self.function.domain
        others = [Quant.spanning(x, low * 0.6, high * 0.45) for x in [*self._input_dtypes().values()][1:]]
        return [Quant.spanning(self.dtype, low * 0.7, high), *others]

    def output_quant(self) -> Quant:
        return self._calibrated

    @cached_property
    def _calibrated(self) -> Quant:
        """It leaves out the extremes, so that some results saturate."""
        generator = np.random.default_rng(0)
        samples = [
            self._sample(generator, Operand("x", (1024,), quant.dtype)) for quant in self.input_quants()
        ]
        values = self.real(*samples)
        finite = values[np.isfinite(values)]
        low, high = np.quantile(finite, [0.02, 0.98]) if finite.size else (0, 1)
        return Quant.spanning(str(self.out_dtype), max(float(low), -1e30), min(float(high), 1e30))

    def operands(self) -> Sequence[Operand]:
        pairs = zip(super().operands(), self.input_quants(), strict=True)  # type: ignore[safe-super]
        return [dataclasses.replace(operand, dtype=quant.dtype) for operand, quant in pairs]

    def output(self) -> Operand:
        return dataclasses.replace(super().output(), dtype=str(self.out_dtype))

    def test_inputs(self, generator: np.random.Generator) -> list[Array]:
        arrays = [self._sample(generator, operand) for operand in self.operands()]
        if self.function.name == "clip" and arrays[1].dtype == arrays[2].dtype == np.float32:
            arrays[1:] = np.asarray(-np.abs(arrays[1])), np.asarray(np.abs(arrays[2]))
        return arrays

    def _sample(self, generator: np.random.Generator, operand: Operand) -> Array:
        if operand.dtype == "float32":
            return np.asarray(generator.uniform(*self.function.domain, operand.shape), np.float32)
        return random_bytes(generator, operand)

    def real(self, *arrays: Array) -> Array:
        return Elementwise.reference(self, *self._dequantized(arrays))

    def real_error(self, arrays: Sequence[Array], real: Array) -> Array | float:
        if self.kernel and self.function.name == self.op:
            return 0.0
        # The float32 kernel sees rounded operands.
        rounded = [array.astype(np.float32).astype(np.float64) for array in self._dequantized(arrays)]
        seen = Elementwise.reference(self, *rounded)
        with np.errstate(all="ignore"):
            error = np.abs(seen - real) + self.function.allowed_error(rounded, seen)
        return np.where(np.isfinite(error), error, np.where(np.isfinite(real), np.inf, 0))

    def _dequantized(self, arrays: Sequence[Array]) -> list[Array]:
        return [np.asarray(q.dequantize(array)) for q, array in zip(self.input_quants(), arrays, strict=True)]

    def space(self, target: Target) -> Space:
        return (
            byte_maps.byte_space(self.kernel, target)
            if self.kernel
            else self.map_space(target, may_stream=False)
        )

    def unit(self, variant: Variant, isa: Isa) -> Unit:
        return byte_maps.byte_unit(self.kernel, variant, isa) if self.kernel else super().unit(variant, isa)

    def describe(self, variant: Variant) -> str:
        return (
            byte_maps.describe_bytes(variant) if self.kernel else words("staged", super().describe(variant))
        )

    @classmethod
    def defaults(cls, target: Target) -> Iterator[Default]:
        yield from (byte_maps.byte_default(name, target) for name in ("lookup", "add", "multiply"))
        yield from super().defaults(target)

    def signature(self) -> Signature:
        plain = super().signature()
        kind = f"8-bit {self.kernel} {self.function.name}" if self.kernel else plain.kind
        dtypes = " ".join(quant.dtype for quant in self.input_quants())
        return dataclasses.replace(plain, kind=f"{kind} {dtypes}>{self.out_dtype}")

    def call(self) -> Call:
        inputs = [quant.descriptor() for quant in self.input_quants()]
        quants = {"input_quants": inputs, "output_quant": self.output_quant().descriptor()}
        return Call("elementwise", {**super().call().descriptor, **quants})

    def label(self) -> str:
        return words(super().label(), self.types_label())  # type: ignore[safe-super]


@dataclass(frozen=True)
class QFunction(QuantizedElementwise, Function):
    other_dtype: str | None = None
    out_dtype: str | None = None
    dtypes: Mapping[str, str] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.settle_input_dtypes("float32" if self.op in ("clip", "leaky_relu") else self.dtype)


@dataclass(frozen=True)
class QExpression(QuantizedElementwise, Expression):
    other_dtype: str | None = None
    out_dtype: str | None = None
    dtypes: Mapping[str, str] | None = field(default=None, hash=False)

    def check_operands(self) -> None:
        self.settle_input_dtypes(self.dtype)
        super().check_operands()
