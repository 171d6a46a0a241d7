"""Writes templates/math/coefficients.h. Run it as `python tools/fit_coefficients.py`."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
from minimax import Curve, Floats, fit, nodes, single

HEADER = Path(__file__).parent.parent / "templates" / "math" / "coefficients.h"
PIECES = 32
LN2 = math.log(2)
LN2_HIGH = float.fromhex("0x1.62e4p-1")  # short, so that its product with any exponent is exact

erf: Curve = np.vectorize(math.erf)
erfc: Curve = np.vectorize(math.erfc)


def literal(value: float) -> str:
    return str(np.float32(value)) + "f"


def braces(items: Iterable[str], indent: str = "") -> str:
    lines = textwrap.wrap(", ".join(items), 84)
    if len(lines) == 1:
        return f"{{{lines[0]}}}"
    return "{\n" + "".join(f"{indent}    {line}\n" for line in lines) + indent + "}"


def constant(name: str, value: float) -> str:
    return f"static const float {name} = {literal(value)};"


def array(name: str, values: Iterable[float]) -> str:
    return f"static const float {name}[] = {braces(map(literal, values))};"


def table(name: str, columns: Sequence[Sequence[float]]) -> str:
    """One column for each piece, so that a row can be looked up in registers."""
    rows = "".join(f"    {braces(map(literal, row), '    ')},\n" for row in zip(*columns, strict=True))
    return f"static const float {name}[][{PIECES}] = {{\n{rows}}};"


def spacing(values: Floats) -> Floats:
    """A unit in the last place."""
    return np.asarray(2.0 ** (np.floor(np.log2(np.abs(values))) - 23))


def odd(function: Curve, high: float, count: int) -> list[float]:
    """P, where function(x) = x + x^3 P(x^2)."""
    x = nodes(0, high)
    return fit(x, function(x) - x, function(x), range(3, 3 + 2 * count, 2))


def exponentials() -> Iterator[str]:
    r = nodes(-LN2 / 2, LN2 / 2) * 1.001
    yield constant("LN2_HIGH", LN2_HIGH)
    yield constant("LN2_LOW", LN2 - LN2_HIGH)
    yield constant("LN2", LN2)
    yield constant("LN2_REST", LN2 - single(LN2))
    yield constant("LOG2_E", 1 / LN2)
    yield "\n/* exp(r) = 1 + r P(r), for |r| up to ln(2) / 2, and up to ln(2) / 64 between steps. */"
    yield array("EXP", fit(r, np.expm1(r), np.exp(r), range(1, 6)))
    yield array("EXP_FINE", fit(r / PIECES, np.expm1(r / PIECES), 1.0, [1, 2]))
    yield array("EXP_STEPS", 2 ** (np.arange(PIECES) / PIECES))
    yield "\n/* expm1(r) = r + r^2 P(r), sinh(r) = r + r^3 P(r^2) and cosh(r) = 1 + r^2 P(r^2). */"
    yield array("EXPM1", fit(r, np.expm1(r) - r, np.expm1(r), range(2, 7)))
    yield array("SINH", odd(np.sinh, r.max(), 2))
    yield array("COSH", fit(r, np.cosh(r) - 1, 1.0, [2, 4, 6]))


def logistic() -> Iterator[str]:
    """A factor moves from the steps to the polynomial, which then stays below 1 and rounds half as far."""
    r = nodes(-LN2 / 2, LN2 / 2) / PIECES
    factors = single(0.98) + np.arange(20_000) * 2.0**-24
    steps = 2 ** (np.arange(PIECES) / PIECES) / factors[:, None]
    best = np.argmin(np.abs(steps.astype(np.float32) / steps - 1).max(axis=1))
    yield "\n/* 2^(i / 32) exp(-r) = step[i] P(r), for |r| up to ln(2) / 64. */"
    yield array("LOGISTIC", [factors[best], *fit(r, factors[best] * np.expm1(-r), 1.0, [1, 2])])
    yield array("LOGISTIC_STEPS", steps[best])


def log_steps(base: float) -> list[tuple[float, float]]:
    """For each piece of [1, 2), about the inverse of its middle, and the logarithm of that middle.

    The inverse is picked so that the logarithm is all but exactly a float. The upper logarithms carry
    the rounding error of log(2), which then cancels for arguments just below 1.
    """
    log_two = math.log(2, base)
    steps = [(1.0, 0.0)]
    for piece in range(1, PIECES - 1):
        inverses = single(1 / (1 + (piece + 0.5) / PIECES)) + np.arange(-500, 500) * 2.0**-24
        logs = -np.log(inverses) / math.log(base) + (single(log_two) - log_two) * (piece >= 13)
        best = np.argmin(np.abs(logs - logs.astype(np.float32)))
        steps.append((inverses[best], logs[best]))
    return [*steps, (0.5, log_two)]


def logarithms() -> Iterator[str]:
    wide, fine = nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1), nodes(-0.5 / PIECES, 1 / PIECES)
    for name, base in (("LOG", math.e), ("LOG2", 2), ("LOG10", 10)):
        yield f"\n/* {name.lower()}(1 + r) = r P(r), for 1 + r within sqrt(2) of 1, and between steps. */"
        for suffix, r, count in (("", wide, 9), ("_FINE", fine, 4)):
            y = np.log1p(r) / math.log(base)
            yield array(name + suffix, fit(r, y, y, range(1, count + 1)))
        yield table(f"{name}_STEPS", log_steps(base))
        yield constant(f"{name}_OF_TWO", math.log(2, base))
    x = nodes(0, 1)
    yield "\n/* log(1 + x) = x P(x) on [0, 1]. */"
    yield array("SOFTPLUS", [1, *fit(x, np.log1p(x) - x, np.log1p(x), range(2, 11))])


def powers() -> Iterator[str]:
    steps = [(1.0, 0.0, 0.0)]
    for piece in range(1, PIECES - 1):
        inverse = round(64 / (1 + (piece + 0.5) / PIECES)) / 64
        high = round(-math.log(inverse) * 2**16) / 2**16
        steps.append((inverse, high, -math.log(inverse) - high))
    r = nodes(-1 / PIECES, 1 / PIECES)
    yield "\n/* Inverses of six bits, whose products with a mantissa are exact; logarithms in two parts. */"
    yield table("POW_STEPS", [*steps, (0.5, LN2_HIGH, LN2 - LN2_HIGH)])
    yield "/* log(1 + r) = r - r^2 / 2 + r^3 P(r) between steps. */"
    yield array("POW_LOG", fit(r, np.log1p(r) - r + r * r / 2, r, range(3, 7)))


def exact_pi() -> Fraction:
    """To 400 bits, by Machin's formula."""

    def arccot(n: int) -> Fraction:
        return sum((Fraction((-1) ** k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(90)), Fraction())

    return 16 * arccot(5) - 4 * arccot(239)


def split(value: Fraction, bits: int, count: int) -> Iterator[float]:
    """Positive parts, of so many bits each, that add up to almost `value`."""
    for _ in range(count):
        unit = Fraction(2) ** (math.frexp(value)[1] - bits)
        part = value // unit * unit
        yield float(part)
        value -= part


def trigonometry() -> Iterator[str]:
    pi = exact_pi()
    words = (f"{int(2 ** (32 * index) / pi) % 2**32:#010x}" for index in range(-1, 8))
    yield "\n" + constant("PI", math.pi)
    yield array("PI_PARTS", split(pi, 24, 3))
    yield f"static const double PI_DOUBLE_PARTS[] = {braces(map(float.hex, split(pi, 35, 2)))};"
    yield "/* 1 / pi in base 2^32, with two digits before the point. */"
    yield f"static const uint32_t INVERSE_PI_DIGITS[] = {braces(words)};"
    yield "\n/* f(r) = r + r^3 P(r^2), up to pi / 2, pi / 4, 1 / 2 and 1. */"
    yield array("SIN", odd(np.sin, math.pi / 2 + 0.015, 4))
    yield array("TAN", odd(np.tan, math.pi / 4 + 0.008, 6))
    yield array("ASIN", odd(np.arcsin, 0.5, 5))
    yield array("ATAN", odd(np.arctan, 1, 8))


def saturating(name: str, function: Curve, limit: float, degree: int) -> Iterator[str]:
    """A function that rises from 0 to 1, in pieces that widen as it flattens. The last is just 1."""
    top = PIECES - 1.4
    edges = [0, *(limit * (1 - np.sqrt(1 - (np.arange(PIECES - 1) + 0.5) / top)))]
    x = nodes(0, edges[1])
    first = fit(x, function(x), function(x), range(1, degree + 1))
    if abs(first[0] - 1) < 1e-6:  # tiny arguments then come back unchanged
        first = [1.0, *fit(x, function(x) - x, function(x), range(2, degree + 1))]
    pieces = [[0.0, 0.0, *first]]
    for low, high in pairwise(edges[1:]):
        x = nodes(low, high)
        y = function(x)
        # Of the centres near the middle, take the one whose constant term is closest to a float.
        centres = (x.mean() * (1 + np.arange(-500, 500) * 1e-5)).astype(np.float32).astype(np.float64)
        shape = np.polynomial.Polynomial.fit(x, y, degree)(centres)
        centre = centres[np.argmin(np.abs(shape - shape.astype(np.float32)))]
        pieces.append([centre, *fit(x - centre, y, spacing(y), range(degree + 1))])
    yield f"\n/* {name.lower()}(x) is in the piece nearest to x P(x): a centre, and a polynomial there. */"
    yield constant(f"{name}_LIMIT", limit)
    yield array(f"{name}_INDEX", [2 * top / limit, -top / limit**2])
    yield table(f"{name}_PIECES", [*pieces, [0.0, 1.0] + [0.0] * degree])


def error_function() -> Iterator[str]:
    yield from saturating("ERF", erf, 4.1, 3)
    x, far = nodes(0, 1), nodes(1, 4.1)
    root = erfc(far) ** (1 / 4)
    yield "/* erf(x) = x + x P(x^2) up to 1, and 1 - P(x - 1)^4 beyond. */"
    yield array("ERF_NEAR", fit(x, erf(x) - x, erf(x), range(1, 15, 2)))
    yield array("ERF_FAR", fit(far - 1, root, np.minimum(root**-3, 1e5), range(9)))


def gelus() -> Iterator[str]:
    limit = 5.3
    width = limit / (PIECES - 1)
    tails: dict[str, Curve] = {
        "GELU": lambda x: erfc(x / math.sqrt(2)) / 2,
        "GELU_TANH": lambda x: 1 / (1 + np.exp(math.sqrt(8 / math.pi) * (x + 0.044715 * x**3))),
    }
    yield "\n" + constant("GELU_LIMIT", limit)
    for (name, tail), degree in zip(tails.items(), (6, 8), strict=True):
        ranges = [nodes(max(piece - 0.5, 0) * width, (piece + 0.5) * width) for piece in range(PIECES - 1)]
        yield f"/* {name.lower()}(-x) / -x up to the limit: cubics in equal pieces, or P(x)^16. */"
        yield table(f"{name}_PIECES", [*(fit(x, tail(x), 1.0, range(4)) for x in ranges), [0.0] * 4])
        x = nodes(0, limit)
        root = tail(x) ** (1 / 16)
        slack = np.minimum(root**-15, 1e5) / np.clip(x, 0.2, 1)  # a small x scales the error down
        yield array(f"{name}_ROOT", fit(x, root, slack, range(degree + 1)))


def main() -> None:
    lines = [
        "/* Written by tools/fit_coefficients.py. Polynomials start with their constant term. */",
        "#pragma once\n\n#include <stdint.h>\n",
        *exponentials(),
        *logistic(),
        *logarithms(),
        *powers(),
        *trigonometry(),
        *saturating("TANH", np.tanh, 9.2, 4),
        *error_function(),
        *gelus(),
    ]
    HEADER.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
