"""The functions of plain C loops, which serve the types and the rare ops that have no tuned kernel.

Each is stated once for NumPy, once for C, and where shapes pass through it, once for symbolic sizes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from autotune.core.dtypes import DTYPES
from autotune.graph import sizes
from autotune.graph.sizes import Size
from autotune.ops import FUNCTIONS, Array


@dataclass(frozen=True)
class Scalar:
    """The texts are C expressions of a, b and c. templates/runtime/model/scalars.h has their helpers."""

    compute: Callable[..., Any]
    on_floats: str = ""
    on_integers: str = ""
    on_unsigned: str = ""  # if it differs
    on_sizes: Callable[..., Size] | None = None
    gives_bool: bool = False
    divides: bool = False  # so an integer b must not be zero

    def code(self, dtype: str) -> str:
        """Empty if it does not take that type."""
        if dtype not in DTYPES:
            return ""
        kind = np.dtype(dtype).kind
        return self.on_floats if kind == "f" else (kind != "i" and self.on_unsigned) or self.on_integers


@dataclass(frozen=True)
class Row:
    """A function with its types: one generated C loop."""

    function: str
    inputs: tuple[str, ...]
    output: str

    @property
    def scalar(self) -> Scalar:
        return SCALARS[self.function]

    @property
    def symbol(self) -> str:
        return "_".join([self.function, *(DTYPES[dtype].short_name for dtype in (*self.inputs, self.output))])

    @property
    def code(self) -> str:
        if self.function != "cast":
            return self.scalar.code(self.inputs[-1])
        if self.output == "bool":
            return "a != 0"
        return "to_integer(a)" if "float" in self.inputs[0] and "int" in self.output else "a"

    @property
    def checks_divisor(self) -> bool:
        return self.scalar.divides and "int" in self.output


def cast(x: Array, dtype: str) -> Array:
    """As in C, where to_integer settles what the language leaves open."""
    if "float" in x.dtype.name and "int" in dtype:
        wide = x.astype(np.float64)
        wrapped = np.where((wide >= 2.0**63) & (wide < 2.0**64), wide - 2.0**64, wide)
        x = np.where(np.abs(wrapped) < 2.0**63, wrapped, -(2.0**63)).astype(np.int64)
    return np.asarray(x).astype(dtype)


def _divide(a: Array, b: Array) -> Any:
    """Integers round towards zero."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _divide_sizes(a: Size, b: Size) -> Size:
    return sizes.select(sizes.less(a * sizes.clamp(b, -1, 1), 0), -(-a // b), a // b)


def _power(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return np.power(a, b)
    return np.where(b < 0, np.where(abs(a) == 1, a ** (b & 1), 0), a ** np.maximum(b, 0))


def _round_to_bfloat16(x: Array) -> Any:
    bits = x.view(np.uint32)
    return np.where(np.isnan(x), x, ((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).view(np.float32))


def _arithmetic(compute: Callable[..., Any], sign: str) -> Scalar:
    """Integers wrap around, which C defines only if they are unsigned."""
    return Scalar(compute, f"a {sign} b", f"(uint64_t)a {sign} (uint64_t)b", on_sizes=compute)


def _comparison(compute: Callable[..., Any], code: str, on_sizes: Callable[..., Size]) -> Scalar:
    return Scalar(compute, code, code, on_sizes=on_sizes, gives_bool=True)


_IN_LIBM = "sqrt floor ceil trunc exp expm1 log log1p sin cos tan asin acos atan sinh cosh tanh erf"

SCALARS: dict[str, Scalar] = {
    "cast": Scalar(cast, "a", "a"),
    "add": _arithmetic(lambda a, b: a + b, "+"),
    "subtract": _arithmetic(lambda a, b: a - b, "-"),
    "multiply": _arithmetic(lambda a, b: a * b, "*"),
    "divide": Scalar(_divide, "a / b", "divide_signed(a, b)", "a / b", _divide_sizes, divides=True),
    "fmod": Scalar(
        np.fmod,
        "fmod(a, b)",
        "b == -1 ? 0 : a % b",
        "a % b",
        lambda a, b: a - _divide_sizes(a, b) * b,
        divides=True,
    ),
    "mod": Scalar(np.mod, "", "modulo(a, b)", "a % b", lambda a, b: a % b, divides=True),
    "pow": Scalar(_power, "pow(a, b)", "power_signed(a, b)", "power(a, b)"),
    "minimum": Scalar(np.minimum, "a < b || a != a ? a : b", "a < b ? a : b", on_sizes=sizes.minimum),
    "maximum": Scalar(np.maximum, "a > b || a != a ? a : b", "a > b ? a : b", on_sizes=sizes.maximum),
    "negative": Scalar(np.negative, "-a", "0 - (uint64_t)a", on_sizes=lambda a: -a),
    "abs": Scalar(
        np.abs, "fabs(a)", "a < 0 ? 0 - (uint64_t)a : (uint64_t)a", "a", lambda a: sizes.maximum(a, -a)
    ),
    "sign": Scalar(np.sign, "a > 0 ? 1 : a < 0 ? -1 : a", "(a > 0) - (a < 0)", "a > 0"),
    "equal": _comparison(np.equal, "a == b", sizes.equal),
    "not_equal": _comparison(np.not_equal, "a != b", lambda a, b: 1 - sizes.equal(a, b)),
    "less": _comparison(np.less, "a < b", sizes.less),
    "less_equal": _comparison(np.less_equal, "a <= b", sizes.at_most),
    "where": Scalar(np.where, "a ? b : c", "a ? b : c", on_sizes=sizes.select),
    "second": Scalar(lambda a, b: b, "((void)a, b)", "((void)a, b)"),
    "bitwise_and": Scalar(np.bitwise_and, "", "a & b"),
    "bitwise_or": Scalar(np.bitwise_or, "", "a | b"),
    "bitwise_xor": Scalar(np.bitwise_xor, "", "a ^ b"),
    "left_shift": Scalar(np.left_shift, "", "(uint64_t)b < 64 ? (uint64_t)a << b : 0"),
    "right_shift": Scalar(
        np.right_shift,
        "",
        "(int64_t)a >> ((uint64_t)b < 63 ? b : 63)",
        "(uint64_t)b < 64 ? (uint64_t)a >> b : 0",
    ),
    "square": Scalar(np.square, "a * a"),
    "reciprocal": Scalar(np.reciprocal, "1 / a"),
    "round": Scalar(np.rint, "nearbyint(a)"),
    "round_to_bfloat16": Scalar(_round_to_bfloat16, "round_to_bfloat16(a)"),
    "from_bfloat16": Scalar(
        lambda a: (a.astype(np.uint32) << 16).view(np.float32), "", "float_of_bits((uint32_t)a << 16)"
    ),
    **{name: Scalar(getattr(np, name), f"{name}(a)") for name in ("asinh", "acosh", "atanh")},
    **{name: Scalar(FUNCTIONS[name].reference, f"{name}(a)") for name in _IN_LIBM.split()},
}
