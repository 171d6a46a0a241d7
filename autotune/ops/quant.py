"""What the integers of an array stand for, and how a quantized result is judged."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autotune.core.dtypes import BYTE_TYPES
from autotune.core.fields import require_one_of, settle
from autotune.core.formula import Rule
from autotune.core.problem import Array, Operand, Problem
from autotune.core.space import Variant
from autotune.util.errors import InputError

ANY_TYPE = (*BYTE_TYPES, "float32")

LONGEST_SUM = Rule(
    "longest_sum",
    ("largest",),
    "2147483647 // largest",
    "How many products of up to that size an int32 can sum.",
)

_NEAR_TIE = 0.01  # steps


@dataclass(frozen=True)
class Quant:
    """With the dtype float32, values stand for themselves."""

    dtype: str = "float32"
    scale: float = 1.0  # a float32
    zero_point: int = 0

    @classmethod
    def spanning(cls, dtype: str, low: float, high: float) -> "Quant":
        """The one that a calibration would give for that range."""
        if dtype == "float32":
            return cls()
        low, high = min(low, 0.0), max(high, 0.0)
        scale = float(np.float32((high - low) / 255 or 1))
        return cls(dtype, scale, int(np.iinfo(dtype).min) + round(-low / scale))

    @property
    def reach(self) -> int:
        """The largest |integer - zero point|."""
        limits = np.iinfo(self.dtype)
        return int(max(limits.max - self.zero_point, self.zero_point - limits.min))

    def dequantize(self, array: Array) -> Array:
        values = array.astype(np.float64)
        return values if self.dtype == "float32" else (values - self.zero_point) * self.scale

    def quantize(self, values: Array) -> Array:
        """In float64, as references are."""
        if self.dtype == "float32":
            return values
        limits = np.iinfo(self.dtype)
        with np.errstate(all="ignore"):
            integers = np.rint(values / self.scale) + self.zero_point
        return np.asarray(np.fmin(np.fmax(integers, limits.min), limits.max))

    def round(self, values: Array) -> Array:
        """To the integers themselves, as the quantize kernel does: the quotient is a float32."""
        with np.errstate(all="ignore"):
            steps = np.asarray(values, np.float32) / np.float32(self.scale)
        return Quant(self.dtype, 1.0, self.zero_point).quantize(steps.astype(np.float64)).astype(self.dtype)


class Quantizable(Problem):
    """An op that has a quantized form too. In float32, its other dtypes are None.

    Scales and zero points are no part of a problem, so each makes up ordinary ones to be measured with.
    """

    other_dtype: str | None = None
    out_dtype: str | None = None

    @abstractmethod
    def input_quants(self) -> Sequence[Quant]:
        """One for each operand that is given with a run."""

    @abstractmethod
    def output_quant(self) -> Quant: ...

    @abstractmethod
    def real(self, *arrays: Array) -> Array:
        """The result before it is quantized."""

    @abstractmethod
    def real_error(self, variant: Variant, arrays: Sequence[Array], real: Array) -> Array | float:
        """How far float32 may move it."""

    @property
    def is_quantized(self) -> bool:
        return self.out_dtype is not None

    @property
    def output_dtype(self) -> str:
        return self.out_dtype or "float32"

    def reference(self, *arrays: Array) -> Array:
        return self.output_quant().quantize(self.real(*arrays))

    def allowed_error(self, variant: Variant, arrays: Sequence[Array], expected: Array) -> Array | float:
        if self.output_dtype == "float32":
            return self.real_error(variant, arrays, expected)
        real, quant = self.real(*arrays), self.output_quant()
        with np.errstate(invalid="ignore"):
            doubt = np.maximum(self.real_error(variant, arrays, real), _NEAR_TIE * quant.scale)
            return np.asarray(quant.quantize(real + doubt) - quant.quantize(real - doubt))

    def settle_dtypes(self, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        """Any dtype but float32 selects the quantized form, which allows those types."""
        if {self.dtype, self.other_dtype, self.out_dtype} <= {"float32", None}:
            return settle(self, other_dtype=None, out_dtype=None)
        require_one_of("dtype", self.dtype, inputs if self.schema.has_quantized_form else ["float32"])
        settle(self, out_dtype=self.out_dtype or self.dtype)
        require_one_of("out_dtype", self.output_dtype, outputs)

    def types_label(self) -> str:
        if not self.is_quantized:
            return ""
        inputs = ",".join(dict.fromkeys(quant.dtype for quant in self.input_quants()))
        return inputs if inputs == self.out_dtype else f"{inputs}→{self.out_dtype}"


def random_bytes(generator: np.random.Generator, operand: Operand) -> Array:
    return np.asarray(generator.integers(256, size=operand.shape, dtype=np.uint8)).view(operand.dtype)


def require_short_sum(length: int, largest: int) -> None:
    if length > (most := LONGEST_SUM(largest)):
        raise InputError(f"a sum of {length} terms could overflow int32; the limit for these types is {most}")
