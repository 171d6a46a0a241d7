"""From one entry of a workload to its problem."""

import dataclasses
import difflib
import typing
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

from autotune.errors import InputError
from autotune.ops import OPS, Problem
from autotune.workload.values import convert, spell

MAX_PROBLEM_BYTES = 16 << 30

# These fields hold our own words, in which case and stray spaces mean nothing.
_VOCABULARY = ("op", "activation", "layout", "dtype", "other_dtype", "out_dtype")


def problem_from_entry(entry: Mapping[str, Any]) -> Problem:
    """The problem that an entry without `count` or `sweep` describes."""
    op = op_of(entry)
    family = OPS[op]
    given = {name: _tidy(value) if name in _VOCABULARY else value for name, value in entry.items()}
    annotations = _annotations(family)
    if "op" not in annotations:
        del given["op"]
    if "dtype" not in annotations and (dtype := given.pop("dtype", "float32")) != "float32":
        raise InputError(f'dtype = {spell(dtype)} is not supported; {op} takes "float32"')

    for name in given:
        if name not in annotations:
            raise unknown("field", name, {*annotations, "count", "dtype", "sweep"} - {"op"})
    if missing := [name for name in _required(family) if name not in given]:
        raise InputError(f"missing field{'s' * (len(missing) > 1)} {', '.join(map(spell, missing))}")

    problem = family(**{name: convert(name, value, annotations[name]) for name, value in given.items()})
    if problem.bytes() > MAX_PROBLEM_BYTES:
        raise InputError(f"its arrays need more than the limit of {MAX_PROBLEM_BYTES >> 30} GiB")
    return problem


def op_of(entry: Mapping[str, Any]) -> str:
    if "op" not in entry:
        raise InputError('missing field "op"')
    op: str = _tidy(convert("op", entry["op"], str))
    if op not in OPS:
        raise unknown("op", op, OPS)
    return op


def unknown(kind: str, word: str, known: Collection[str]) -> InputError:
    close = difflib.get_close_matches(word.strip().lower(), known, n=1)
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
