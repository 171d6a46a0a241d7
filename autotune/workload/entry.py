"""From one entry of a workload to its problem."""

import dataclasses
import difflib
import typing
import unicodedata
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from autotune.errors import InputError
from autotune.ops import OPS, QUANTIZED_OPS, Problem
from autotune.workload.values import convert, spell

MAX_PROBLEM_BYTES = 16 << 30

_DTYPES = ("dtype", "other_dtype", "out_dtype")
_KNOWN_DTYPES = ("float32", "int8", "uint8", "int32")

# These fields hold our own words, in which case and stray spaces mean nothing.
_VOCABULARY = ("op", "activation", "layout", *_DTYPES)


def problem_from_entry(entry: Mapping[str, Any]) -> Problem:
    """The problem that an entry without `count` or `sweep` describes."""
    op = op_of(entry)
    given = {name: _tidy(value) if name in _VOCABULARY else value for name, value in entry.items()}
    family = _family(op, given)
    annotations = _annotations(family)
    if "op" not in annotations:
        del given["op"]

    for name in given:
        if name not in annotations:
            raise unknown("field", name, {*annotations, "count", "dtype", "sweep"} - {"op"})
    if missing := [name for name in _required(family) if name not in given]:
        raise InputError(f"missing field{'s' * (len(missing) > 1)} {', '.join(map(spell, missing))}")

    problem = family(**{name: convert(name, value, annotations[name]) for name, value in given.items()})
    if problem.bytes() > MAX_PROBLEM_BYTES:
        raise InputError(f"its arrays need more than the limit of {MAX_PROBLEM_BYTES >> 30} GiB")
    return problem


def _family(op: str, given: dict[str, Any]) -> type[Problem]:
    """Any dtype but float32 selects the quantized form. Fields that the float32 form lacks are dropped."""
    for name in _DTYPES:
        if name in given and given[name] not in _KNOWN_DTYPES:
            raise unknown(name, convert(name, given[name], str), _KNOWN_DTYPES)
    if others := [name for name in _DTYPES if given.get(name, "float32") != "float32"]:
        if op not in QUANTIZED_OPS:
            raise InputError(
                f'{others[0]} = {spell(given[others[0]])} is not supported; {op} takes "float32"'
            )
        if QUANTIZED_OPS[op] is not OPS[op]:
            given.setdefault("dtype", "float32")
        return QUANTIZED_OPS[op]
    for name in _DTYPES:
        if name not in _annotations(OPS[op]):
            given.pop(name, None)
    return OPS[op]


def op_of(entry: Mapping[str, Any]) -> str:
    if "op" not in entry:
        raise InputError('missing field "op"')
    op: str = _tidy(convert("op", entry["op"], str))
    if op not in OPS:
        raise unknown("op", op, OPS)
    return op


def unknown(kind: str, word: str, known: Collection[str]) -> InputError:
    close = difflib.get_close_matches(unicodedata.normalize("NFKC", word).strip().lower(), known, n=1)
    hint = f"did you mean {spell(close[0])}?" if close else f"expected one of {', '.join(sorted(known))}"
    return InputError(f"unknown {kind} {spell(word)}; {hint}")


def _tidy(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_tidy(item) for item in value]
    return value.strip().lower() if isinstance(value, str) else value


@cache
def _annotations(family: type[Problem]) -> dict[str, Any]:
    hints = typing.get_type_hints(family)
    return {field.name: hints[field.name] for field in dataclasses.fields(family) if field.init}


def _required(family: type[Problem]) -> list[str]:
    return [
        field.name
        for field in dataclasses.fields(family)
        if field.init and field.default is field.default_factory is dataclasses.MISSING
    ]
